"""What deforms gets lighter with distance in the viewport, and is right in every pose."""

from contextlib import closing

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.blender.scratch import Scratch
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.levels.blender_tools import BlenderTools
from frustum_lod_addon.levels.subdivision_error import of_cage
from frustum_lod_addon.viewport.state import state
from support import build, observe
from support.live import optimize_and_start


def surface():
    """The corners of all the triangles that the viewport draws, in the world."""
    found = []
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        mesh, matrix = each.object.data, np.array(each.matrix_world)
        if each.object.type == "MESH" and len(mesh.polygons) and (each.parent or each.object).original.visible_get():
            points = bulk.positions(mesh) @ matrix[:3, :3].T + matrix[:3, 3]
            found.append(points[bulk.read(mesh.loop_triangles, "vertices", np.int32, 3)])
    return np.concatenate(found)


def pixels_apart(scene, first, second):
    """By Blender's own search, from a sample of the vertices of each to the other."""
    largest = 0
    for points, other in ((first, second), (second, first)):
        tree = BVHTree.FromPolygons(other.reshape(-1, 3).tolist(), np.arange(other.size // 3).reshape(-1, 3).tolist())
        points = np.random.default_rng(0).permutation(points.reshape(-1, 3))[:1500]
        apart = np.array([tree.find_nearest(each)[3] for each in points.tolist()])
        largest = max(largest, api.camera_context(scene).pixel_size(apart, points).max())
    return largest


def flag(subdivisions):
    """Flat at rest, so nothing but its poses says that it needs its vertices."""
    obj = build.add("Flag", build.primitive("grid", x_segments=40, y_segments=40, size=1))
    wave = obj.modifiers.new("Wind", "WAVE")
    wave.height, wave.width, wave.narrowness, wave.speed, wave.time_offset = 0.4, 0.3, 6, 0.2, 1
    obj.modifiers.new("Finer", "SUBSURF").levels = subdivisions
    return obj


def keyed(_subdivisions):
    obj = build.add("Face", build.rock(4))
    obj.shape_key_add()
    key = obj.shape_key_add()
    for point in key.data:
        point.co *= 1 + 0.5 * (point.co.z > 0.6)
    build.animate(key, "value", {1: 0, 10: 1})
    return obj


def mirrored(subdivisions):
    obj = build.character(location=(0, 0, 0), subdivisions=subdivisions)
    obj.data.transform(Matrix.Translation((0.5, 0, 0)))
    obj.modifiers.new("Mirror", "MIRROR")
    obj.modifiers.move(2, 0)
    return obj


def limb(subdivisions):
    return build.character(location=(0, 0, 0), subdivisions=subdivisions)


@pytest.mark.parametrize(
    ("make", "subdivisions"), [(limb, 0), (limb, 2), (flag, 0), (flag, 1), (keyed, 0), (mirrored, 1)]
)
def test_it_is_right_on_every_frame_and_lighter_from_afar(scene, make, subdivisions):
    make(subdivisions)
    api.optimize(scene)
    for distance in (6, 25, 90):
        scene.camera.location.y = -distance
        for frame in (1, 4, 10):
            scene.frame_set(frame)
            with api.paused(scene):
                full = surface()
            triangles, ours = api.apply(scene).to_dict()["triangles"], surface()
            assert triangles == {"full": len(full), "drawn": len(ours)}
            assert pixels_apart(scene, ours, full) < 2
    assert len(ours) <= len(full) / (4 if make in (limb, mirrored) or subdivisions else 1)


@pytest.mark.parametrize("on_limit", [False, True])
@pytest.mark.parametrize("top", [1, 2, 3])
def test_the_error_of_a_cage_is_its_distance_from_the_level_that_is_shown(scene, top, on_limit):
    obj = build.add("Rock", build.rock(3))
    cage, modifier = surface(), obj.modifiers.new("Finer", "SUBSURF")
    modifier.levels, modifier.use_limit_surface = top, on_limit
    tree = BVHTree.FromObject(obj, bpy.context.evaluated_depsgraph_get())
    true = max(tree.find_nearest(each)[3] for each in cage.reshape(-1, 3).tolist())
    with closing(Scratch()) as scratch:
        assert of_cage(obj.data, modifier, top, scratch, BlenderTools(scratch))[1] == pytest.approx(true, rel=0.15)


@pytest.mark.parametrize("are_used", [False, True])
def test_custom_normals_show_only_where_its_subdivision_uses_them(scene, are_used):
    obj = build.character(location=(0, 0, 0), bend=0)
    obj.data.normals_split_custom_set_from_vertices([(0, 0, 1)] * len(obj.data.vertices))
    obj.modifiers["Finer"].use_custom_normals = are_used
    api.optimize(scene)
    levels = set()
    for scene.camera.location.y in -np.geomspace(0.5, 90, 16):
        levels.add(api.apply(scene).to_dict()["objects"]["Arm"]["drawn_level"])
        [upward] = [
            np.median(bulk.read(each.object.data.corner_normals, "vector", np.float32, 3)[:, 2])
            for each in bpy.context.evaluated_depsgraph_get().object_instances
            if each.object.type == "MESH" and len(each.object.data.polygons)
            if (each.parent or each.object).original.visible_get()
        ]
        assert upward == pytest.approx(int(are_used), abs=0.3)
    assert 1 in levels
    assert max(levels) > 1


def test_live_follows_a_pose_in_motion_and_leaves_nothing(scene, tmp_path):
    build.character(location=(0, 30, 0))
    scene.frame_set(10)
    bent, before = surface(), (observe.user_data(), observe.blocks())
    scene.frame_set(1)
    optimize_and_start()
    scheduler.update(), scheduler.update()
    scene.frame_set(10)
    scheduler.update()
    assert len(surface()) < len(bent) / 8
    assert pixels_apart(scene, surface(), bent) < 2
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    api.restore(scene)
    assert (observe.user_data(), observe.blocks()) == before
    bpy.ops.wm.revert_mainfile()
    assert (observe.user_data(), observe.blocks()) == before


def test_a_stand_in_follows_a_change_of_the_modifiers(scene):
    obj = build.character(location=(0, 20, 0))
    scene.frame_set(10)
    api.optimize(scene)
    api.apply(scene)
    obj.modifiers["Rig"].use_vertex_groups = False
    api.apply(scene)
    ours = surface()
    api.restore(scene)
    assert len(ours) < len(surface())
    assert pixels_apart(scene, ours, surface()) < 2


def test_off_screen_it_is_not_subdivided_and_a_level_that_the_user_sets_stays(scene):
    obj = build.character(location=build.BEHIND, subdivisions=2)
    api.optimize(scene)
    api.apply(scene)
    assert len(obj.evaluated_get(bpy.context.view_layer.depsgraph).data.vertices) == len(obj.data.vertices)
    obj.modifiers["Finer"].levels = 1
    api.apply(scene)
    api.restore(scene)
    assert (obj.modifiers["Finer"].levels, set(obj.keys())) == (1, {"lod_level"})


@pytest.mark.parametrize("how", ["modifier", "vertex parent", "key"])
def test_what_depends_on_its_subdivision_keeps_that(scene, how):
    obj, other = build.character(location=(0, 80, 0)), build.cube()
    if how == "modifier":
        other.modifiers.new("Cling", "SHRINKWRAP").target = obj
    elif how == "vertex parent":
        other.parent, other.parent_type = obj, "VERTEX"
    else:
        obj.modifiers["Finer"].keyframe_insert("levels")
    api.optimize(scene)
    assert "full_detail" in api.apply(scene).to_dict()["objects"]["Arm"]
    assert obj.modifiers["Finer"].levels == 1


@pytest.mark.parametrize("change", ["add", "remove"])
def test_its_subdivision_may_stop_being_the_last_modifier_while_live_runs(scene, change):
    obj = build.character(location=(0, -70, 0), subdivisions=2)
    build.crates_behind()
    optimize_and_start()
    scheduler.update(), scheduler.update()
    # It comes into view, and in a scene this large its modifiers are read again only at rest.
    obj.parent.location.y = 70
    obj.modifiers.new("Thick", "SOLIDIFY") if change == "add" else obj.modifiers.remove(obj.modifiers["Finer"])
    for _ in range(3):
        bpy.context.view_layer.update(), scheduler.update()
    assert (state.is_live, state.problem) == (True, "")
    api.restore(scene)
    assert [each.levels for each in obj.modifiers if each.type == "SUBSURF"] == [2] * (change == "add")


def test_a_modifier_that_a_script_adds_and_applies_reads_all_of_its_subdivision(scene):
    def cut():
        bpy.context.view_layer.objects.active = cube = build.cube(location=(0, 70, 0))
        cube.modifiers.new("Cut", "BOOLEAN").object = obj
        bpy.ops.object.modifier_apply(modifier="Cut")
        return len(cube.data.vertices)

    obj = build.character(location=(0, 70, 0), subdivisions=1)
    api.optimize(scene), api.apply(scene)
    assert obj.modifiers["Finer"].levels == 0
    ours = cut()
    api.restore(scene)
    assert ours == cut()


def test_scratch_data_may_be_purged_first(scene):
    before = observe.blocks()
    with closing(Scratch()) as scratch:
        bpy.data.meshes.remove(scratch.holder(scratch.own(build.primitive("cube"))).data)
        scratch.own(build.primitive("cube"))
    assert observe.blocks() == before


@pytest.mark.parametrize("then", ["nothing", "reload"])
def test_an_overridden_character_gets_levels(scene, tmp_path, then):
    obj = build.character(location=(0, 60, 0))
    group = build.collection("Cast")
    group.objects.link(obj), group.objects.link(obj.parent)
    bpy.data.libraries.write(str(tmp_path / "cast.blend"), {group})
    scene = build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "cast.blend"), link=True) as (_, wanted):
        wanted.collections = ["Cast"]
    wanted.collections[0].override_hierarchy_create(scene, scene.view_layers[0], do_fully_editable=True)
    scene.frame_set(10)
    full, before = surface(), observe.blocks()
    api.optimize(scene)
    api.apply(scene)
    assert len(surface()) < len(full) / 8
    assert pixels_apart(scene, surface(), full) < 2
    if then == "reload":
        bpy.data.libraries[0].reload()
    api.restore(scene)
    assert observe.blocks() == before
    assert scene.objects["Arm"].modifiers["Finer"].levels == 1
    scene.objects["Arm"].override_library.operations_update()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), compress=False)
    assert b"frustum_lod_lowered" not in (tmp_path / "shot.blend").read_bytes()


def test_levels_have_no_triangle_with_a_vertex_twice(scene):
    """Welding makes those of slivers, and Blender crashes on them."""
    rock = build.rock(4)
    rock.shade_flat()
    for vertex in list(rock.vertices)[::7]:
        vertex.co = rock.vertices[
            next(sum(e.vertices) - vertex.index for e in rock.edges if vertex.index in e.vertices)
        ].co
    api.generate_levels([build.add("Rock", rock)])
    levels = [bulk.corner_vertices(mesh).reshape(-1, 3) for mesh in bpy.data.meshes if mesh != rock]
    assert levels
    assert all((each != np.roll(each, 1, axis=1)).all() for each in levels)
