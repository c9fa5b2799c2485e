"""Kills, full disks and read-only folders leave nothing that passes for a whole file."""

import os
import signal
import subprocess
import time

import bpy
import pytest

from frustum_lod_addon import api
from support import build, clouds
from support.commands import ROOT, command_line, frustum_lod

if os.name == "posix":
    import resource


@pytest.fixture(params=["index", "bake"])
def job(request, scene, tmp_path):
    """A command's arguments. It writes to the folder `out`."""
    (tmp_path / "out").mkdir()
    if request.param == "index":
        source = clouds.write_las(tmp_path / "hill.las", clouds.hill(1_500_000))
        return ["index", source, "-o", tmp_path / "out" / "hill.copc.laz"]
    for seed in range(6):
        build.add("Rock", build.rock(6, seed), (0, 3 + 10 * seed, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"), compress=False)
    return ["bake", tmp_path / "source.blend", "--frames", 1, "-o", tmp_path / "out" / "baked.blend"]


def shown(folder):
    return [path.name for path in folder.iterdir() if not path.name.startswith(".")]


@pytest.mark.posix
@pytest.mark.slow
def test_a_kill_leaves_no_result_and_the_next_run_works(job):
    target, source = job[-1], job[1].read_bytes()
    with subprocess.Popen(command_line(*job), cwd=ROOT, start_new_session=True) as process:
        while not any(target.parent.iterdir()):
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(0.1)
        os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    assert shown(target.parent) == []
    assert frustum_lod(*job).returncode == 0
    assert shown(target.parent) == [target.name]
    assert job[1].read_bytes() == source


def fill_the_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))


@pytest.mark.posix
@pytest.mark.slow
def test_a_full_disk_keeps_the_earlier_result(job):
    target = job[-1]
    target.write_bytes(b"earlier")
    result = frustum_lod(*job, preexec_fn=fill_the_disk)
    assert result.returncode == 2, result.stderr
    assert f"{target.name}: cannot be written" in result.stderr
    assert [path.name for path in target.parent.iterdir()] == [target.name]
    assert target.read_bytes() == b"earlier"


@pytest.mark.slow
@pytest.mark.windows
def test_a_read_only_folder_is_refused_unless_that_is_only_a_mark(job):
    """Windows marks Documents so, and writes there all the same."""
    job[-1].parent.chmod(0o555)
    result = frustum_lod(*job)
    expected = (0, [job[-1]], False) if os.name == "nt" else (2, [], True)
    assert (result.returncode, list(job[-1].parent.iterdir()), "read-only" in result.stderr) == expected


@pytest.mark.posix
def test_a_save_to_a_full_disk_leaves_the_scene_applied_and_the_old_file(scene, tmp_path):
    obj, path = build.cube(location=build.BEHIND), tmp_path / "scene.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    api.apply(scene)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(RuntimeError):
            bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (obj.visible_get(), path.read_bytes()) == (False, before)
    api.restore(scene)
    assert obj.visible_get()


@pytest.mark.parametrize(("name", "flags"), [("shot.json", ("--chunk", 1)), ("shot.job.yaml", ("--job",))])
@pytest.mark.slow
@pytest.mark.windows
def test_a_bake_replaces_its_own_list_or_template_and_never_the_users(scene, tmp_path, name, flags):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))
    command = "bake", tmp_path / "source.blend", "--frames", 1, "-o", tmp_path / "shot.blend", *flags
    assert [frustum_lod(*command).returncode for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text('{"client": "notes"}')
    result = frustum_lod(*command)
    assert (result.returncode, (tmp_path / name).read_text()) == (2, '{"client": "notes"}')
    assert "did not write" in result.stderr
