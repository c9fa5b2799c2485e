"""Stand-ins, against what the depsgraph says is drawn."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from support import build, observe

FULL = 1280


@pytest.fixture
def rocks(scene, disabling):
    """Three in the distance, one close by, and one behind the camera."""
    mesh, group = build.rock(4), build.collection("Rocks")
    mesh.materials.append(build.material())
    places = [(-5, 90, 0), (0, 90, 0), (5, 90, 0), (0, 3, 0), build.BEHIND]
    objects = [build.add(f"Rock {n}", mesh, place, group) for n, place in enumerate(places)]
    api.generate_levels(objects)
    return objects


def triangles(scene, objects):
    report = api.apply(scene).to_dict()
    assert report["triangles"]["drawn"] == sum(each.triangles for each in observe.drawn())
    return [getattr(observe.drawn_at(obj), "triangles", 0) for obj in objects]


def test_they_draw_the_levels_and_leave_no_trace(scene, rocks):
    before = observe.blocks(), observe.user_data()
    assert triangles(scene, rocks) == [80, 80, 80, FULL, 0]
    scene.camera.rotation_euler.z = np.pi
    assert triangles(scene, rocks)[:4] == [0] * 4
    scene.camera.rotation_euler.z = 0
    api.restore(scene)
    assert (observe.blocks(), observe.user_data()) == before


@pytest.mark.parametrize("meddle", ["move", "rename"])
def test_a_script_that_goes_over_every_object_leaves_them_right(scene, rocks, meddle):
    rocks[0].location.y = 30
    before = triangles(scene, rocks)
    for number, obj in enumerate(reversed(list(bpy.data.objects))):
        if meddle == "rename":
            obj.name = f"Thing {number:02}"
        elif obj.type == "MESH":
            obj.location.z += 0.1
    assert triangles(scene, rocks) == before
    assert len(set(before[:2])) == 2


def test_fake_users_bring_nothing_of_ours_into_a_file(scene, tmp_path):
    build.add("Rock", build.rock(4), (0, 90, 0))
    names = bpy.data.meshes.keys()
    api.optimize(scene), api.apply(scene)
    for mesh in bpy.data.meshes:
        mesh.use_fake_user = True
    assert len(bpy.data.meshes) > len(names)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    with bpy.data.libraries.load(str(tmp_path / "saved.blend")) as (found, _):
        assert found.meshes == names


def test_they_keep_slots_colours_and_mirroring(scene, rocks):
    slot = rocks[0].material_slots[0]
    slot.link, slot.material = "OBJECT", build.material((1, 0, 0))
    rocks[1].color, rocks[2].scale = (0, 1, 0, 1), (-1, 0.5, 1)
    before = [observe.drawn_at(obj) for obj in rocks[:3]]
    assert triangles(scene, rocks[:3]) == [80] * 3
    assert [observe.drawn_at(obj)[2:] for obj in rocks[:3]] == [each[2:] for each in before]
    rocks[1].color, slot.material = (0, 0, 1, 1), build.material()
    api.apply(scene)
    assert observe.drawn_at(rocks[1]).colour == (0, 0, 1, 1)
    assert observe.drawn_at(rocks[0]).materials == [slot.material.name]


def test_a_render_is_the_same_with_them(scene, rocks):
    build.sun()
    plain = observe.render(scene)
    api.apply(scene)
    assert np.array_equal(observe.render(scene), plain)


def test_changes_are_followed(scene, rocks):
    api.apply(scene)
    rocks[0].location.x = -9
    rocks[4].location = (9, 90, 0)
    added = build.add("Added", rocks[0].data, (12, 90, 0))
    assert triangles(scene, [rocks[0], rocks[4], added]) == [80] * 3
    bpy.data.objects.remove(added)
    with api.paused(scene):
        rocks[1].hide_set(True)
    build.animate(rocks[2], "location", {1: (5, 90, 0), 2: (6, 90, 0)})
    scene.frame_set(2)
    assert triangles(scene, rocks[:3]) == [80, 0, 80]
    layer = bpy.context.view_layer.layer_collection.children["Rocks"]
    for owner, switch in ((layer, "hide_viewport"), (layer.collection, "hide_viewport"), (layer, "exclude")):
        setattr(owner, switch, True)
        assert triangles(scene, rocks) == [0] * 5
        setattr(owner, switch, False)
        assert triangles(scene, rocks)[0] == 80


def test_a_selected_object_is_real_and_pause_brings_back_all(scene, rocks):
    rocks[0].select_set(True)
    assert triangles(scene, rocks[:2]) == [FULL, 80]
    assert api.evaluate(scene).held_back >= 3
    scene.frustum_lod.paused = True
    assert all(map(observe.visible, rocks))
    assert triangles(scene, rocks) == [FULL] * 5
    assert api.evaluate(scene).held_back == 0
    scene.frustum_lod.paused = False
    assert observe.drawn_at(rocks[1]).triangles == 80


def test_a_saved_file_has_none_and_the_open_scene_keeps_them(scene, rocks, tmp_path):
    before = observe.blocks(), observe.user_data()
    api.apply(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), copy=True)
    assert observe.drawn_at(rocks[0]).triangles == 80
    assert triangles(scene, rocks) == [80, 80, 80, FULL, 0]
    with bpy.data.libraries.load(str(tmp_path / "a.blend")) as (saved, _):
        assert {kind: sorted(getattr(saved, kind)) for kind in before[0]} == before[0]


def test_undo_after_apply_draws_each_object_once(scene, rocks):
    before = observe.blocks(), observe.user_data()
    bpy.ops.ed.undo_push(message="Start")
    api.apply(scene)
    bpy.ops.ed.undo_push(message="Apply")
    rocks[0].location.z = 1
    bpy.ops.ed.undo_push(message="Move")
    for _ in range(2):
        bpy.ops.ed.undo()
        scene = bpy.context.scene
        assert triangles(scene, [scene.objects[f"Rock {n}"] for n in range(5)]) == [80, 80, 80, FULL, 0]
    api.restore(scene)
    assert (observe.blocks(), observe.user_data()) == before


def test_deleting_the_instancer_loses_nothing(scene, rocks):
    api.apply(scene)
    bpy.data.objects.remove(scene.objects["Frustum LOD Stand-ins"])
    assert triangles(scene, rocks) == [80, 80, 80, FULL, 0]


def test_the_budget_raises_the_error_just_enough(scene, rocks):
    scene.frustum_lod.triangle_budget = 600
    assert triangles(scene, rocks) == [80, 80, 80, 320, 0]
    error = api.evaluate(scene).to_dict()["pixel_error"]
    scene.frustum_lod.triangle_budget, scene.frustum_lod.pixel_error = 0, 0.99 * error
    assert sum(triangles(scene, rocks)) > 600
    scene.frustum_lod.triangle_budget = 10
    assert "over the triangle budget" in str(api.apply(scene))


def test_tints_and_the_costliest(scene, rocks):
    heavy = build.add("Heavy", build.rock(), (9, 95, 0))
    scene.frustum_lod.tint_levels = True
    assert api.apply(scene).to_dict()["costliest"][0]["name"] == heavy.name
    assert observe.drawn_at(rocks[0]).materials == [".Frustum LOD Level 2"]


@pytest.mark.parametrize("how", ["object", "mesh", "override"])
def test_linked_assets_get_local_levels(scene, tmp_path, how):
    library = str(tmp_path / "library.blend")
    build.add("Rock", build.rock(4), (0, 90, 0))
    bpy.ops.wm.save_as_mainfile(filepath=library, copy=True)
    scene = build.empty_scene()
    with bpy.data.libraries.load(library, link=True) as (_, wanted):
        wanted.objects = ["Rock"]
    [obj] = wanted.objects
    if how == "mesh":
        obj = build.add("Local", obj.data, obj.location)
    else:
        scene.collection.objects.link(obj)
    if how == "override":
        obj = obj.override_create(remap_local_usages=True)
    assert api.generate_levels([obj]) == {}
    assert triangles(scene, [obj]) == [80]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.revert_mainfile()
    assert [each.triangles for each in observe.drawn()] == [FULL]
    assert api.apply(bpy.context.scene).to_dict()["triangles"]["drawn"] == 80
