"""Hair and fur in a bake, against renders of the source."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.bake import render_depsgraph
from frustum_lod_addon.blender import hair
from support import build, observe
from support.shots import bake_and_compare, unchecked


def animal(kind, name, distance, **options):
    if kind == "particles":
        obj = build.add(name, build.primitive("icosphere", subdivisions=2, radius=1), (distance / 8, distance, 0))
        build.particle_fur(obj, **options)
    else:
        obj = build.add(name, build.curves_fur(**options), (distance / 8, distance, 0))
    return obj


def segments(scene):
    """By object, as a render gets them."""
    found = {}

    def look(depsgraph, _):
        found.update({o.name: sum(s.count * s.segments for s in hair.of(o).values()) for o in depsgraph.objects})

    render_depsgraph.each_view_layer(scene, look)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["particles", "curves"])
def test_far_fur_gets_lighter_than_near_fur_and_the_picture_holds(scene, tmp_path, kind):
    near, far = animal(kind, "Near", 6), animal(kind, "Far", 200)
    near.location.x = -1
    if kind == "particles":
        far.particle_systems[0].settings = near.particle_systems[0].settings
    build.sun((1.2, 0, 0.3))
    before, found = segments(scene), bake_and_compare(scene, tmp_path, samples=16)
    after = segments(bpy.context.scene)
    assert found["psnr"] > 45
    assert found["worst_tile"] > 35
    assert after["Far"] < before["Far"] / 4 < after["Near"]
    told = found["files"][0]["memory"]["hair"]
    assert told["baked"] / told["full"] == pytest.approx(sum(after.values()) / sum(before.values()), abs=0.02)


@pytest.mark.parametrize(("kind", "options"), [("particles", {}), ("curves", {}), ("curves", {"radius": None})])
def test_fewer_strands_cover_as_much_and_step_back_to_the_original(scene, tmp_path, kind, options):
    obj = animal(kind, "Fur", 10, length=0.5, **({"count": 2000} if kind == "curves" else {"children": 8}), **options)
    obj.show_instancer_for_render = kind == "curves"
    before, count = observe.render(scene), segments(scene)["Fur"]
    with unchecked(scene, tmp_path, lambda change: 4) as draft:
        assert draft.changes[0].counts[4] <= count / 4
        assert segments(scene)["Fur"] == pytest.approx(draft.changes[0].counts[4], rel=0.02)
        assert observe.render(scene)[..., 3].sum() == pytest.approx(before[..., 3].sum(), rel=0.08)
    assert np.array_equal(observe.render(scene), before)


def test_hair_that_is_kept_or_shared_is_left_whole_and_the_summary_says_why(scene, tmp_path):
    animal("particles", "Kept", 200).frustum_lod_keep = True
    build.add("Twin", animal("curves", "Shared", 200).data, (0, 200, 0))
    why = api.bake(scene, tmp_path / "shot.blend", range(1, 2))["full_detail"]
    assert "Always Keep" in why["Kept: Fur"]
    assert "share" in why["Shared"]
