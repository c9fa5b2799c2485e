import json
import math

import bpy
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import nodes
from frustum_lod_addon.viewport import updates
from frustum_lod_addon.viewport.inventory.versions import Input
from frustum_lod_addon.viewport.state import state
from support import build, observe
from support.build import AHEAD, BEHIND


def entry(scene, obj):
    return api.apply(scene).to_dict()["objects"][obj.name]


def drawn(scene, obj):
    level = entry(scene, obj)["level"]
    assert obj["lod_level"] == level
    detail = api.evaluate(scene).detail
    is_apart = (detail.is_stood_in_for & detail.has_pieces).any()
    assert (observe.visible(obj) or (is_apart and bool(observe.drawn()))) == (level != -1)
    return level != -1


def test_the_report_has_states_levels_sizes_and_counts(scene):
    build.cube("Ahead"), build.cube("Behind", BEHIND), build.cube("Edge", (4, 10, 0))
    build.add("Cloud", build.mesh([(0, 0, 0), (1, 1, 1), (0, 1, 0)]), BEHIND)
    build.sun()
    before = observe.user_data()
    report = json.loads(json.dumps(api.evaluate(scene).to_dict(), allow_nan=False))
    assert observe.user_data() == before
    assert not any("lod_level" in obj for obj in scene.objects)
    states = {name: found["state"] for name, found in report["objects"].items()}
    assert states == {"Ahead": "inside", "Behind": "outside", "Edge": "intersect", "Cloud": "outside"}
    assert report["objects"]["Ahead"]["pixels"] == pytest.approx(math.sqrt(3) * (320 * 50 / 36) / 9.5)
    assert (report["triangles"], report["points"]) == ({"full": 36, "drawn": 24}, {"full": 3, "drawn": 0})


def test_an_empty_scene_reports_nothing(scene):
    assert api.apply(scene).to_dict()["objects"] == {}


def test_lights_cameras_and_rigs_are_never_culled(scene):
    lamps = build.collection("Lamps", linked=False)
    build.add("Bulb", bpy.data.lights.new("Bulb", "POINT"), collection=lamps)
    others = [
        build.add("Light", bpy.data.lights.new("Light", "POINT"), BEHIND),
        build.add("Second", bpy.data.cameras.new("Second"), BEHIND),
        build.add("Rig", bpy.data.armatures.new("Rig"), BEHIND),
        build.add("Empty", None, BEHIND),
        build.instance("Street lamp", lamps, BEHIND),
    ]
    api.apply(scene)
    assert all(observe.visible(obj) for obj in others)


def _array():
    obj = build.cube(location=(0, 0, 0))
    modifier = obj.modifiers.new("Array", "ARRAY")
    modifier.relative_offset_displace = (0, 30, 0)
    return obj


def _collection_instance():
    inner, outer = build.collection("Inner", linked=False), build.collection("Outer", linked=False)
    build.cube("Part", (0, 15, 0), inner)
    nested = build.add("Nested", None, (0, 15, 0), outer)
    nested.instance_type, nested.instance_collection = "COLLECTION", inner
    return build.instance("Instance", outer, (0, 0, 0))


def _node_scatter(points=False):
    tree = nodes.Builder("Scatter", "test")
    tree.input("Geometry", "Geometry")
    dots = tree.out("GeometryNodePoints", 1, (0, 30, 0))
    cube = tree.out("GeometryNodeMeshCube")
    obj = build.cube(location=(0, 0, 0))
    result = dots if points else tree.out("GeometryNodeInstanceOnPoints", dots, named={"Instance": cube})
    obj.modifiers.new("Scatter", "NODES").node_group = tree.finish(result)
    return obj


def _offset_cube():
    part = build.cube("Part", (0, 0, 0))
    for vertex in part.data.vertices:
        vertex.co.y += 30
    return part


def _particles():
    obj = build.cube(location=(0, 0, 0))
    settings = obj.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_start, settings.frame_end, settings.particle_size = 5, 0, 0, 1
    settings.physics_type, settings.render_type = "NO", "OBJECT"
    settings.instance_object = build.add("Ball", build.primitive("icosphere", subdivisions=1, radius=30))
    return obj


def _vertex_instances():
    obj = build.add("Vertices", build.mesh([(0, 0, 0)]))
    obj.instance_type, _offset_cube().parent = "VERTS", obj
    return obj


def _text():
    obj = build.add("Text", bpy.data.curves.new("Text", "FONT"))
    obj.data.offset_y = 30
    return obj


@pytest.mark.parametrize(
    "make",
    [
        _array,
        _collection_instance,
        _node_scatter,
        lambda: _node_scatter(True),
        _particles,
        _vertex_instances,
        _text,
    ],
)
def test_what_an_object_generates_counts(scene, make):
    """Each of these draws something 30 units ahead of itself."""
    obj = make()
    for y, expected in ((-20, True), (-60, False), (-20, True), (-60, False)):
        obj.location.y = y
        assert drawn(scene, obj) == expected


def test_a_point_cloud_object_is_culled(scene):
    cloud = build.add("Cloud", build.mesh([(0, 0, 0), (1, 1, 1)]), BEHIND)
    tree = nodes.Builder("Points", "test")
    cloud.modifiers.new("Points", "NODES").node_group = tree.finish(
        tree.out("GeometryNodeMeshToPoints", tree.input("Geometry", "Geometry"))
    )
    assert api.apply(scene).to_dict()["points"] == {"full": 2, "drawn": 0}
    api.restore(scene)
    cloud.select_set(True)
    bpy.context.view_layer.objects.active = cloud
    cloud.modifiers.clear()
    if bpy.app.version >= (4, 5):
        bpy.ops.object.convert(target="POINTCLOUD")
        assert cloud.type == "POINTCLOUD"
    cloud.select_set(False)
    assert not drawn(scene, cloud)
    cloud.location = AHEAD
    assert api.apply(scene).to_dict()["points"] == {"full": 2, "drawn": 2}


def test_hair_has_unknown_bounds_and_is_kept(scene):
    obj = build.cube(location=BEHIND)
    obj.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings.type = "HAIR"
    assert entry(scene, obj)["kept"] == "bounds unknown"


def test_culling_a_source_leaves_its_instances(scene):
    group = build.collection("Kit")
    source = build.cube("Source", BEHIND, group)
    assert not drawn(scene, source)
    build.instance("Copy", group, (0, 20, 0))
    assert not drawn(scene, source)
    assert [i.object.name for i in bpy.context.view_layer.depsgraph.object_instances if i.is_instance] == ["Source"]


def test_a_culled_instance_follows_its_source(scene):
    group = build.collection("Kit", linked=False)
    source = build.cube("Source", (0, 0, 0), group)
    copy = build.instance("Copy", group, BEHIND)
    assert not drawn(scene, copy)
    source.location.y = 20
    assert drawn(scene, copy)


def _by_animation(scene, obj):
    build.animate(obj, "location", {10: AHEAD, 1: BEHIND})
    assert not drawn(scene, obj)
    scene.frame_set(10)


def _by_animated_parent(scene, obj):
    build.animate(obj.parent.parent, "location", {10: (0, 20, 0), 1: (0, 0, 0)})
    assert not drawn(scene, obj)
    scene.frame_set(10)


def _by_constraint(scene, obj):
    obj.constraints.new("COPY_LOCATION").target = build.add("Target", None, AHEAD)


def _by_editing_its_mesh(scene, obj):
    obj.data.vertices[0].co.y = 20
    obj.data.update()


def _by_a_new_modifier(scene, obj):
    obj.modifiers.new("Array", "ARRAY").relative_offset_displace = (0, 20, 0)


def _together_with_the_camera(scene, obj):
    scene.camera.location.x = 0.1
    obj.location = AHEAD


WAYS_BACK = {
    "moved": lambda scene, obj: setattr(obj, "location", AHEAD),
    "delta": lambda scene, obj: setattr(obj, "delta_location", (0, 20, 0)),
    "scaled": lambda scene, obj: setattr(obj, "scale", (1, 40, 1)),
    "parent": lambda scene, obj: setattr(obj.parent, "location", (0, 20, 50)),
    "grandparent": lambda scene, obj: setattr(obj.parent.parent, "rotation_euler", (0, 0, math.pi)),
    "new mesh": lambda scene, obj: setattr(obj, "data", build.primitive("cube", size=30)),
    "camera": lambda scene, obj: setattr(scene.camera, "location", (0, -20, 0)),
    "animation": _by_animation,
    "animated parent": _by_animated_parent,
    "constraint": _by_constraint,
    "mesh edit": _by_editing_its_mesh,
    "modifier": _by_a_new_modifier,
    "with the camera": _together_with_the_camera,
}


@pytest.mark.parametrize("way", WAYS_BACK)
def test_a_culled_object_comes_back(scene, way, disabling):
    obj = build.cube(location=BEHIND)
    obj.parent = build.cube("Parent", (0, 0, 50))
    obj.matrix_parent_inverse.translation = (0, 0, -50)
    obj.parent.parent = build.add("Grandparent")
    assert not drawn(scene, obj)
    assert obj.hide_viewport == disabling
    WAYS_BACK[way](scene, obj)
    found = api.evaluate(scene).to_dict()["objects"][obj.name]
    # One that was disabled is enabled as soon as it changes, so that Blender evaluates it.
    assert disabling or not observe.visible(obj)
    assert drawn(scene, obj)
    api.restore(scene)
    assert found == pytest.approx(api.evaluate(scene).to_dict()["objects"][obj.name])


def test_deferred_measuring_leaves_the_rest_pending(scene, disabling):
    obj = build.cube(location=BEHIND)
    api.apply(scene)
    _together_with_the_camera(scene, obj)
    updates.apply(scene, defer_measuring=True)
    versions = state.inventory.versions
    assert state.inventory.measures.is_due.any() or versions.has_changed("dormant places", Input.SOME_OBJECT)
    updates.apply(scene)
    assert not (state.inventory.measures.is_due.any() or versions.has_changed("dormant places", Input.SOME_OBJECT))
    assert observe.visible(obj)


def test_an_object_that_the_user_disabled_is_placed_rightly_after_loading(scene, tmp_path):
    build.cube().hide_viewport = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    report = api.evaluate(bpy.context.scene).to_dict()
    assert report["objects"]["Cube"]["state"] == "inside"
    assert report["triangles"]["full"] == 0


def test_selected_edited_and_always_kept_objects_stay(scene):
    selected, kept, edited = (build.cube(name, BEHIND) for name in ("Selected", "Kept", "Edited"))
    twin = build.cube("Twin", BEHIND, data=edited.data)
    selected.select_set(True)
    assert not drawn(scene, kept)
    kept.frustum_lod_keep = True
    edited.hide_viewport = False
    bpy.context.view_layer.objects.active = edited
    bpy.ops.object.mode_set(mode="EDIT")
    assert all(drawn(scene, obj) for obj in (selected, kept, edited, twin))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.select_all(action="DESELECT")
    assert [drawn(scene, obj) for obj in (selected, kept, edited, twin)] == [False, True, False, False]


@pytest.mark.parametrize(
    ("option", "value", "location", "before"),
    [
        ("margin", 0.5, (6, 10, 0), False),
        ("max_distance", 20, (0, 30, 0), True),
        ("min_pixels", 10, (0, 90, 0), True),
        ("sides_only", True, (0, 2000, 0), False),
    ],
)
def test_options(scene, option, value, location, before):
    obj, near, behind = build.cube(location=location), build.cube(), build.cube(location=BEHIND)
    assert drawn(scene, obj) == before
    setattr(scene.frustum_lod, option, value)
    assert [drawn(scene, cube) for cube in (obj, near, behind)] == [not before, True, False]


def test_levels_follow_the_thresholds_with_hysteresis(scene):
    obj = build.cube()
    pixels = entry(scene, obj)["pixels"]
    seen = []
    for factor in (0.99, 1.05, 1.2, 1.05, 0.99):
        scene.frustum_lod.level_thresholds = (1000, pixels * factor, 0, 0)
        seen.append(entry(scene, obj)["level"])
    assert seen == [1, 1, 2, 2, 1]


def test_scope_takes_in_child_collections_and_gives_back_the_rest(scene):
    outer, inner = build.collection("Outer"), build.collection("Inner", linked=False)
    outer.children.link(inner)
    within, beyond = build.cube("Within", BEHIND, inner), build.cube("Beyond", BEHIND)
    api.apply(scene)
    scene.frustum_lod.scope = "COLLECTIONS"
    scene.frustum_lod.collections.add().collection = outer
    assert list(api.apply(scene).to_dict()["objects"]) == ["Within"]
    assert (observe.visible(within), observe.visible(beyond), "lod_level" in beyond) == (False, True, False)


def test_a_property_of_the_users_with_the_tags_name_is_left_alone(scene):
    obj = build.cube()
    obj["lod_level"] = "hero"
    api.apply(scene), api.remove_tags(scene)
    assert obj["lod_level"] == "hero"


def test_the_scans_have_their_true_triangle_counts(scene, data):
    truth = json.loads((data / "truth.json").read_text())
    for name in build.SCANS:
        build.add(name, build.scan(data / "meshes" / name), AHEAD)
    expected = sum(truth[f"meshes/{name}"]["triangles"] for name in build.SCANS)
    assert api.evaluate(scene).to_dict()["triangles"] == {"full": expected, "drawn": expected}
