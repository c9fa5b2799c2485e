"""Errors, kills and unusual layouts, in the installed extension."""

import os
import subprocess
import sys
import time
import zipfile
from contextlib import closing

import pytest

from support.window import ROOT, Window, start_ring

# A function that each kind of callback calls.
CALLBACKS = {
    "handler": "viewport.inventory.reader.key_of",
    "timer": "viewport.decision.decide",
    "draw": "ui.overlay.readout",
}


@pytest.mark.parametrize("kind", CALLBACKS)
def test_an_error_stops_live_restores_and_is_told_once(open_window, kind):
    window = open_window.renewed()
    start_ring(window)
    module, _, name = CALLBACKS[kind].rpartition(".")
    logged = len(window.log.read_text())
    window.run(f"""
        module = sys.modules["frustum_lod_addon.{module}"]
        working, module.{name} = module.{name}, lambda *_: 1 / 0
    """)
    try:
        for _ in range(4):
            window.run("scene.camera.data.lens += 1; area.tag_redraw()")
        window.until("not state.is_live and observe.user_data() == before")
        assert "division by zero" in window.run("state.problem")
        assert window.log.read_text()[logged:].count("Traceback") == 1
    finally:
        window.run(f"module.{name} = working; live.stop()")


def test_quad_view_and_a_second_window_keep_what_any_of_them_shows(window):
    start_ring(window)
    window.run("scene.frustum_lod.source = 'VIEWPORT'")
    window.settle()
    alone = window.run("kept()")
    assert "Cube 12" not in alone
    window.run("bpy.ops.screen.region_quadview(); space.region_quadviews[0].view_distance = 60")
    window.until("'Cube 12' in kept()")
    window.run("bpy.ops.screen.region_quadview()")
    window.until("'Cube 12' not in kept()")
    window.run("bpy.ops.wm.window_new()")
    window.until("len(bpy.context.window_manager.windows) == 2")
    window.run("""
        other = bpy.context.window_manager.windows[1].screen.areas[0].spaces.active.region_3d
        other.view_perspective, other.view_location, other.view_distance = "PERSP", cubes[12].location, 3
    """)
    window.until("'Cube 12' in kept() and 'Cube 0' in kept()")
    window.close_second()
    window.run("area.tag_redraw()")
    window.until("'Cube 12' not in kept()")


def test_a_window_closes_while_live_looks_ahead(window):
    start_ring(window)
    window.run("scene.frustum_lod.source = 'VIEWPORT'; bpy.ops.wm.window_new()")
    window.until("len(bpy.context.window_manager.windows) == 2")
    window.settle()
    # The click that closes it is input, so Live has its turn before Blender draws again.
    window.close_second(then="scheduler.look_ahead.stop(); scheduler.notice_input(False)")
    window.run("view.view_perspective, view.view_location, view.view_distance = 'PERSP', cubes[12].location, 3")
    window.until("'Cube 12' in kept()")


@pytest.mark.parametrize("platform", ["linux-x64", "windows-x64", "macos-arm64", "macos-x64"])
def test_each_zip_validates_and_has_its_wheels(blender, tmp_path, platform):
    script = ROOT / "scripts" / "build_extension.py"
    subprocess.run([sys.executable, script, "--output", tmp_path, "--platform", platform], check=True)
    [archive] = tmp_path.iterdir()
    # Unlike the process's own environment, this has nothing that the bpy wheel set for its version.
    subprocess.run([blender, "--command", "extension", "validate", archive], env=os.environ, check=True)
    with zipfile.ZipFile(archive) as opened:
        wheels = [name.removeprefix("wheels/") for name in opened.namelist() if name.endswith(".whl")]
    tag = {"linux-x64": "linux", "windows-x64": "win_amd64"}.get(platform, "macosx")
    assert all(tag in wheel or wheel.endswith("none-any.whl") for wheel in wheels)
    wanted = {"certifi", "laspy", "lazrs", "pyproj", "python_neo_lzf"}
    wanted |= set() if platform == "macos-x64" else {"pye57", "pyquaternion"}
    for minor in {"linux-x64": (11, 12, 13, 14), "macos-x64": (11,)}.get(platform, (11, 13)):
        assert {wheel.partition("-")[0] for wheel in wheels if f"cp3{minor}" in wheel or "none-any" in wheel} == wanted


def test_after_a_kill_during_live_the_autosave_opens_restored(open_window, blender, installed, tmp_path):
    open_window.close()
    with closing(Window(blender, tmp_path, installed | {"TMPDIR": str(tmp_path)})) as window:
        start_ring(window.renewed())
        before = window.run("before")
        window.run("bpy.ops.ed.undo_push(message='Edit'); bpy.context.preferences.filepaths.auto_save_time = 1")
        deadline = time.monotonic() + 150
        while not (saves := list(tmp_path.glob("*autosave*.blend"))):
            assert time.monotonic() < deadline
            time.sleep(1)
        assert window.run("state.is_live and not cubes[6].visible_get()")
    with closing(Window(blender, tmp_path, installed)) as window:
        window.run(
            f"bpy.app.timers.register(lambda: bpy.ops.wm.recover_auto_save(filepath={str(saves[0])!r}) and None)"
        )
        window.until("'Cube 6' in scene.objects")
        assert window.run("observe.user_data()") == before
