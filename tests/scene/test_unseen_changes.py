"""What Blender does not report, or reports too late, is still followed. And nothing of ours leaks."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import nodes
from frustum_lod_addon.events import live
from frustum_lod_addon.viewport import updates
from frustum_lod_addon.viewport.inventory import facts
from support import build, observe, scatters
from support.build import AHEAD, BEHIND

pytestmark = pytest.mark.usefixtures("disabling")


def level(scene, obj):
    return api.apply(scene).to_dict()["objects"][obj.name]["level"]


def far_mesh():
    mesh = build.primitive("cube", size=1)
    mesh.transform(Matrix.Translation((0, 20, 0)))
    return mesh


def shift_vertices(obj):
    obj.data.transform(Matrix.Translation((0, 20, 0)))
    obj.data.update()


CHANGES = {
    "location": lambda obj: setattr(obj, "location", AHEAD),
    "parent's location": lambda obj: setattr(obj.parent.location, "y", 20),
    "parent inverse": lambda obj: setattr(obj, "matrix_parent_inverse", Matrix.Translation((0, 20, 0))),
    "mesh": lambda obj: setattr(obj, "data", far_mesh()),
    "vertices": shift_vertices,
}


@pytest.fixture
def child(scene):
    obj = build.cube(location=BEHIND)
    obj.parent = build.add("Parent")
    assert level(scene, obj) == -1
    return obj


@pytest.mark.parametrize("change", CHANGES)
def test_a_script_reads_true_values_with_no_update_of_ours(scene, child, change):
    scene.camera.location.x = 0.1
    CHANGES[change](child)
    bpy.context.view_layer.update()
    centre = child.matrix_world @ Matrix.Translation(np.mean(child.bound_box, axis=0)).translation
    assert centre[:] == pytest.approx(AHEAD)


@pytest.mark.parametrize("event", ["frame_change_pre", "frame_change_post", "depsgraph_update_post"])
@pytest.mark.parametrize("change", CHANGES)
def test_another_add_ons_handler_brings_an_object_into_view(scene, child, event, change):
    pending = [CHANGES[change]]

    def handler(*_):
        while pending:
            pending.pop()(child)

    getattr(bpy.app.handlers, event).append(handler)
    try:
        scene.camera.location.x = 0.1
        scene.frame_set(2) if "frame" in event else bpy.context.view_layer.update()
        assert level(scene, child) >= 0
    finally:
        getattr(bpy.app.handlers, event).remove(handler)


def test_animated_vertices_and_visibility_are_followed(scene):
    stretched, blinking = build.cube("Stretched", BEHIND), build.cube("Blinking")
    api.apply(scene)
    build.animate(stretched.data.vertices[0], "co", {2: (0, 20, 0), 1: (0, 0, 0)})
    build.animate(blinking, "hide_viewport", {2: False, 1: True})
    for frame, drawn in ((1, 0), (2, 2), (1, 0)):
        scene.frame_set(frame)
        assert api.apply(scene).to_dict()["object_count"]["drawn"] == len(observe.drawn()) == drawn


def displace(obj):
    surface = build.material()
    surface.displacement_method, tree = "DISPLACEMENT", surface.node_tree
    obj.data.materials.append(surface)
    bpy.context.view_layer.update()
    tree.links.new(
        tree.nodes.new("ShaderNodeCombineXYZ").outputs[0], tree.nodes["Material Output"].inputs["Displacement"]
    )


def switch_by_viewport(obj):
    tree = nodes.Builder("Proxy", None)
    switch = tree.switch(
        "GEOMETRY",
        tree.out("GeometryNodeIsViewport"),
        tree.out("GeometryNodeMeshCube"),
        tree.input("Geometry", "Geometry"),
    )
    nodes.add_modifier(obj, "Proxy", tree.finish(switch))


def array_in_render(obj):
    obj.modifiers.new("Array", "ARRAY").show_viewport = False


@pytest.mark.parametrize("instanced", [False, True])
@pytest.mark.parametrize("extend", [displace, switch_by_viewport, array_in_render])
def test_what_a_render_may_extend_is_kept(scene, extend, instanced):
    group = build.collection("Kit", linked=not instanced)
    source = build.cube(location=BEHIND, collection=group)
    obj = build.instance("Placed", group, (0, 0, 0)) if instanced else source
    assert level(scene, obj) == -1
    extend(source)
    assert level(scene, obj) >= 0


def test_a_key_on_the_flag_of_a_culled_object_has_the_users_value(scene, child):
    other = build.cube("Other", BEHIND)
    api.apply(scene)
    child.keyframe_insert("hide_viewport", frame=1)
    api.apply(scene)
    build.animate(other, "hide_viewport", {1: False, 2: True})
    api.apply(scene), api.restore(scene)
    scene.frame_set(2)
    assert (child.hide_viewport, other.hide_viewport) == (False, True)


def test_a_pasted_object_brings_no_record(scene, child):
    selected = build.cube("Selected")
    selected.parent = child
    selected.select_set(True)
    api.apply(scene)
    bpy.ops.view3d.copybuffer()
    build.empty_scene()
    bpy.ops.view3d.pastebuffer()
    assert {key for obj in bpy.data.objects for key in obj.keys()} <= {"lod_level", "cycles"}  # noqa: SIM118


@pytest.mark.skipif(bpy.app.version < (4, 3), reason="Blender has no event for an import")
def test_a_scene_that_a_script_wrote_is_restored_as_it_is_appended(scene, child, tmp_path):
    api.generate_levels([build.add("Rock", build.rock(3), (0, 80, 0))])
    api.apply(scene)
    bpy.context.view_layer.update()
    scene.name = "Written"
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {scene})
    build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "library.blend")) as (_, wanted):
        wanted.scenes = ["Written"]
    [appended] = wanted.scenes
    appended.view_layers[0].update()
    assert [obj.visible_get(view_layer=appended.view_layers[0]) for obj in appended.objects] == [True] * 4


def test_a_background_set_is_whole_in_the_scene_that_shows_it(scene, child):
    shot = bpy.data.scenes.new("Shot")
    shot.background_set = scene
    bpy.context.window_manager.windows[0].scene = shot
    shot.view_layers[0].update()
    assert child.name in [each.object.name for each in shot.view_layers[0].depsgraph.object_instances]


@pytest.mark.parametrize("with_live", [False, True])
def test_within_a_pause_the_scene_is_as_the_user_made_it(scene, child, with_live):
    api.generate_levels([build.add("Rock", build.rock(3), (0, 80, 0))])
    api.restore(scene)
    forest = scatters.scatter([scatters.source("Bush", build.rock(3, 1))], [AHEAD, BEHIND])
    whole = sorted(each.triangles for each in observe.drawn()), sorted(scene.objects.keys())
    api.cull_instances([forest])
    live.start(scene) if with_live else api.apply(scene)
    culled = sorted(each.triangles for each in observe.drawn())
    with pytest.raises(ZeroDivisionError), api.paused(scene):
        with api.paused(scene):
            api.apply(scene)
        assert (sorted(each.triangles for each in observe.drawn()), sorted(scene.objects.keys())) == whole
        raise ZeroDivisionError
    assert sorted(each.triangles for each in observe.drawn()) == culled != whole[0]


def test_show_all_leaves_no_object_of_ours(scene):
    api.generate_levels([build.add("Rock", build.rock(3), (0, 80, 0))])
    before = observe.blocks()
    api.apply(scene)
    scene.frustum_lod.paused = True
    assert observe.blocks() == before


def test_the_operators_that_scripts_get_still_describe_themselves(scene):
    operator = bpy.ops.object.select_all
    assert (operator.poll(), operator.get_rna_type().identifier) == (True, "OBJECT_OT_select_all")


def test_adding_and_deleting_read_only_what_is_not_disabled(scene, disabling, monkeypatch):
    mesh = build.primitive("cube", size=1)
    objects = [build.cube("Behind", BEHIND, data=mesh) for _ in range(30)]
    api.apply(scene)
    read, of_all = [], facts.of_all
    monkeypatch.setattr(facts, "of_all", lambda some: read.extend(some) or of_all(some))
    added = build.cube("Added", BEHIND, data=mesh)
    bpy.data.objects.remove(objects[3])
    updates.apply(scene, defer_measuring=True)
    assert (len(read) <= 2) == disabling
    assert level(scene, added) == -1
    objects[5].name, objects[5].location = "Renamed", AHEAD
    assert api.apply(scene).to_dict()["object_count"] == {"full": 30, "drawn": len(observe.drawn())}
    assert level(scene, objects[5]) >= 0


def test_another_add_on_may_clear_the_handlers(scene):
    obj = build.cube(location=BEHIND)
    api.apply(scene)
    bpy.app.handlers.depsgraph_update_post.clear()
    obj.location = AHEAD
    bpy.context.view_layer.update()
    assert level(scene, obj) >= 0
    bpy.app.handlers.depsgraph_update_post.clear()
    frustum_lod_addon.unregister()
    assert not any("frustum_lod" in each.__module__ for each in bpy.app.handlers.load_post)
