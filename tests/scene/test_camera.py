"""The camera context, against Blender's own projection and against renders."""

from itertools import product

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from frustum_lod_addon import api
from support import build, observe

STEREO = list(product(["OFFAXIS", "PARALLEL", "TOE"], ["LEFT", "CENTER", "RIGHT"]))


def strew(random, count):
    data = build.primitive("cube", size=1)
    data.materials.append(build.material())
    cubes = [build.cube(f"Cube {n}", random.uniform(-35, 35, 3), data=data) for n in range(count)]
    for cube in cubes:
        cube.rotation_euler, cube.scale = random.uniform(-3, 3, 3), 0.3 + random.random(3) ** 5 * 10
    return cubes


@pytest.mark.slow
def test_over_200_cameras_nothing_in_frame_is_culled_and_nearly_all_else_is(scene):
    random = np.random.default_rng(1)
    cubes = strew(random, 100)
    samples = [Vector(point) for point in product((-0.5, 0.5), (-0.5, 0.5), (-0.5, 0, 0.5))]
    bpy.context.view_layer.update()
    points = {cube.name: [cube.matrix_world @ sample for sample in samples] for cube in cubes}
    seen = unseen = unseen_culled = 0
    for _ in range(200):
        camera = build.random_camera(scene, random)
        near, far = camera.data.clip_start, camera.data.clip_end
        for name, entry in api.apply(scene).to_dict()["objects"].items():
            projected = (world_to_camera_view(scene, camera, point) for point in points[name])
            if any(0 <= x <= 1 and 0 <= y <= 1 and near <= z <= far for x, y, z in projected):
                seen += 1
                assert entry["level"] >= 0
                assert scene.objects[name].visible_get()
            else:
                unseen += 1
                unseen_culled += entry["level"] == -1
    print(f"{seen} in frame, all kept; {unseen_culled} of {unseen} out of view culled")
    assert seen > 500
    assert unseen_culled >= 0.95 * unseen


def test_project_agrees_with_blender(scene):
    random = np.random.default_rng(2)
    for _ in range(60):
        camera = build.random_camera(scene, random)
        context = api.camera_context(scene)
        points = random.dirichlet(np.ones(8), 5) @ context.corners
        expected = np.array([world_to_camera_view(scene, camera, Vector(point)) for point in points])
        np.testing.assert_allclose(context.project(points) / (context.width, context.height, 1), expected, atol=2e-4)
        assert context.width == scene.render.resolution_x * scene.render.resolution_percentage // 100


@pytest.mark.parametrize("stereo", [None] * 6 + STEREO[::4])
def test_a_render_is_the_same_without_what_is_culled(scene, stereo, request):
    random = np.random.default_rng(list(request.node.name.encode()))
    cubes = strew(random, 500)
    build.random_camera(scene, random, stereo)
    scene.frustum_lod.margin = 0
    scene.cycles.filter_width = 0.01
    before = np.array(observe.renders(scene, samples=1))[..., 3]
    api.apply(scene)
    for cube in cubes:
        cube.hide_render = cube["lod_level"] == -1
    assert before.any()
    assert sum(cube.hide_render for cube in cubes) > 200
    np.testing.assert_array_equal(np.array(observe.renders(scene, samples=1))[..., 3], before)


@pytest.mark.parametrize("stereo", STEREO)
def test_each_eye_puts_a_dot_where_the_render_does(scene, stereo):
    build.random_camera(scene, np.random.default_rng(STEREO.index(stereo)), stereo)
    scene.render.resolution_percentage = 100
    dot = build.add("Dot", build.primitive("icosphere", subdivisions=2, radius=1))
    for side, eye in enumerate(api.camera_context(scene).eyes):
        dot.location = 0.8 * eye.corners[::2].mean(axis=0) + 0.2 * eye.corners[1::2].mean(axis=0)
        dot.scale = [3 / eye.pixel_size(1, dot.location)[0]] * 3
        cover = observe.renders(scene)[side][..., 3]
        centre = [np.average(index + 0.5, weights=cover) for index in np.indices(cover.shape)[::-1]]
        np.testing.assert_allclose(eye.project(dot.location)[0, :2], centre, atol=0.6)


def test_multi_view_keeps_what_any_of_its_cameras_sees(scene):
    scene.camera.name = "Eye_L"
    build.camera("Eye_R", turn=np.pi)
    scene.render.use_multiview, scene.render.views_format = True, "MULTIVIEW"
    cubes = [build.cube(location=place) for place in (build.AHEAD, build.BEHIND, (10, 0, 0))]
    api.apply(scene)
    assert [observe.visible(cube) for cube in cubes] == [True, True, False]


def test_markers_choose_the_camera_as_blender_does(scene):
    cameras = [build.camera(turn=turn) for turn in (1, 2, 3)]
    for frame, camera in zip((10, 20, 30), cameras, strict=True):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
        camera.location.x = frame
    cameras[1].hide_render = cameras[2].hide_viewport = True
    for frame in (1, 10, 25, 30, 99):
        scene.frame_set(frame)
        assert api.camera_context(scene).position[0] == pytest.approx(scene.camera.location.x)


def test_a_panoramic_camera_culls_nothing_and_says_so(scene):
    scene.camera.data.type = "PANO"
    scene.frustum_lod.min_pixels = 500
    cubes = [build.cube(location=place) for place in (build.BEHIND, (0, 0, 5000))]
    assert "panoramic" in str(api.apply(scene))
    assert all(observe.visible(cube) for cube in cubes)


def test_a_far_plane_a_billion_times_the_near_stays_in_place(scene):
    scene.camera.data.clip_start, scene.camera.data.clip_end = 1e-3, 1e6
    assert api.camera_context(scene).planes[5, 3] == pytest.approx(1e6, rel=1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scene: setattr(scene, "camera", None), "has no camera"),
        (lambda scene: setattr(scene.camera, "scale", (0, 1, 1)), "scale of zero"),
        (lambda scene: setattr(scene.camera.data, "clip_start", 5000), "Clip End"),
    ],
)
def test_an_unusable_camera_is_named_and_nothing_changes(scene, spoil, cause):
    build.cube(location=build.BEHIND)
    spoil(scene)
    before = observe.user_data()
    with pytest.raises(api.InputError, match=cause):
        api.apply(scene)
    assert observe.user_data() == before
