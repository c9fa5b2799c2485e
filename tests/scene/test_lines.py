import math

import bpy
import bmesh
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from frustum_lod_addon import api
from support import build, observe

ENDS = [(0, 10, 0), (1, 10, 0)]
# Half the frame's width at a depth of 10.
EDGE = 3.6


def line(ends=ENDS, edges=((0, 1),), kind="RAY", width=None):
    obj = build.add("Line", build.mesh(ends, edges))
    obj.data.materials.append(build.material())
    api.mark_lines([obj], kind, width=width)
    return obj


def curve(kind, ends=ENDS):
    obj = build.add("Curve", bpy.data.curves.new("Curve", "CURVE"))
    obj.data.dimensions = "3D"
    spline = obj.data.splines.new(kind)
    points = spline.bezier_points if kind == "BEZIER" else spline.points
    points.add(1)
    for point, end in zip(points, ends, strict=True):
        point.co[:3] = end
    return obj, points


def xs(obj):
    return pytest.approx([vertex[0] for vertex in observe.vertices(obj)], abs=1e-4)


def edit(obj):
    bpy.context.view_layer.objects.active = obj
    obj.select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")


@pytest.mark.parametrize(("kind", "expected"), [("SEGMENT", [0, 1]), ("RAY", [0, EDGE]), ("LINE", [-EDGE, EDGE])])
def test_each_kind_is_clipped_repeatably_and_reversibly(scene, kind, expected):
    obj = line(kind=kind)
    for lens in (200, 20, 50, 50):
        scene.camera.data.lens = lens
        api.apply(scene)
    assert xs(obj) == expected
    api.restore(scene)
    assert observe.vertices(obj) == ENDS


def test_a_moved_line_is_clipped_anew_and_a_miss_gets_its_originals(scene):
    obj = line()
    api.apply(scene)
    obj.location, obj.rotation_euler, obj.scale = (1, 5, 0.5), (0, 0.3, 0), (2, 1, 3)
    api.apply(scene)
    assert world_to_camera_view(scene, scene.camera, obj.matrix_world @ obj.data.vertices[1].co).x == pytest.approx(1)
    obj.location.y = -50
    assert api.apply(scene).to_dict()["objects"]["Line"]["state"] == "outside"
    assert observe.vertices(obj) == ENDS
    assert observe.visible(obj)


def test_rays_that_share_an_origin_each_get_their_own_part(scene):
    ends = [(-10, 10, 0), (-9, 10, 0), (-9, 11, 0), (-11, 10, 0)]
    obj = line(ends, [(0, 1), (0, 2), (0, 3)])
    before = observe.user_data(), [edge.vertices[:] for edge in obj.data.edges]
    api.apply(scene)
    first, second, third = ([obj.data.vertices[index].co.x for index in edge.vertices] for edge in obj.data.edges)
    assert first == pytest.approx([-EDGE, EDGE])
    assert second == pytest.approx([-0.36 * 20 / 1.36, 0.36 * 20 / 0.64], rel=1e-5)
    assert third == [-10, -11]
    api.restore(scene)
    assert (observe.user_data(), [edge.vertices[:] for edge in obj.data.edges]) == before


@pytest.mark.parametrize("kind", ["POLY", "BEZIER"])
def test_curves(scene, kind):
    obj, points = curve(kind)
    api.mark_lines([obj], "LINE")
    api.apply(scene)
    assert [point.co.x for point in points] == pytest.approx([-EDGE, EDGE])
    drawn = np.array([vertex.co for vertex in obj.evaluated_get(bpy.context.view_layer.depsgraph).to_mesh().vertices])
    np.testing.assert_allclose(drawn[:, 1], 10, atol=1e-4)
    edit(obj)
    spline = obj.data.splines[0]
    assert [point.co[:3] for point in (*spline.points, *spline.bezier_points)] == ENDS


def test_edit_mode_shows_and_edits_the_originals(scene):
    obj = line([*ENDS, (0, 10, 1)], [(0, 1), (0, 2)])
    api.apply(scene)
    edit(obj)
    api.apply(scene)
    vertices = list(bmesh.from_edit_mesh(obj.data).verts)
    assert [vertex.co[:] for vertex in vertices] == [*ENDS, (0, 10, 1)]
    vertices[1].co.x = -1
    bpy.ops.object.mode_set(mode="OBJECT")
    api.apply(scene)
    assert obj.data.vertices[1].co.x == pytest.approx(-EDGE)
    api.restore(scene)
    assert observe.vertices(obj) == [(0, 10, 0), (-1, 10, 0), (0, 10, 1)]


def test_a_script_that_moves_a_clipped_end_sets_the_original(scene):
    obj = line(kind="LINE")
    api.apply(scene)
    obj.data.vertices[1].co = (0, 10, 1)
    api.apply(scene), api.restore(scene)
    assert observe.vertices(obj) == [(0, 10, 0), (0, 10, 1)]


def test_applying_the_transform_of_a_clipped_line_carries_the_originals(scene):
    obj = line(kind="LINE")
    api.apply(scene)
    obj.location.x = 2
    obj.select_set(True)
    bpy.ops.object.transform_apply()
    api.restore(scene)
    assert xs(obj) == [2, 3]


def test_linked_duplicates_get_what_any_of_them_needs(scene):
    obj = line()
    twin = obj.copy()
    twin.location.x = -1
    scene.collection.objects.link(twin)
    api.apply(scene)
    assert xs(obj) == [0, EDGE + 1]


def test_marking_leaves_the_other_users_of_a_mesh_alone(scene):
    other = build.add("Other", build.mesh(ENDS, [(0, 1)]))
    obj = build.add("Line", other.data)
    api.mark_lines([obj])
    api.apply(scene)
    assert (xs(obj), observe.vertices(other)) == ([0, EDGE], ENDS)


def test_unmarking_leaves_no_trace(scene):
    obj, points = curve("POLY")
    obj.data.bevel_depth = 0.25
    before = observe.user_data()
    api.mark_lines([obj], width=3)
    api.apply(scene)
    assert scene.render.use_lock_interface
    api.unmark_lines([obj])
    assert observe.user_data() == before
    assert (obj.data.bevel_depth, points[1].co.x, scene.render.use_lock_interface) == (0.25, 1, False)


def test_what_is_no_line_is_refused_before_anything_is_marked(scene):
    good = build.add("Good", build.mesh(ENDS, [(0, 1)]))
    for bad, cause in ((build.cube(), "no loose edges"), (scene.camera, "not a mesh or a curve")):
        with pytest.raises(api.InputError, match=cause):
            api.mark_lines([good, bad])
    assert good.frustum_lod_line == "NONE"


def measured_widths(cover, start, end):
    """The width of a shallow line in each column of pixels between its ends."""
    columns = np.arange(int(min(start[0], end[0])) + 6, int(max(start[0], end[0])) - 6)
    assert len(columns) > 60
    return cover[:, columns].sum(axis=0) * abs(end[0] - start[0]) / math.dist(start[:2], end[:2])


@pytest.mark.parametrize("width", [1, 4, 9])
@pytest.mark.parametrize("kind", ["mesh", "curve", "orthographic", "scaled"])
def test_a_ray_from_the_near_plane_to_the_far_renders_at_its_width(scene, width, kind):
    ends = [(-0.03, 0.11, -0.008), (0.2, 1.11, 0.08)]
    if kind == "orthographic":
        scene.camera.data.type = "ORTHO"
        ends = [(-2.5, 0.11, -0.5), (-2.495, 1.11, -0.499)]
    if kind == "curve":
        obj, _ = curve("BEZIER", ends)
        obj.data.bevel_depth = 0.5
        api.mark_lines([obj], width=width)
    else:
        obj = line(ends, width=width)
    if kind == "scaled":
        obj.scale = (1.1, 1, 0.4)
    cover = observe.render(scene, samples=32)[..., 3]
    a, b = (obj.matrix_world @ Vector(end) for end in ends)
    far = a + (b - a) * (scene.camera.data.clip_end - a.y) / (b.y - a.y)
    start, end = (np.multiply(world_to_camera_view(scene, scene.camera, p)[:2], (320, 180)) for p in (a, far))
    widths = measured_widths(cover, start, end)
    print(f"asked {width}, rendered {widths.min():.2f} to {widths.max():.2f}")
    assert np.abs(widths - width).max() < 0.5


def test_a_ribbon_has_four_vertices_and_shows_as_a_dot_end_on(scene):
    obj = line([(0, 1, 0), (0, 2, 0)], width=6)
    api.apply(scene)
    assert len(obj.evaluated_get(bpy.context.view_layer.depsgraph).data.vertices) == 4
    assert observe.render(scene, samples=32)[..., 3].sum() == pytest.approx(36, abs=2)


@pytest.mark.parametrize("applied", [False, True])
def test_every_rendered_frame_uses_the_scene_camera(scene, applied):
    obj = line(kind="LINE", width=4)
    build.animate(scene.camera, "location", {3: (80, -40, 0), 1: (0, 0, 0)})
    scene.frame_end = 3
    if applied:
        api.apply(scene)
    before = observe.vertices(obj)
    for picture in observe.renders(scene, animation=True, samples=16):
        np.testing.assert_allclose(picture[:, 2:-2, 3].sum(axis=0), 4, atol=0.5)
    assert observe.vertices(obj) == before
