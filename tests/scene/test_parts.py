"""Collection instances, particles, tiles and moving objects, against what the depsgraph says is drawn."""

import math

import bpy
import bmesh
import numpy as np
import pytest
from mathutils import Matrix

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, hiding
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.levels import tasks
from support import build, observe, scatters

FULL, FAR = 1280, (0, 90, 0)


def drawn_by_place():
    found = {}
    for each in observe.drawn():
        found.setdefault(tuple(each.matrix.round(2).ravel() + 0), []).append(each)
    return found


def check(scene):
    """Nothing is drawn twice or out of place, and nothing in the frame is lost. Returns the share of the triangles."""
    scene.frustum_lod.use_occlusion = False
    with api.paused(scene):
        plain = drawn_by_place()
    report = api.apply(scene).to_dict()["triangles"]
    ours, context = drawn_by_place(), api.camera_context(scene)
    assert all(len(found) <= len(plain.get(place, ())) for place, found in ours.items())
    for place, expected in plain.items():
        if context.classify_spheres(expected[0].matrix[:3, 3], 0)[0]:
            assert sorted(each[2:] for each in ours[place]) == sorted(each[2:] for each in expected)
    full, drawn = (sum(each.triangles for found in places.values() for each in found) for places in (plain, ours))
    assert report == {"full": full, "drawn": drawn}
    return drawn / full


def lights():
    listed = bpy.context.evaluated_depsgraph_get().object_instances
    shown = (each for each in listed if (each.parent or each.object).original.visible_get())
    return sorted(each.matrix_world.translation.to_tuple(3) for each in shown if each.object.type == "LIGHT")


@pytest.fixture
def kit(scene, disabling):
    """Two rocks far apart, one of them in a nested instance, placed three times."""
    mesh = build.rock(4)
    mesh.materials.append(build.material())
    inner, outer = build.collection("Inner", linked=False), build.collection("Outer", linked=False)
    build.add("Deep", mesh, (1, 0, 0), inner)
    build.add("Rock", mesh, (0, 0, 1), outer)
    nested = build.add("Nested", None, (0, -120, 0), outer)
    nested.instance_type, nested.instance_collection, inner.instance_offset = "COLLECTION", inner, (0, 0, 2)
    for number in range(3):
        build.instance(f"Placed {number}", outer, (8 * number - 8, 90, 0)).scale.x = 1 - number * 0.9
    assert api.optimize(scene) == {}
    return outer


def test_members_are_culled_and_simplified_one_by_one(scene, kit):
    before = observe.blocks(), observe.user_data()
    assert check(scene) == 80 / FULL / 2
    assert api.evaluate(scene).to_dict()["objects"]["Placed 1"]["drawn_level"] == 4
    scene.camera.rotation_euler.z = math.pi
    assert 0 < check(scene) < 0.5
    scene.camera.rotation_euler.z = 0
    api.restore(scene)
    assert (observe.blocks(), observe.user_data()) == before


EDITS = {
    "move a member": lambda: setattr(bpy.data.objects["Deep"].location, "y", 110),
    "move an instance": lambda: setattr(bpy.data.objects["Placed 2"].location, "z", 5),
    "reshape": lambda: (bpy.data.meshes["Rock"].transform(Matrix.Scale(2, 4)), bpy.data.meshes["Rock"].update()),
    "offset": lambda: setattr(bpy.data.collections["Inner"], "instance_offset", (0, -100, 0)),
    "add": lambda: build.cube("New", (0, 0, 4), bpy.data.collections["Outer"]),
    "delete": lambda: bpy.data.objects.remove(bpy.data.objects["Rock"]),
    "delete the first instance": lambda: bpy.data.objects.remove(bpy.data.objects["Placed 0"]),
    "disable a member": lambda: setattr(bpy.data.objects["Rock"], "hide_viewport", True),
    "swap": lambda: setattr(bpy.data.objects["Placed 2"], "instance_collection", bpy.data.collections["Inner"]),
    "paint": lambda: bpy.data.meshes["Rock"].materials.__setitem__(0, build.material()),
    "colour": lambda: setattr(bpy.data.objects["Placed 1"], "color", (1, 0, 0, 1)),
    "modify": lambda: bpy.data.objects["Rock"].modifiers.new("Array", "ARRAY"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_followed(scene, kit, edit):
    if edit in ("reshape", "modify"):
        scene.frustum_lod.use_automatic_levels = False
        api.generate_levels(scene.objects)
    api.apply(scene), api.apply(scene)
    EDITS[edit]()
    bpy.context.view_layer.update()
    api.apply(scene)
    followed = drawn_by_place()
    check(scene)
    afresh = drawn_by_place()
    assert {at: [e[2:] for e in found] for at, found in followed.items()} == {
        at: [e[2:] for e in found] for at, found in afresh.items()
    }
    if edit in ("reshape", "modify"):
        assert max(each.triangles for found in followed.values() for each in found) >= FULL


def test_an_asset_keeps_its_light_its_text_and_its_own_scatter(scene, kit):
    build.add("Lamp", bpy.data.lights.new("Lamp", "POINT"), (0, -200, 0), kit)
    build.add("Sign", bpy.data.curves.new("Sign", "FONT"), (0, 0, 3), kit).data.body = "Yard"
    pebbles = scatters.scatter([scatters.source("Pebble", build.rock(2))], [(0, 0, 5), (0, 0, 6)])
    scene.collection.objects.unlink(pebbles)
    kit.objects.link(pebbles)
    expected = lights()
    assert check(scene) < 0.3
    assert lights() == expected
    assert len(expected) == 3


def test_linked_assets_get_levels_that_are_saved(scene, kit, tmp_path):
    library = str(tmp_path / "library.blend")
    api.remove_levels(scene.objects)
    bpy.ops.wm.save_as_mainfile(filepath=library, copy=True)
    scene = build.empty_scene()
    with bpy.data.libraries.load(library, link=True) as (_, wanted):
        wanted.collections = ["Outer"]
    build.instance("Outer", wanted.collections[0], FAR)
    assert check(scene) == 0.5
    api.optimize(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    assert check(bpy.context.scene) == 80 / FULL / 2


def test_many_instances_are_disabled_but_one(scene):
    group = build.collection("Kit", linked=False)
    build.add("Rock", build.rock(4), collection=group)
    placed = [build.instance("Placed", group, place) for place in scatters.disc(600, 90)]
    api.optimize(scene)
    assert check(scene) < 0.05
    assert sum(map(hiding.is_disabled_by_us, placed)) == len(placed) - 1


def test_the_budget_counts_parts(scene, kit):
    bpy.data.objects["Placed 0"].location = (0, 3, -1)
    scene.frustum_lod.triangle_budget = 600
    assert check(scene) * 6 * FULL == pytest.approx(480)


@pytest.mark.parametrize("kind", ["hair", "emitter", "whole collection", "vertices"])
def test_what_an_emitter_places_is_culled_and_simplified(scene, kind):
    ground = build.add("Ground", build.primitive("grid", x_segments=12, y_segments=12, size=90), (0, 0, -3))
    ground.rotation_euler.z = 0.3
    rock = scatters.source("Rock", build.rock(4), build.material())
    if kind == "vertices":
        scene.collection.objects.link(rock)
        ground.instance_type, rock.parent = "VERTS", ground
    else:
        build.emit(ground, rock, kind)
    api.optimize(scene)
    for frame in (1, 2, 3):
        scene.frame_set(frame)
        assert 0.002 < check(scene) < 0.08
    assert not observe.visible(ground)


def test_a_moving_object_has_its_level_on_every_frame(scene, disabling):
    rock = build.add("Rock", build.rock(4))
    rock.parent = build.add("Carrier")
    build.animate(rock.parent, "location", {1: (0, 95, 0), 6: (0, 3, 0)})
    api.optimize(scene)
    bpy.ops.frustum_lod.live()
    counts = []
    for frame in range(1, 7):
        scene.frame_set(frame)
        scheduler.update()
        [drawn] = observe.drawn()
        assert np.allclose(drawn.matrix, rock.matrix_world, atol=1e-4)
        counts.append(drawn.triangles)
    assert (counts[0], counts[-1]) == (80, FULL)


def test_without_live_what_moves_comes_back(scene, kit):
    mover = build.add("Mover", bpy.data.meshes["Rock"])
    build.animate(mover, "location", {1: (0, 80, 0), 3: (5, 80, 0)})
    build.animate(bpy.data.objects["Rock"], "location", {1: (0, 0, 1), 3: (0, 0, 9)})
    scene.frame_set(3)
    expected = drawn_by_place().keys()
    scene.frame_set(1)
    assert check(scene) < 0.1
    scene.frame_set(3)
    assert drawn_by_place().keys() == expected


def test_a_shape_that_keys_hold_still_gets_levels(scene):
    rock = build.add("Rock", build.rock(4), FAR)
    rock.shape_key_add()
    key = rock.shape_key_add()
    key.data[0].co.z, key.value = -1.5, 1
    assert api.optimize(scene) == {}
    assert check(scene) < 1
    key.value = 0.5
    assert check(scene) < 1


@pytest.fixture
def hills(scene, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_TILES", 10_000)
    ground = build.add("Hills", build.hills(), (0, 0, -3))
    scene.camera.location.y, scene.camera.data.clip_end = -45, 1e5
    assert api.optimize(scene) == {}
    return ground


def open_edges():
    """The length of the edges with one face, in all that is drawn."""
    shape = bmesh.new()
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        if each.object.type == "MESH" and (each.parent or each.object).original.visible_get():
            shape.from_mesh(each.object.data)
    bmesh.ops.remove_doubles(shape, verts=shape.verts, dist=1e-4)
    return sum(edge.calc_length() for edge in shape.edges if edge.is_boundary)


def test_tiles_have_their_own_levels_and_no_cracks(scene, hills):
    rim, full = open_edges(), bulk.triangle_count(hills.data)
    scene.frustum_lod.margin = 100
    scene.camera.location.y = -52
    api.apply(scene)
    counts = [each.triangles for each in observe.drawn()]
    assert (len(counts), max(counts) > 1.8 * min(counts)) == (16, True)
    assert open_edges() == pytest.approx(rim)
    scene.frustum_lod.margin, scene.camera.location.y = 0.05, 30
    assert api.apply(scene).to_dict()["triangles"]["drawn"] == sum(e.triangles for e in observe.drawn()) < 0.3 * full
    scene.camera.location.y = -5000
    api.apply(scene)
    assert [each.triangles < 500 for each in observe.drawn()] == [True]
    hills.select_set(False), bpy.ops.object.select_all(action="SELECT")
    api.apply(scene)
    assert [each.triangles for each in observe.drawn()] == [full]


def test_tiles_keep_the_picture_and_go_with_the_levels(scene, hills, tmp_path):
    plain = observe.viewport_picture(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "hills.blend"))
    bpy.ops.wm.revert_mainfile()
    scene = bpy.context.scene
    assert api.apply(scene).to_dict()["triangles"]["drawn"] < 0.7 * bulk.triangle_count(scene.objects["Hills"].data)
    assert observe.outline_shift(plain, observe.viewport_picture(scene)) <= 2
    api.remove_levels(scene.objects)
    assert bpy.data.meshes.keys() == ["grid"]


def test_optimize_names_all_that_it_leaves(scene):
    bent = build.add("Bent", build.rock(4), FAR)
    bent.modifiers.new("Wave", "WAVE"), bent.modifiers.new("Mask", "UV_WARP")
    build.add("Sign", bpy.data.curves.new("Sign", "FONT"), FAR)
    forest = scatters.scatter([scatters.source("Tree", build.rock(4))], scatters.disc(50, 90))
    reasons = api.optimize(scene)
    assert sorted(reasons) == ["Bent", "Sign"]
    assert (len(forest.modifiers), scene.frustum_lod.use_occlusion) == (1, True)
    assert api.optimize(scene) == reasons
    report = api.apply(scene)
    assert report.to_dict()["heaviest"][0] == {"name": "Bent", "triangles": FULL, "why": reasons["Bent"]}
    bpy.ops.frustum_lod.select_object(uid=report.heaviest[0].uid)
    assert bpy.context.selected_objects == [bent]


def test_one_undo_takes_it_back(scene):
    build.add("Rock", build.rock(4), FAR)
    scatters.scatter([scatters.source("Tree", build.rock(3))], scatters.disc(50, 90))
    before = observe.blocks(), observe.user_data()
    bpy.ops.ed.undo_push(message="Start")
    bpy.ops.frustum_lod.optimize("EXEC_DEFAULT", True)
    assert api.evaluate(scene).to_dict()["objects"]["Rock"]["drawn_level"] > 0
    bpy.ops.ed.undo()
    assert api.evaluate(bpy.context.scene).to_dict()["objects"]["Rock"]["drawn_level"] == 0
    assert (observe.blocks(), observe.user_data(), bpy.context.scene.frustum_lod.use_occlusion) == (*before, False)


def test_for_selected_with_nothing_selected_does_nothing(scene):
    build.add("Rock", build.rock(4), FAR)
    bpy.ops.frustum_lod.generate_levels(only_selected=True)
    assert len(bpy.data.meshes) == 1
