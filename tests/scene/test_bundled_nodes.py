"""The node modifiers that come with Blender are on most new assets, so a bake must save on those too."""

from pathlib import Path

import bpy
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.bake import warnings
from frustum_lod_addon.blender import nodes, versions
from support import build, observe, shots

pytestmark = pytest.mark.skipif(bpy.app.version < (5, 0), reason="It has few of them")


def bundled(obj, name, **inputs):
    library = Path(bpy.utils.system_resource("DATAFILES"), "assets/nodes/geometry_nodes_essentials.blend")
    with bpy.data.libraries.load(str(library), link=True, pack=True) as (_, wanted):
        wanted.node_groups = [name]
    modifier = nodes.add_modifier(obj, name, wanted.node_groups[0])
    for key, value in inputs.items():
        versions.set_input(modifier, key.replace("_", " "), value)
    return obj


def test_auto_smooth_keeps_nothing_whole(scene, tmp_path):
    build.sun(), observe.set_up_cycles(scene, samples=4)
    member = build.add("Member", build.rock(5), collection=(group := build.collection("Prop", linked=False)))
    build.instance("Placed", group, (-9, 90, 0))
    for obj in (member, build.character(location=(9, 90, 0), subdivisions=2)):
        bundled(obj, "Smooth by Angle")
    [entry] = api.bake(scene, tmp_path / "shot.blend", range(1, 3))["files"]
    assert entry["simplified"] == ["Arm", "Member"]
    assert entry["triangles"]["baked"] < entry["triangles"]["full"] / 8


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("name", ["Scatter on Surface", "Instance on Elements"])
def test_their_sources_get_levels_unless_they_are_made_real(scene, tmp_path, name, is_real):
    build.sun()
    source, ground = build.add("Pebble", build.rock(5), (0, -90, 0)), build.cube("Ground", (0, 90, 0))
    bundled(ground, name, Object=source, Realize_Instances=is_real).parent = build.add("Hill", build.rock(5, 1))
    scene.objects["Hill"].location = (9, 60, 0)
    assert shots.bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert (shots.triangles("Pebble") < 5120, shots.triangles("Hill") < 5120) == (not is_real, True)


def test_a_packed_asset_does_not_miss_its_library(scene):
    bundled(build.cube(), "Smooth by Angle")
    for library in bpy.data.libraries:
        library.filepath = "/elsewhere/essentials.blend"
    assert warnings.of([]) == []
