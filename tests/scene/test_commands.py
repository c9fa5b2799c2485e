import json
import signal
import subprocess

import bpy
import numpy as np
import pytest

from frustum_lod_addon.core import palette
from support import build, observe
from support.commands import ROOT, command_line, frustum_lod


def save(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def test_report_prints_json_alone_for_the_asked_frame(scene, tmp_path):
    build.animate(build.cube('Odd "name" é'), "location", {1: build.AHEAD, 9: build.BEHIND})
    path = save(tmp_path / "a scene.blend")
    before = path.read_bytes()
    result = frustum_lod("report", path, "--frame", 9, "--json")
    assert result.returncode == 0
    assert json.loads(result.stdout)["objects"]['Odd "name" é']["state"] == "outside"
    assert "Objects: 1 of 1" in frustum_lod("report", path).stdout
    assert path.read_bytes() == before


@pytest.mark.posix
def test_a_reader_that_leaves_early_is_no_failure(scene, tmp_path):
    command = command_line("report", save(tmp_path / "a.blend"))
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert "BrokenPipe" not in process.stderr.read()
    # The executable ends by the signal, as other programs do.
    assert process.returncode == (-signal.SIGPIPE if bpy.app.binary_path else 0)


@pytest.mark.parametrize("case", ["no such file", "not a .blend file", "has no camera"])
@pytest.mark.slow
def test_bad_input_gives_one_line_and_status_2(scene, tmp_path, case):
    path = tmp_path / "a.blend"
    if case == "not a .blend file":
        path.write_text("v 0 0 0\n" * 20)
    elif case == "has no camera":
        bpy.data.objects.remove(scene.camera)
        save(path)
    result = frustum_lod("report", path, "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert case in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_the_demo_leaves_a_whole_scene_and_a_picture_of_the_levels(scene, tmp_path):
    result = frustum_lod("demo", "-o", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "culled" in result.stdout
    picture = observe.pixels(tmp_path / "demo.png")[..., :3].reshape(-1, 3)
    for colour in palette.LEVELS[:3]:
        assert (np.abs(picture - colour).max(axis=1) < 0.15).sum() > 100
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "demo.blend"))
    assert {obj.get("lod_level") for obj in bpy.data.objects} >= {-1, 0, 1, 2}
    assert not any(obj.hide_viewport for obj in bpy.data.objects)


@pytest.mark.parametrize("mode", ["EDIT", "SCULPT"])
def test_a_file_bakes_in_any_mode_and_with_any_names(scene, tmp_path, mode):
    """Cycles escapes neither of these signs in its list of names."""
    rock = bpy.context.view_layer.objects.active = build.add('Pipe 2" \\ old', build.rock(5), (0, 90, 0))
    observe.set_up_cycles(scene, samples=1)
    scene.frame_end, name = 1, rock.name
    bpy.ops.object.mode_set(mode=mode)
    if mode == "SCULPT":
        bpy.ops.sculpt.dynamic_topology_toggle()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    result = frustum_lod("bake", tmp_path / "shot.blend", "-o", tmp_path / "baked.blend")
    assert (result.returncode, "Warning" in result.stdout) == (0, False), result.stdout + result.stderr
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    assert 0 < len(bpy.data.objects[name].data.polygons) < 2000
