"""Whatever happens, the user's state comes back exact."""

import bpy
import numpy as np
import pytest

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.events import handlers
from frustum_lod_addon.viewport.state import state
from support import build, clouds, observe, scatters
from support.build import BEHIND


@pytest.fixture
def mixed(scene, disabling):
    """One object for each way of being taken out of the viewport, ours or the user's."""
    build.cube("Seen")
    build.cube("Static", BEHIND)
    build.cube("Modified", BEHIND).modifiers.new("Bevel", "BEVEL")
    build.cube("User disabled", BEHIND).hide_viewport = True
    build.cube("User hid", BEHIND).hide_set(True)
    api.mark_lines([build.add("Ray", build.mesh([(0, 5, 0), (0.1, 6, 0)], [(0, 1)]))])
    return scene


def culled():
    return {obj.name for obj in bpy.context.scene.objects if not observe.visible(obj)} - {
        "User disabled",
        "User hid",
    }


def test_restore_gives_back_all_but_the_tags(mixed):
    before = observe.user_data()
    api.apply(mixed)
    assert culled() == {"Static", "Modified"}
    api.restore(mixed)
    assert observe.user_data() == before
    assert mixed.objects["Static"]["lod_level"] == -1
    api.remove_tags(mixed)
    assert not any("lod_level" in obj for obj in mixed.objects)


def test_saving_writes_the_restored_scene_and_leaves_the_open_one(mixed, tmp_path):
    before = observe.user_data()
    api.apply(mixed)
    applied = observe.user_data()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    assert observe.user_data() == applied
    with pytest.raises(RuntimeError):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "missing" / "a.blend"))
    assert observe.user_data() == applied
    frustum_lod_addon.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert observe.user_data() == before
    assert bpy.data.objects["Static"]["lod_level"] == -1


def test_an_autosave_opens_restored_even_after_renames(mixed, tmp_path):
    before = observe.user_data()
    api.apply(mixed)
    for obj in list(mixed.objects):
        obj.name = f"New {obj.name}"
    # An autosave runs no handlers.
    handlers.unregister()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    handlers.register()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    for obj in list(bpy.data.objects):
        obj.name = obj.name.removeprefix("New ")
    assert observe.user_data() == before


def test_disabling_the_add_on_restores_and_leaves_no_handler(mixed):
    before = observe.user_data()
    bpy.ops.frustum_lod.live()
    assert culled()
    frustum_lod_addon.unregister()
    assert observe.user_data() == before
    assert not state.is_live
    assert not any("frustum_lod" in handler.__module__ for handler in bpy.app.handlers.depsgraph_update_post)


def test_undo_to_a_step_taken_while_culled(mixed):
    before = observe.user_data()
    bpy.ops.ed.undo_push(message="Start")
    api.apply(mixed)
    bpy.ops.ed.undo_push(message="Culled")
    api.restore(mixed)
    bpy.ops.ed.undo_push(message="Restored")
    for step in (bpy.ops.ed.undo, bpy.ops.ed.undo, bpy.ops.ed.redo):
        step()
        assert observe.user_data() == before
    api.apply(bpy.context.scene)
    assert culled() == {"Static", "Modified"}


def test_deleted_and_renamed_objects(mixed):
    api.apply(mixed)
    mixed.objects["Static"].name = "Renamed"
    mixed.objects["Seen"].name = "Also renamed"
    assert {"Renamed", "Also renamed"} < set(api.apply(mixed).to_dict()["objects"])
    bpy.data.objects.remove(mixed.objects["Modified"])
    assert "Modified" not in api.apply(mixed).to_dict()["objects"]
    api.restore(mixed)
    assert not culled()


def test_what_the_user_shows_and_then_hides_is_theirs(mixed):
    api.apply(mixed)
    static, modified = mixed.objects["Static"], mixed.objects["Modified"]
    static.hide_viewport = False
    modified.hide_set(False)
    static.select_set(True), modified.select_set(True)
    api.apply(mixed)
    static.hide_viewport = True
    modified.hide_set(True)
    api.apply(mixed), api.restore(mixed)
    assert culled() == {"Static", "Modified"}


def test_an_object_whose_collection_is_excluded_is_given_back(scene, disabling):
    obj = build.cube(location=BEHIND, collection=build.collection("Set"))
    api.apply(scene)
    bpy.context.view_layer.layer_collection.children["Set"].exclude = True
    api.apply(scene)
    assert not obj.hide_viewport


def test_another_scene_keeps_the_objects_that_it_shares(mixed):
    other = bpy.data.scenes.new("Other")
    other.collection.objects.link(mixed.objects["Static"])
    api.apply(mixed)
    other.view_layers[0].update()
    assert "Static" in culled()
    assert mixed.objects["Static"].visible_get(view_layer=other.view_layers[0])


def test_linked_objects_are_culled_and_restored_but_not_tagged(scene, tmp_path):
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {build.cube("Linked", BEHIND)})
    scene = build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.objects = ["Linked"]
    scene.collection.objects.link(wanted.objects[0])
    api.apply(scene)
    assert culled() == {"Linked"}
    assert "lod_level" not in wanted.objects[0]
    api.restore(scene)
    assert not culled()


def test_hundreds_of_hidden_objects_go_and_come_back_together(mixed):
    for index in range(300):
        obj = build.cube(f"Many {index}", BEHIND)
        obj.modifiers.new("Bevel", "BEVEL")
        obj.hide_select = index == 7
    mixed.objects["Seen"].select_set(True)
    before = observe.user_data()
    api.apply(mixed)
    assert len(culled()) == 302
    assert bpy.context.selected_objects == [mixed.objects["Seen"]]
    api.restore(mixed)
    assert observe.user_data() == before


def test_a_render_keeps_the_shadow_of_a_culled_object(scene):
    build.sun((0, 0, 0))
    build.cube("Floor", (0, 10, -2)).scale = (20, 20, 0.1)
    caster = build.cube("Caster", (0, 10, 30))
    before = observe.render(scene)
    api.apply(scene)
    assert not observe.visible(caster)
    np.testing.assert_array_equal(observe.render(scene), before)
    caster.hide_render = True
    assert not np.array_equal(observe.render(scene), before)


def test_a_file_from_a_newer_release_is_refused(scene):
    scene.frustum_lod.format_version = 999
    with pytest.raises(api.InputError, match="newer"):
        api.apply(scene)


def test_undo_past_the_start_of_live_frees_no_stand_in_that_is_in_use(scene):
    api.generate_levels([build.add("Rock", build.rock(3), (0, 80, 0))])
    for step in range(3):
        scene.objects["Rock"].location.x = step
        bpy.context.view_layer.update()
        bpy.ops.ed.undo_push(message="Move")
    api.apply(scene)
    bpy.ops.ed.undo()
    assert observe.drawn_at(bpy.data.objects["Rock"]).triangles == 80
    assert bpy.data.objects["Rock"].location.x == 1


@pytest.mark.parametrize("kind", ["line", "cloud", "scatter"])
def test_undo_of_a_new_material_leaves_no_pointer_to_it(scene, tmp_path, kind):
    if kind == "line":
        api.mark_lines([obj := build.add("Ray", build.mesh([(0, 5, 0), (1, 5, 0)], [(0, 1)]))], width=3)
    elif kind == "cloud":
        [obj] = api.import_points(scene, clouds.write_las(tmp_path / "hill.las", clouds.hill(500)))
    else:
        obj = scatters.source("Bush", build.rock(3))
        api.cull_instances([scatters.scatter([obj], [(0, 90, 0)])])
    obj.data.materials.clear()
    obj.data.materials.append(old := build.material())
    old.name, obj.material_slots[0].link = "Old", "OBJECT" if kind == "scatter" else "DATA"
    obj.material_slots[0].material = old
    for _ in range(3):
        api.apply(scene)
        bpy.ops.ed.undo_push(message="Before")
    if kind == "scatter":
        obj.material_slots[0].material = build.material()
    else:
        obj.data.materials[0] = build.material()
    bpy.ops.ed.undo_push(message="New material")
    api.apply(scene)
    bpy.ops.ed.undo()
    drawn = bpy.context.evaluated_depsgraph_get().object_instances
    names = {slot.name for each in drawn for slot in each.object.material_slots if slot.material}
    assert names == {"Old"}


def test_the_selection_of_another_view_layer_survives(scene, disabling):
    obj, other = build.cube(location=BEHIND), scene.view_layers.new("Other")
    bpy.context.view_layer.update(), other.update()
    obj.select_set(True, view_layer=other)
    api.apply(scene)
    assert not observe.visible(obj)
    other.update()
    api.restore(scene)
    assert obj.select_get(view_layer=other)
