import os
import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest
from mathutils import Color

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.events import handlers
from frustum_lod_addon.jobs import processes
from frustum_lod_addon.points import stream, survey
from frustum_lod_addon.viewport import updates
from support import build, clouds, observe
from support.commands import frustum_lod

SURVEY = np.array([576_000.0, 5_188_000.0, 150.0])


def world(obj):
    bpy.context.view_layer.update()
    matrix = np.array(obj.matrix_world, np.float64)
    return bulk.positions(obj.data) @ matrix[:3, :3].T + matrix[:3, 3]


def values(obj, name, field="value", *shape):
    return bulk.read(obj.data.attributes[name].data, field, np.float32, *shape)


def look_down(scene, height, x=0):
    scene.camera.location, scene.camera.rotation_euler = (x, 0, height), (0, 0, 0)
    scene.camera.data.clip_end = 10_000


@pytest.fixture(scope="module")
def hill_index(tmp_path_factory):
    """Red ground to the west, and blue buildings to the east."""
    folder, points = tmp_path_factory.mktemp("hill"), clouds.hill(400_000)
    east = points[:, 0] > 0
    fields = {"red": 255 * ~east, "green": 0, "blue": 255 * east, "classification": 2 + 4 * east, "intensity": 700}
    clouds.index([clouds.write_las(folder / "hill.las", points, **fields)], folder / "hill.copc.laz")
    return folder / "hill.copc.laz"


@pytest.fixture
def hill(scene, hill_index, tmp_path):
    look_down(scene, 30)
    (tmp_path / "project").mkdir()
    return api.import_points(scene, [shutil.copy(hill_index, tmp_path / "project")])[0]


def test_later_imports_line_up_to_the_millimetre(scene, tmp_path):
    tiles = [np.round(clouds.hill(500, seed=n), 3) + SURVEY + (900.123 * n, 0, 0) for n in range(2)]
    made = [api.import_points(scene, [clouds.write_las(tmp_path / f"{n}.las", tiles[n])])[0] for n in range(2)]
    for typed in (None, "576100,5; 5188000; 0"):
        if typed:
            scene.frustum_lod.origin = typed
        origin = np.array(scene.frustum_lod.origin.split(","), float)
        for obj, tile in zip(made, tiles, strict=True):
            np.testing.assert_allclose(np.sort(world(obj) + origin, axis=0), np.sort(tile, axis=0), rtol=0, atol=1e-4)
    scene.frustum_lod.origin = "north"
    assert scene.frustum_lod.origin == "576100.5, 5188000, 0"
    assert "two or three numbers" in scene.frustum_lod.origin_problem


def test_the_origin_of_blendergis_is_kept(scene, tmp_path):
    scene["crs x"], scene["crs y"] = SURVEY[0] - 10, SURVEY[1]
    [obj] = api.import_points(scene, clouds.write_las(tmp_path / "a.las", [SURVEY]))
    np.testing.assert_allclose(world(obj), [(10, 0, 150)], atol=1e-4)


@pytest.mark.parametrize(("unit", "factor"), [("AUTO", 0.3048), ("METRES", 1)])
def test_feet_become_metres_unless_overridden(scene, data, unit, factor):
    [obj] = api.import_points(scene, [data / "pointclouds/autzen_trim.laz"], unit=unit)
    assert np.ptp(world(obj)[:, 0]) == pytest.approx(1177.46 * factor, rel=0.01)


def test_degrees_and_bad_files_leave_nothing(scene, tmp_path):
    (tmp_path / "bad.xyz").write_text("1 2 3\n4 5\n")
    clouds.write_las(tmp_path / "degrees.las", clouds.hill(50) * (1e-5, 1e-5, 9) + (11, 47, 0), 1e-7)
    for name, cause in (("degrees.las", "option crs"), ("bad.xyz", "line 2"), ("none.laz", "no such file")):
        with pytest.raises(api.InputError, match=f"{name}.*{cause}"):
            api.import_points(scene, [tmp_path / name])
    assert (len(bpy.data.meshes), len(list(tmp_path.iterdir())), scene.frustum_lod.origin) == (0, 2, "")


def test_each_file_gets_a_sensible_colouring_and_its_normals(scene, data):
    expected = {
        "lion.copc.laz": "RGB",
        "las14_pf6_feet.las": "CLASS",
        "lone_star.copc.laz": "INTENSITY",
        "car_normals.csv": "HEIGHT",
    }
    for name, colouring in expected.items():
        [obj] = api.import_points(scene, [data / "pointclouds" / name])
        assert obj.data.frustum_lod_cloud.colour_by == colouring
        assert np.ptp(values(obj, "Color", "color", 4)[:, 0]) > 0.2
    np.testing.assert_allclose(np.linalg.norm(values(obj, "normal", "vector", 3), axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("working_space", ["Linear Rec.709", "ACEScg"][: 1 + (bpy.app.version >= (5, 0))])
def test_colours_are_right_in_any_working_space(scene, tmp_path, working_space):
    if bpy.app.version >= (5, 0):
        bpy.ops.wm.set_working_color_space(working_space=working_space)
    (path := tmp_path / "wall.csv").write_text("x,y,z,red,green,blue\n0,9,0,180,120,80\n1,9,1,180,120,80\n")
    [obj] = api.import_points(scene, [path])
    shown = Color(values(obj, "Color", "color", 4)[0, :3]).from_scene_linear_to_srgb()
    assert [255 * each for each in shown] == pytest.approx([180, 120, 80], abs=1)


def test_detail_follows_the_view_the_transform_and_the_budget(scene, hill):
    assert len(hill.data.vertices) <= survey.PREVIEW_POINTS
    scene.render.resolution_x = scene.render.resolution_y = 1000
    drawn = []
    for height, scale in ((2000, 1), (60, 1), (2000, 40)):
        look_down(scene, height)
        hill.scale = [scale] * 3
        foreseen = api.evaluate(scene).to_dict()["points"]
        assert api.apply(scene).to_dict()["points"] == foreseen == {"full": 400_000, "drawn": len(hill.data.vertices)}
        drawn.append(foreseen["drawn"])
    assert drawn[0] < 30_000 and drawn[1] == drawn[2] == 400_000
    twin = hill.copy()
    twin.data = hill.data.copy()
    scene.collection.objects.link(twin)
    for budget in (150_000, 5000):
        scene.frustum_lod.point_budget = budget
        api.apply(scene)
        assert 0.8 * budget < len(hill.data.vertices) + len(twin.data.vertices) <= budget
    assert sum(map(len, stream._cache.values())) < 100_000


def test_live_loads_in_other_threads_and_shows_what_has_come(scene, hill):
    scene.frustum_lod.pixel_error, sizes = 0.01, []
    look_down(scene, 100)
    while updates.apply(scene, limit_loading=True).loading:
        sizes.append(len(hill.data.vertices))
    assert sizes == sorted(sizes) and sizes[0] < 100_000
    assert len(hill.data.vertices) == 400_000


def test_coarse_points_shrink_where_fine_ones_are_loaded(scene, hill):
    look_down(scene, 4, x=-15)
    api.apply(scene)
    distances, radii = np.linalg.norm(world(hill)[:, :2] - (-15, 0), axis=1), values(hill, "radius")
    assert radii[distances < 1].max() < 0.5 * np.median(radii[distances > 25])


def test_class_filter_and_crop(scene, hill):
    settings = hill.data.frustum_lod_cloud
    assert set(values(hill, "intensity")) == {700}
    settings.classes[1].show = False
    assert world(hill)[:, 0].max() <= 0.001
    settings.crop = build.add("Box", None, (-5, 2, 0))
    settings.crop.scale = (2, 3, 5)
    api.apply(scene)
    np.testing.assert_allclose(
        [world(hill)[:, :2].min(axis=0), world(hill)[:, :2].max(axis=0)], [(-7, -1), (-3, 5)], atol=0.1
    )


def test_each_frame_of_a_render_gets_its_own_closed_surface(scene, hill):
    scene.frame_end, scene.frustum_lod.point_budget = 2, 1000
    build.animate(scene.camera, "location", {1: (-12, 0, 6), 2: (12, 0, 6)})
    api.apply(scene)
    for picture, channel in zip(observe.renders(scene, animation=True), (0, 2), strict=True):
        assert picture[..., 3].mean() > 0.985
        assert picture[..., channel].mean() > 0.5 > 0.05 > picture[..., 2 - channel].mean()
    assert len(hill.data.vertices) == 1000
    assert scene.render.use_lock_interface


def test_a_cloud_off_screen_casts_its_shadow(scene, hill):
    build.sun((0, 0, 0))
    build.cube("Floor", (0, 0, -60)).scale = (30, 30, 1)
    look_down(scene, -40)
    assert observe.render(scene)[..., :3].mean() < 0.3
    hill.hide_render = True
    assert observe.render(scene)[..., :3].mean() > 0.7


def test_a_cloud_within_a_collection_instance_renders(scene, hill):
    group = build.collection("Scan", linked=False)
    scene.collection.objects.unlink(hill), group.objects.link(hill)
    build.instance("Placed", group, (500, 0, 0))
    look_down(scene, 6, x=490)
    assert observe.render(scene)[..., 3].mean() > 0.985


def test_a_saved_project_is_small_and_can_move(scene, hill, tmp_path):
    drawn = api.apply(scene).to_dict()["points"]["drawn"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "project/a.blend"), compress=False)
    assert len(hill.data.vertices) == drawn > 100_000
    assert (tmp_path / "project/a.blend").stat().st_size < 2_000_000
    (tmp_path / "project").rename(tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved/a.blend"))
    assert api.apply(bpy.context.scene).to_dict()["points"]["drawn"] == drawn


def test_the_preview_never_passes_for_the_cloud(scene, hill, hill_index, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    frustum_lod_addon.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert observe.render(bpy.context.scene)[..., 3].max() == 0
    frustum_lod_addon.register()
    shutil.rmtree(tmp_path / "project")
    result = frustum_lod("report", tmp_path / "a.blend")
    assert result.returncode == 2 and "hill.copc.laz: no such file" in result.stderr
    scene, hill = bpy.context.scene, bpy.data.objects["hill"]
    assert "only its preview" in str(api.apply(scene)) and len(hill.data.vertices) > 10_000
    assert observe.render(scene)[..., 3].max() == 0
    bpy.context.view_layer.objects.active = hill
    bpy.ops.frustum_lod.locate_cloud(filepath=str(hill_index))
    assert observe.render(scene)[..., 3].mean() > 0.985


def test_an_autosave_opens_as_a_preview_even_with_its_file_gone(scene, hill, tmp_path):
    api.apply(scene)
    handlers.unregister()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    handlers.register()
    shutil.rmtree(tmp_path / "project")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert 10_000 < len(bpy.data.meshes["hill"].vertices) <= survey.PREVIEW_POINTS


def test_points_in_the_scene_become_a_streamed_cloud(scene):
    original = build.add("Scan", build.mesh(clouds.hill(3000)), (3, 4, 5))
    original.rotation_euler.x = 1
    original.data.attributes.new("Col", "FLOAT_COLOR", "POINT").data.foreach_set("color", [0.2, 0.5, 1, 1] * 3000)
    expected = world(original)
    with pytest.raises(api.InputError, match="vertices alone"):
        api.stream_points([original, build.cube()])
    [obj] = api.stream_points([original])
    np.testing.assert_allclose(np.sort(world(obj), axis=0), np.sort(expected, axis=0), atol=1e-4)
    np.testing.assert_allclose(values(obj, "Color", "color", 4)[0], (0.2, 0.5, 1, 1), atol=0.01)
    assert original.hide_render and len(original.data.vertices) == 3000


def test_the_index_command(scene, tmp_path):
    tiles = [clouds.write_las(tmp_path / f"{n}.las", clouds.hill(100, seed=n)) for n in range(2)]
    assert "200 points" in frustum_lod("index", *tiles, "-o", tmp_path / "a.copc.laz").stdout
    assert len(clouds.read_copc(tmp_path / "a.copc.laz")) == 200
    (tmp_path / "a.csv").write_text("7,2000.5,1000.5,3.5,TREE\n")
    frustum_lod("index", tmp_path / "a.csv", "--columns", "-,y,x,z,-", "--unit", "feet", "-o", tmp_path / "a.copc.laz")
    [obj] = api.import_points(scene, tmp_path / "a.copc.laz")
    np.testing.assert_allclose(world(obj), np.array([(1000.5, 2000.5, 3.5)]) * 0.3048, atol=1e-4)
    result = frustum_lod("index", tmp_path / "none.e57", "-o", tmp_path / "b.copc.laz")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def test_hidden_classes_and_cropped_points_spend_no_budget(scene, hill):
    scene.render.resolution_x = scene.render.resolution_y = 2000
    scene.frustum_lod.point_budget = 120_000
    look_down(scene, 60)
    settings = hill.data.frustum_lod_cloud
    settings.crop = build.add("Box", None, (0, 3, 0))
    settings.crop.scale, settings.crop.rotation_euler.z = (30, 11, 5), 0.1
    # The crop leaves 55% of the points, and the ground is half of those.
    for is_shown in (True, False):
        settings.classes[1].show = is_shown
        assert 95_000 < api.apply(scene).to_dict()["points"]["drawn"] == len(hill.data.vertices) <= 120_000
    settings.crop = None
    while updates.apply(scene, limit_loading=True).loading:
        pass
    assert 95_000 < len(hill.data.vertices) <= 120_000 and world(hill)[:, 0].max() <= 0.001


def test_the_range_sets_the_ends_of_the_ramp(scene, hill):
    settings = hill.data.frustum_lod_cloud
    settings.colour_by, settings.height_range = "HEIGHT", (0, 0.5)
    heights, reds = world(hill)[:, 2], values(hill, "Color", "color", 4)[:, 0]
    assert len(set(reds[heights < 0])) == len(set(reds[heights > 0.501])) == 1 and len(set(reds)) > 100
    settings.colour_by, settings.intensity_range = "INTENSITY", (0, 1400)
    np.testing.assert_allclose(values(hill, "Color", "color", 4)[:, 0], ((0.55 + 0.055) / 1.055) ** 2.4, atol=0.01)


@pytest.mark.parametrize("suffix", [".las", ".LAZ", ".ply"])
@pytest.mark.slow
def test_an_export_has_the_crop_and_the_shown_classes_at_full_density(scene, tmp_path, suffix):
    points = np.round(clouds.hill(150_000), 3)
    classes, reds = 2 + 4 * (points[:, 0] > 0), np.arange(len(points)) % 256
    fields = {"classification": classes, "red": reds * 257, "green": 0, "blue": 0}
    [obj] = api.import_points(scene, clouds.write_las(tmp_path / "a.las", points + SURVEY, **fields))
    settings, target = obj.data.frustum_lod_cloud, tmp_path / f"out{suffix}"
    settings.classes[1].show = False
    settings.crop = build.add("Box", None, SURVEY - np.array(scene.frustum_lod.origin.split(","), float))
    settings.crop.scale = (8.0005, 3.0005, 9)
    wanted = (classes == 2) & (np.abs(points[:, :2]) < (8.0005, 3.0005)).all(axis=1)
    assert api.export_points(obj, target) == wanted.sum()
    back = clouds.read_copc(clouds.index([target], tmp_path / "back.copc.laz"))
    ours, theirs = np.c_[clouds.xyz(back), back.red], np.c_[points + SURVEY, reds * 257][wanted]
    np.testing.assert_allclose(clouds.in_order(ours), clouds.in_order(theirs), rtol=0, atol=1e-5)

    before, settings.classes[0].show = target.read_bytes(), False
    for cloud, path, cause in (
        (obj, target, "no points"),
        (obj, "a.obj", "must end in"),
        (settings.crop, target, "not a"),
    ):
        with pytest.raises(api.InputError, match=cause):
            api.export_points(cloud, path)
    assert target.read_bytes() == before


def test_a_folder_of_copc_tiles_streams_as_it_is_and_can_move(scene, tmp_path):
    folder, tiles = (
        tmp_path / "project/survey",
        [np.round(clouds.hill(40_000, seed=n), 3) + (40 * n, 0, 0) for n in range(3)],
    )
    for number, tile in enumerate(tiles):
        clouds.index([clouds.write_las(tmp_path / "a.las", tile)], folder / f"{number}.copc.laz")
    (folder / "README.txt").write_text("Flown in May")
    before = sorted(folder.iterdir())
    api.import_points(scene, folder)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "project/a.blend"))
    assert sorted(folder.iterdir()) == before
    (tmp_path / "project").rename(tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved/a.blend"))
    scene, obj = bpy.context.scene, bpy.data.objects["survey"]
    scene.frustum_lod.pixel_error = 0.01
    look_down(scene, 300, x=40)
    api.apply(scene)
    np.testing.assert_allclose(np.sort(world(obj), axis=0), np.sort(np.concatenate(tiles), axis=0), atol=1e-4)
    look_down(scene, 10, x=80)
    api.apply(scene)
    assert world(obj)[:, 0].min() > 59.9
    assert api.export_points(obj, tmp_path / "all.laz") == 120_000


def middle(obj):
    return world(obj).mean(axis=0)


def test_no_import_lands_out_of_sight(scene, tmp_path):
    def add(name, place, **stated):
        path = clouds.write_las(tmp_path / f"{name}.las", clouds.hill(500) + place, **stated)
        return api.import_points(scene, path)[0]

    utm = {"keys": {1024: 1, 3072: 32615}}
    bpy.data.objects.remove(add("deleted", SURVEY * 0.5))
    local, first = add("local", 0), add("first", SURVEY, **utm)
    second, beside = add("second", SURVEY + (100, 0, 0), **utm), add("beside", (3, 0, 0))
    far = add("far", SURVEY, keys={1024: 1, 3072: 32650})
    assert all(np.abs(middle(obj)).max() < 5 for obj in (local, first, beside, far))
    np.testing.assert_allclose(middle(second) - middle(first), (100, 0, 0), atol=1e-3)
    places = [middle(obj) for obj in (local, first, far)]
    scene.frustum_lod.origin = ", ".join(map(str, np.array(scene.frustum_lod.origin.split(","), float) + (7, 0, 0)))
    api.apply(scene)
    np.testing.assert_allclose(
        [middle(obj) for obj in (local, first, far)], np.subtract(places, np.outer((0, 7, 0), (1, 0, 0))), atol=1e-3
    )


def test_an_appended_cloud_takes_its_place(scene, tmp_path):
    paths = [clouds.write_las(tmp_path / f"{n}.las", clouds.hill(500) + SURVEY + (100 * n, 0, 0)) for n in range(2)]
    api.import_points(scene, paths[0])[0].location.z += 2
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), copy=True)
    scene = build.empty_scene()
    [own] = api.import_points(scene, paths[1])
    bpy.ops.wm.append(directory=str(tmp_path / "a.blend" / "Object"), filename="0")
    for _ in range(2):
        api.apply(scene)
        np.testing.assert_allclose(middle(scene.objects["0"]) - middle(own), (-100, 0, 2), atol=1e-3)


def test_blenders_process_never_loads_a_second_proj(hill_index):
    code = (
        "import sys, bpy, frustum_lod_addon; from frustum_lod_addon import api; frustum_lod_addon.register();"
        f"api.import_points(bpy.context.scene, {str(hill_index)!r}); api.apply(bpy.context.scene);"
        "frustum_lod_addon.unregister(); print({'pyproj', 'laspy'} & set(sys.modules))"
    )
    command = (
        [bpy.app.binary_path, "-b", "--python-use-system-env", "--python-expr"]
        if bpy.app.binary_path
        else [sys.executable, "-c"]
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(processes.import_paths())}
    assert (
        "set()" in subprocess.run([*command, code], env=environment, capture_output=True, text=True, check=True).stdout
    )
