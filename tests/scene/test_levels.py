"""Chains of levels: what they keep, and whether their errors are true."""

import bpy
import bmesh
import numpy as np
import pytest
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.jobs.progress import run_to_end
from frustum_lod_addon.levels import chains, generator
from support import build, observe


def chain_of(obj):
    assert api.generate_levels([obj]) == {}
    [chain] = chains.Catalogue().chains
    return chain


def entry(scene, obj):
    return api.evaluate(scene).to_dict()["objects"][obj.name]


def render_at_level(scene, obj, chain, level):
    full = obj.data
    obj.data = [full, *chain.meshes][level]
    picture = observe.render(scene, samples=16)
    obj.data = full
    return picture


def grown(mask, reach):
    steps = range(-int(reach), int(reach) + 1)
    return np.any([np.roll(mask, (x, y), (0, 1)) for x in steps for y in steps if np.hypot(x, y) <= reach], axis=0)


def open_edges(mesh):
    shape = bmesh.new()
    shape.from_mesh(mesh)
    return [[vertex.co.copy() for vertex in edge.verts] for edge in shape.edges if edge.is_boundary]


@pytest.mark.parametrize("name", build.SCANS)
@pytest.mark.slow
def test_the_chosen_level_keeps_the_silhouette(scene, data, name):
    obj = build.add("Scan", build.scan(data / "meshes" / name))
    obj.rotation_euler = (0.3, 0.2, 0.9)
    scene.render.resolution_x = scene.render.resolution_y = 400
    chain, levels = chain_of(obj), []
    for distance in (1.8, 4, 9, 20, 45):
        obj.location.y = distance
        levels.append(entry(scene, obj)["level"])
        full, coarse = (render_at_level(scene, obj, chain, level)[..., 3] for level in (0, levels[-1]))
        assert (full > 0.5).any()
        for one, other in ((full, coarse), (coarse, full)):
            assert grown(other > 0.25, scene.frustum_lod.pixel_error + 1)[one > 0.5].all()
    assert levels == sorted(levels)
    assert levels[-1] > 0


def test_each_level_is_a_quarter_and_its_error_holds_both_ways(scene):
    obj = build.add("Rock", build.rock())
    obj.data.vertices.add(1)
    obj.data.vertices[-1].co = (50, 0, 0)
    chain = chain_of(obj)
    counts = [bulk.triangle_count(mesh) for mesh in (obj.data, *chain.meshes)]
    assert np.allclose(np.divide(counts[1:], counts[:-1]), 0.25, atol=0.02)
    assert 24 <= counts[-1] <= 96

    def farthest(mesh, other):
        tree = BVHTree.FromPolygons([v.co for v in other.vertices], [face.vertices for face in other.polygons])
        points = [mesh.vertices[loop.vertex_index].co for loop in mesh.loops] + [f.center for f in mesh.polygons]
        return max(tree.find_nearest(point)[3] for point in points)

    for mesh, error in zip(chain.meshes, chain.errors, strict=True):
        true = max(farthest(mesh, obj.data), farthest(obj.data, mesh))
        assert 0.95 * true <= error <= 3 * true


def test_leaves_do_not_thin_out_unnoticed(scene):
    obj = build.add("Tree", build.leaves())
    chain = chain_of(obj)
    scene.camera.data.clip_end = 1000
    for distance in (5, 15, 40, 100):
        obj.location.y = distance
        full, coarse = (render_at_level(scene, obj, chain, n)[..., 3].sum() for n in (0, entry(scene, obj)["level"]))
        # No more is lost than a rim of one pixel holds.
        assert abs(full - coarse) <= 2 * np.sqrt(np.pi * full)


def test_a_scan_that_is_split_along_its_seams_does_not_crack(scene):
    shape, mesh = bmesh.new(), build.rock()
    shape.from_mesh(mesh)
    bmesh.ops.split_edges(
        shape, edges=[e for e in shape.edges if len({f.calc_center_median().x > 0 for f in e.link_faces}) > 1]
    )
    shape.to_mesh(mesh)
    assert open_edges(mesh)
    for level in chain_of(build.add("Rock", mesh)).meshes:
        assert not open_edges(level)


def test_uvs_materials_colours_sharp_edges_and_borders_survive(scene):
    mesh = build.primitive("grid", x_segments=60, y_segments=60, size=1)
    flat = bulk.positions(mesh)
    mesh.uv_layers.new().data.foreach_set("uv", flat[bulk.corner_vertices(mesh), :2].ravel())
    mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT").data.foreach_set("color", np.repeat(flat[:, 1] + 1, 4))
    for vertex in mesh.vertices:
        vertex.co.z = abs(vertex.co.x) + 0.05 * np.sin(3 * vertex.co.y)
    for face in mesh.polygons:
        face.material_index, face.use_smooth = face.center.x > 0, True
    mesh.materials.append(build.material()), mesh.materials.append(build.material())
    mesh.set_sharp_from_angle(angle=0.5)
    chain = chain_of(build.add("Roof", mesh))
    for level, error in zip(chain.meshes, chain.errors, strict=True):
        positions = bulk.positions(level)
        uvs = bulk.read(level.uv_layers[0].data, "uv", np.float32, 2)
        assert np.abs(uvs - positions[bulk.corner_vertices(level), :2]).max() < 0.08
        paint = bulk.read(level.color_attributes["Paint"].data, "color", np.float32, 4)[:, 0]
        assert np.abs(paint - 1 - positions[:, 1]).max() < 0.08
        assert all(face.material_index == (face.center.x > 0) for face in level.polygons if abs(face.center.x) > error)
        assert sum(edge.use_edge_sharp for edge in level.edges) > 0
        assert all(max(abs(end.x), abs(end.y)) >= 1 - error for edge in open_edges(level) for end in edge)


def test_linked_duplicates_share_a_chain_and_modifiers_count(scene):
    mesh = build.rock(4)
    plain = [build.add("Rock", mesh, (x, 90, 0)) for x in range(3)]
    doubled = build.add("Doubled", mesh, (9, 90, 0))
    doubled.modifiers.new("Array", "ARRAY")
    api.generate_levels([*plain, doubled])
    assert sorted(bulk.triangle_count(chain.meshes[0]) for chain in chains.Catalogue().chains) == [320, 640]
    api.apply(scene)
    assert {observe.drawn_at(obj).triangles for obj in plain} == {80}
    assert observe.drawn_at(doubled).triangles in (40, 160)
    doubled.modifiers[0].count = 3
    api.apply(scene)
    assert observe.drawn_at(doubled).triangles == 3 * 1280


def test_the_users_levels_are_adopted_and_measured(scene):
    obj = build.add("Rock", build.rock(), (0, 80, 0))
    theirs = [build.add(f"Rock_LOD{n}", build.rock(5 - n), (0, -50, 0)) for n in (1, 2)]
    theirs[1].data.vertices[0].co *= 1.5
    before = observe.blocks()
    assert set(api.generate_levels(scene.objects)) == {"Rock_LOD1", "Rock_LOD2"}
    [chain] = chains.Catalogue().chains
    assert chain.meshes == [each.data for each in theirs]
    assert chain.errors[0] < 0.1 < 0.3 < chain.errors[1]
    assert entry(scene, obj)["level"] == 1
    api.remove_levels([obj])
    assert observe.blocks() == before


@pytest.mark.parametrize("applied", [False, True])
def test_an_edited_mesh_loses_its_levels(scene, applied):
    obj = build.add("Rock", build.rock(), (0, 90, 0))
    chain_of(obj)
    (api.apply if applied else api.evaluate)(scene)
    obj.data.vertices[0].co += Vector((0, 0, 3))
    api.apply(scene)
    assert observe.drawn_at(obj).triangles == 5120
    assert "changed" in entry(scene, obj)["full_detail"]
    assert chain_of(obj).meshes[0].vertices
    api.apply(scene)
    assert observe.drawn_at(obj).triangles < 5120
    assert len(bpy.data.meshes) == 1 + 3 + 1  # its own, one chain, and the instancer's


def test_removing_and_cancelling_leave_no_trace(scene, tmp_path, monkeypatch):
    # A chain from the cache may be complete after one step, and a cancel keeps those.
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path))
    objects = [build.add("Rock", build.rock(seed=n), (n, 90, 0)) for n in range(2)]
    before = observe.blocks(), observe.user_data()
    shares = []
    steps = generator.generate(objects, bpy.context.evaluated_depsgraph_get(), {})
    next(steps)
    steps.close()
    assert (observe.blocks(), observe.user_data()) == before
    run_to_end(generator.generate(objects, bpy.context.evaluated_depsgraph_get(), {}, lambda n, _: shares.append(n)))
    assert shares == [0.5, 1]
    api.apply(scene)
    api.remove_levels(objects)
    assert {observe.drawn_at(obj).triangles for obj in objects} == {5120}
    api.restore(scene)
    assert (observe.blocks(), observe.user_data()) == before


@pytest.mark.parametrize(
    ("deform", "reason"),
    [
        (lambda obj: [obj.shape_key_add() for _ in range(2)][1].keyframe_insert("value"), "shape keys"),
        (lambda obj: obj.modifiers.new("Rig", "ARMATURE"), "deforms"),
        (lambda obj: obj.modifiers.new("Twist", "SIMPLE_DEFORM").keyframe_insert("angle"), "animated"),
    ],
)
def test_what_deforms_stays_at_full_detail_with_a_reason(scene, deform, reason):
    obj, other = (build.add("Rock", build.rock(4, seed=n), (n, 90, 0)) for n in range(2))
    deform(obj)
    assert reason in api.generate_levels([obj, other])[obj.name]
    assert reason in str(api.apply(scene))
    assert observe.drawn_at(obj).triangles == 1280


def test_levels_are_saved_with_the_file(scene, tmp_path):
    chain_of(build.add("Rock", build.rock(), (0, 90, 0)))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.revert_mainfile()
    assert api.apply(bpy.context.scene).to_dict()["triangles"] == {"full": 5120, "drawn": 80}


def test_a_copy_that_was_moved_in_bulk_is_measured_as_itself(scene, tmp_path, monkeypatch):
    # A level that was measured after a finer one has had fewer probes, so both must start from nothing.
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path))
    base = build.rock()
    base.update()
    for factor, mesh in enumerate([base.copy(), base.copy()], 1):
        mesh.attributes["position"].data.foreach_set("vector", (bulk.positions(mesh) * factor).ravel())
        mesh.update()
        api.generate_levels([build.add("Copy", mesh)])
    small, large = sorted(chain.errors[0] for chain in chains.Catalogue().chains)
    assert large == pytest.approx(2 * small, rel=0.2)
