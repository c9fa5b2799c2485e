"""Point clouds from the installed zip, with its bundled wheels."""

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
    assert window.run("live.state.running")
