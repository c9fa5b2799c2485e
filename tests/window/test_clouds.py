"""Point clouds from the installed zip, with its bundled wheels."""

import shutil

import laspy
import numpy as np
import pytest

from support import clouds, observe


def drop(window, path):
    window.run(f"bpy.ops.frustum_lod.import_points('INVOKE_DEFAULT', filepath={str(path)!r})")


@pytest.mark.parametrize("name", ["two_scans.e57", "table_mug.pcd", "las10_pf1.las"])
def test_the_bundled_wheels_read_each_format(window, data, name):
    window.run(f"api.import_points(scene, [{str(data / 'pointclouds' / name)!r}]) and None")
    assert window.run(f"len(scene.objects[{name[:-4]!r}].data.vertices)") > 0


def test_a_dropped_scan_is_framed_in_colour_and_streams(window, tmp_path):
    drop(window, clouds.write_las(tmp_path / "hill.las", clouds.hill(40_000) + 5e5, red=255, green=0, blue=0))
    assert window.run("[op.bl_idname for op in bpy.context.window.modal_operators]") == ["FRUSTUM_LOD_OT_import_points"]
    window.until("'hill' in scene.objects and len(scene.objects['hill'].data.vertices) == 40_000", timeout=180)

    def red_share():
        picture = observe.pixels(window.screenshot(tmp_path / "shot.png"))
        return (picture[..., 0] > picture[..., 1] + 0.3).mean()

    # Shaders compile in the background.
    assert any(red_share() > 0.008 for _ in range(40))


def test_in_flight_the_overlay_draws_the_picture_that_the_mesh_gives_at_rest(window, tmp_path):
    path = clouds.write_las(tmp_path / "hill.las", clouds.hill(60_000), red=255, green=0, blue=0)
    window.run(f"""
        [cloud], space.overlay.show_overlays = api.import_points(scene, [{str(path)!r}]), False
        scene.camera.location, scene.camera.rotation_euler = (0, 0, 70), (0, 0, 0)
        updates.apply(scene, defer_measuring=True, limit_loading=True) and None
    """)
    window.until("not updates.apply(scene, defer_measuring=True, limit_loading=True).loading")
    assert window.run("len(cloud.data.vertices), len(state.features.clouds.flying)") == [0, 1]

    def red():
        shots = (observe.pixels(window.screenshot(tmp_path / "shot.png")) for _ in range(40))
        return next(mask for mask in (each[..., 0] > each[..., 1] + 0.2 for each in shots) if mask.mean() > 0.02)

    flying = red()
    assert window.run("updates.apply(scene, limit_loading=True); len(cloud.data.vertices)") == 60_000
    assert (red() != flying).sum() < 0.02 * flying.sum()


def test_escape_cancels_indexing(window, tmp_path):
    drop(window, clouds.write_las(tmp_path / "big.las", clouds.hill(6_000_000)))
    window.input("key", "Escape")
    window.until("not bpy.context.window.modal_operators")
    assert window.run("len(scene.objects)") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["big.las"]


def test_an_animation_started_from_the_window_renders_to_its_end(window, tmp_path):
    path = clouds.write_las(tmp_path / "hill.las", clouds.hill(150_000))
    window.run(f"""
        api.import_points(scene, [{str(path)!r}])
        scene.camera.rotation_euler = (0, 0, 0)
        build.animate(scene.camera, "location", {{1: (-15, 0, 5), 100: (15, 0, 5)}})
        observe.set_up_cycles(scene, samples=1)
        scene.frustum_lod.point_budget = 5000
        scene.render.resolution_percentage, scene.frame_end = 15, 100
        scene.render.filepath = {str(tmp_path / "frame")!r}
        bpy.context.preferences.view.render_display_type = "NONE"
        bpy.ops.frustum_lod.live()
        bpy.ops.render.render("INVOKE_DEFAULT", animation=True) and None
    """)
    window.until(
        "not bpy.app.is_job_running('RENDER') and len(scene.objects['hill'].data.vertices) == 5000", timeout=400
    )
    frames = sorted(tmp_path.glob("frame*.png"))
    assert len(frames) == 100
    assert min(observe.pixels(frame)[..., 3].mean() for frame in frames) > 0.97
    assert window.run("state.is_live")


def test_an_unclear_file_asks_for_its_columns(window, tmp_path):
    (tmp_path / "marks.csv").write_text("901,4100000.5,500000.5,100.5,TOP\n7,4100020.5,500030.5,105.5,TREE\n")
    drop(window, tmp_path / "marks.csv")
    assert window.run("len(scene.objects)") == 1
    window.input("key", "Return")
    window.until("'marks' in scene.objects")
    size = np.ptp(window.run("observe.vertices(scene.objects['marks'])"), axis=0)
    np.testing.assert_allclose(size, (30, 20, 5), atol=1e-3)


def test_eye_dome_lighting_shows_the_edge_of_a_roof_of_the_grounds_colour(window, tmp_path):
    ground = np.mgrid[-10:10:0.1, -10:10:0.1, 0:1].reshape(3, -1).T
    ground[(np.abs(ground) < 4).all(axis=1), 2] = 3
    drop(window, clouds.write_las(tmp_path / "house.las", ground, red=0, green=255, blue=0))
    window.until("'house' in scene.objects")
    window.run("view.view_rotation = (1, 0, 0, 0)")
    dark = []
    for strength in (0, 1):
        window.run(f"scene.frustum_lod.eye_dome = {strength}")
        window.settle()
        red, green, blue, _ = observe.pixels(window.screenshot(tmp_path / "shot.png"))[300:600, 350:700].T
        dark.append(((red + blue < 0.02) & (green < 0.8)).sum())
    assert dark[1] > dark[0] + 300


@pytest.fixture
def beach(window, data, tmp_path):
    """All its points in survey coordinates, and the scene's origin. It is seen at a slant."""
    window.run("scene.frustum_lod.point_budget = 60_000")
    drop(window, shutil.copy(data / "pointclouds/brighton_beach.laz", tmp_path))
    window.until("'brighton_beach' in scene.objects", timeout=180)
    window.run("view.view_rotation = (0.92, 0.39, 0, 0); view.view_distance = 40")
    window.settle()
    origin = np.array(window.run("scene.frustum_lod.origin").split(","), float)
    return laspy.read(tmp_path / "brighton_beach.laz").xyz, origin


def nearest(points, place):
    return points[np.linalg.norm(points - place, axis=1).argmin()]


def test_the_cursor_lands_on_a_point_and_gives_its_survey_coordinates(window, beach):
    points, origin = beach
    for step in (("mousemove", 520, 380), ("keydown", "shift"), ("click", 3), ("keyup", "shift")):
        window.input(*step)
    told, cursor = np.array(window.run("state.picked").split(","), float), window.run("scene.cursor.location")
    np.testing.assert_allclose(told, nearest(points, told), rtol=0, atol=1e-6)
    np.testing.assert_allclose(cursor + origin, told, rtol=0, atol=1e-4)


def test_the_measure_tool_is_exact(window, beach):
    points, origin = beach
    window.run("bpy.ops.wm.tool_set_by_id(name='builtin.measure'); area.tag_redraw()")
    window.until("state.snapping_for is not None")
    window.input("mousemove", 420, 380)
    window.input("keydown", "ctrl")
    window.input("mousedown", 1)
    for x in (440, 520, 600, 602):
        window.input("mousemove", x, 420)
    window.input("mouseup", 1)
    window.input("keyup", "ctrl")
    ruler = "scene.grease_pencil if hasattr(scene, 'grease_pencil') else scene.annotation"
    ends = window.run(f"[point.co for point in ({ruler}).layers['RulerData3D'].frames[0].strokes[0].points]") + origin
    window.run("bpy.ops.wm.tool_set_by_id(name='builtin.select_box')")
    true = np.array([nearest(points, end) for end in ends])
    assert np.abs(ends - true).max() < 1e-4 and np.linalg.norm(true[1] - true[0]) > 3


def test_export_points_runs_from_the_window(window, beach, tmp_path):
    window.run(f"bpy.ops.frustum_lod.export_points('INVOKE_DEFAULT', filepath={str(tmp_path / 'out.laz')!r})")
    window.until("not bpy.context.window.modal_operators")
    assert len(laspy.read(tmp_path / "out.laz").points) == len(beach[0])
