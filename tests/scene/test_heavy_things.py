"""A bake of terrain, characters and the sources of scatters."""

import math

import bpy
import numpy as np
import pytest

from frustum_lod_addon.blender import bulk, nodes
from frustum_lod_addon.levels.workers import meshoptimizer
from support import build, scatters
from support.shots import bake_and_compare, bake_and_open, triangles

needs_meshoptimizer = pytest.mark.skipif(not meshoptimizer(), reason="this Blender has no meshoptimizer")


def open_edges(mesh):
    return int((np.bincount(bulk.read(mesh.loops, "edge_index", np.int32)) == 1).sum())


@pytest.fixture
def points(scene):
    """Those of a terrain."""
    mesh = build.primitive("grid", x_segments=300, y_segments=300, size=100)
    points = bulk.positions(mesh)
    points[:, 2] = np.sin(points[:, 0] / 5) * np.sin(points[:, 1] / 7) + 0.03 * np.sin(2 * points[:, 0])
    mesh.vertices.foreach_set("co", points.ravel())
    mesh.shade_smooth()
    build.add("Terrain", mesh, (0, 0, -2))
    build.sun()
    scene.camera.data.clip_end = 1000
    return points


@pytest.mark.skipif(bool(meshoptimizer()), reason="this Blender has meshoptimizer")
def test_without_meshoptimizer_the_summary_says_what_it_would_save(scene, tmp_path, points):
    limb("Limb", 45, (1,))
    summary = bake_and_compare(scene, tmp_path)
    assert all("meshoptimizer" in summary["full_detail"][name] for name in ("Terrain", "Limb"))


@needs_meshoptimizer
def test_a_terrain_is_fine_near_the_camera_and_coarse_far_away_with_no_crack(scene, tmp_path, points):
    summary = bake_and_compare(scene, tmp_path)
    mesh = bpy.data.objects["Terrain"].data
    near = [(np.abs(each[:, :2] - (0, 4)).max(axis=1) < 2).sum() for each in (points, bulk.positions(mesh))]
    assert triangles("Terrain") < 180_000 / 2
    assert near[0] == near[1]
    assert open_edges(mesh) == 4 * 300
    assert summary["psnr"] > 45


@pytest.mark.slow
@needs_meshoptimizer
def test_the_far_side_of_a_vast_ball_is_coarse(scene, tmp_path):
    mesh = build.primitive("icosphere", subdivisions=9, radius=1)
    points = bulk.positions(mesh)
    mesh.vertices.foreach_set("co", (points * (1 + 0.01 * np.sin(60 * points).prod(axis=1, keepdims=True))).ravel())
    mesh.shade_smooth()
    build.add("Ball", mesh, (0, 4.5, 0))
    build.sun((1.2, 0, 0.7))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    depths = bulk.positions(mesh := bpy.data.objects["Ball"].data)[:, 1]
    assert (depths > 0.5).sum() < (depths < -0.5).sum() / 2
    assert not open_edges(mesh)


def character(name, y, kind="SUBSURF"):
    """A flat sheet, which a bone folds on frame 2."""
    obj = build.add(name, build.primitive("grid", x_segments=8, y_segments=8, size=1), (0, y, 0))
    obj.rotation_euler.x = math.pi / 2
    rig = build.add(f"{name} Rig", bpy.data.armatures.new("Rig"), obj.location)
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("Bone").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    obj.vertex_groups.new(name="Bone").add([each.index for each in obj.data.vertices if each.co.x > 0], 1, "REPLACE")
    if kind == "MULTIRES":
        obj.modifiers.new("Smooth", kind)
        bpy.context.view_layer.objects.active = obj
        for _ in range(3):
            bpy.ops.object.multires_subdivide(modifier="Smooth")
    obj.modifiers.new("Rig", "ARMATURE").object = rig
    if kind == "SUBSURF":
        modifier = obj.modifiers.new("Smooth", kind)
        modifier.render_levels, modifier.boundary_smooth = 3, "PRESERVE_CORNERS"
    build.animate(rig.pose.bones[0], "location", {1: (0, 0, 0), 2: (0, 1, 0.5)})
    bpy.context.scene.frame_set(1)
    bpy.context.scene.camera.data.clip_end = 1000
    return obj


def levels(*names):
    return [bpy.data.objects[name].modifiers["Smooth"].render_levels for name in names]


def test_subdivision_drops_as_far_as_every_pose_allows(scene, tmp_path):
    character("Near", 4), character("Middle", 40), character("Far", 900)
    for name in ("Middle", "Middle Rig"):
        bpy.data.objects[name].location.x = 13
    build.sun()
    scene.frame_set(2)
    summary = bake_and_compare(scene, tmp_path, range(1, 3))
    near, middle, far = levels("Near", "Middle", "Far")
    assert 3 == near > middle > far == 0
    assert summary["psnr"] > 45
    [entry] = summary["files"]
    assert entry["triangles"] == {"full": 3 * 128 * 4**3, "baked": 128 * (4**near + 4**middle + 4**far)}
    assert entry["memory"]["subdivision"]["baked"] < entry["memory"]["subdivision"]["full"] / 2
    assert [each["name"] for each in entry["largest_whole"]] == ["Near"]


def test_a_sheet_that_stays_flat_needs_no_subdivision_and_gets_no_custom_normals_back(scene, tmp_path):
    obj = character("Near", 4)
    obj.data.shade_smooth()
    obj.data.normals_split_custom_set_from_vertices([(0.8, 0, 0.6)] * len(obj.data.vertices))
    build.sun((1.2, 0, 0.3))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 55
    assert levels("Near") == [0]


def test_multires_drops_with_distance(scene, tmp_path):
    character("Near", 2, "MULTIRES"), character("Far", 900, "MULTIRES")
    for obj in (bpy.data.objects[name] for name in ("Near", "Far")):
        obj.data.vertices[40].co.z = obj.data.vertices[20].co.z = 0.5
    bake_and_open(scene, tmp_path)
    assert levels("Near")[0] > levels("Far")[0] == 0


@pytest.mark.parametrize("is_animated", [False, True])
@pytest.mark.slow
def test_shape_keys_that_stand_still_are_applied(scene, tmp_path, is_animated):
    obj = build.add("Rock", build.rock(), (0, 80, 0))
    obj.scale = (0.5, 0.5, 0.5)
    obj.shape_key_add()
    key = obj.shape_key_add()
    key.data.foreach_set("co", (bulk.positions(obj.data) * (3, 1, 1)).ravel())
    key.value = 1
    if is_animated:
        build.animate(key, "value", {1: 1, 9: 0})
    build.sun()
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert bool(bpy.data.objects["Rock"].data.shape_keys) == is_animated
    assert (triangles("Rock") < 5120) == bool(meshoptimizer() or not is_animated)


def sources(*names):
    made = [build.add(name, build.rock(5, seed)) for seed, name in enumerate(names)]
    for obj in made:
        bpy.context.scene.collection.objects.unlink(obj)
    bpy.context.scene.camera.data.clip_end = 1000
    return made


@pytest.mark.parametrize(("way", "is_lighter"), [("collection", True), ("object", True), ("geometry", False)])
@pytest.mark.slow
def test_the_source_of_a_scatter_is_sized_by_its_nearest_instance(scene, tmp_path, way, is_lighter):
    far, near = sources("Far", "Near")
    scatters.scatter([far], [(x, 200, 0) for x in range(-40, 40, 4)], way)
    scatters.scatter([near], [(0, 200, 5), (0, 5, -1)], way)
    build.sun()
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert (triangles("Far") < 600) == is_lighter
    assert triangles("Near") == 5120


def test_a_source_whose_instances_are_realised_later_stays_whole(scene, tmp_path):
    obj = scatters.scatter(sources("Far"), [(0, 200, 0)])
    tree = nodes.Builder("Realise", None)
    group = tree.finish(tree.out("GeometryNodeRealizeInstances", tree.input("Geometry", "Geometry")))
    nodes.add_modifier(obj, "Realise", group)
    obj.frustum_lod_keep = True  # or a level of its result would replace both
    assert "reads" in bake_and_open(scene, tmp_path)["full_detail"]["Far"]
    assert triangles("Far") == 5120


@pytest.mark.parametrize("kind", ["OBJECT", "COLLECTION"])
@pytest.mark.slow
def test_the_source_of_particles_gets_a_level(scene, tmp_path, kind):
    [source] = sources("Far")
    settings = build.cube("Emitter", (0, 200, 0)).modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.render_type, settings.instance_object = "HAIR", 5, kind, source
    if kind == "COLLECTION":
        settings.instance_collection = build.collection("Kit", linked=False)
        settings.instance_collection.objects.link(source)
    settings.particle_size, source.use_fake_user = 0.5, True
    build.sun()
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert triangles("Far") < 1300


def limb(name, y, frames, kind="rig"):
    """A straight tube with stripes, which bends at one place and swells at another on these frames of 1 to 9."""
    angles, heights = np.meshgrid(np.linspace(0, math.tau, 48, endpoint=False), np.linspace(-2, 2, 81))
    points = np.c_[0.3 * np.cos(angles.ravel()), 0.3 * np.sin(angles.ravel()), heights.ravel()]
    faces = [(n, n + 1 - 48 * (n % 48 == 47), n + 49 - 48 * (n % 48 == 47), n + 48) for n in range(48 * 80)]
    mesh = build.mesh(points.tolist(), faces=faces)
    mesh.shade_smooth()
    obj = build.add(name, mesh, (0, y, 0))
    for colour in ((1, 0, 0), (0, 0, 1)):
        mesh.materials.append(build.material(colour, glow=False))
    mesh.polygons.foreach_set("material_index", [n // 48 > 70 for n in range(len(faces))])
    amounts = {frame: float(frame in frames) for frame in range(1, 10)}
    if kind == "keys":
        obj.shape_key_add()
        key = obj.shape_key_add()
        key.data.foreach_set("co", (points * (1 + np.exp(-8 * points[:, 2:] ** 2) * (3, 3, 0))).ravel())
        build.animate(key, "value", amounts)
        return obj
    rig = build.add(f"{name} Rig", bpy.data.armatures.new("Rig"), obj.location)
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("Bone").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    obj.vertex_groups.new(name="Bone").add(np.flatnonzero(points[:, 2] > 0).tolist(), 1, "REPLACE")
    obj.modifiers.new("Rig", "ARMATURE").object = rig
    rig.pose.bones[0].rotation_mode = "XYZ"
    build.animate(rig.pose.bones[0], "rotation_euler", {frame: (0, 0, each) for frame, each in amounts.items()})
    return obj


@pytest.mark.parametrize("kind", ["rig", "keys"])
@pytest.mark.parametrize("bent", [(5,), (3,)])
@pytest.mark.slow
@needs_meshoptimizer
def test_a_mesh_that_deforms_gets_lighter_only_where_that_holds_in_every_pose(scene, tmp_path, kind, bent):
    limb("Limb", 45, bent, kind)
    build.sun((1.2, 0, 0.3))
    scene.frame_set(bent[0])
    summary = bake_and_compare(scene, tmp_path, range(1, 10))
    assert summary["psnr"] > 45
    assert summary["files"][0]["triangles"] == {"full": 7680, "baked": triangles("Limb")}
    assert triangles("Limb") <= 7680 / 2
    assert len(bpy.data.meshes) == 1


def test_remove_off_screen_empties_characters_too(scene, tmp_path):
    character("Subdivided", -40), limb("Limb", -40, (1,))
    scene.frustum_lod.remove_off_screen = True
    assert bake_and_open(scene, tmp_path, range(1, 3))["files"][0]["triangles"]["baked"] == 0
    assert triangles("Subdivided") == triangles("Limb") == 0
