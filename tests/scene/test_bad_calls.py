"""A wrong call is refused with its cause, and a crash is not taken for one."""

import inspect
import os
import signal

import bpy
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.render import pipelines
from support import build, observe

FUNCTIONS = [name for name in api.__all__ if inspect.isfunction(getattr(api, name))]


def good_arguments(function, tmp_path):
    good = {
        "scene": bpy.context.scene,
        "objects": [build.cube()],
        "path": tmp_path / "a.blend",
        "cloud": build.cube(),
        "paths": [tmp_path / "a.las"],
    }
    return {name: good[name] for name in inspect.signature(function).parameters if name in good}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_wrong_type_in_any_place_is_refused(scene, tmp_path, name):
    function, deleted = getattr(api, name), build.cube()
    bpy.data.objects.remove(deleted)
    good = good_arguments(function, tmp_path)
    before = observe.user_data(), observe.blocks()
    for parameter in inspect.signature(function).parameters:
        for wrong in (
            scene.camera,
            [None],
            [scene.camera.data],
            [deleted],
            b"bytes",
            1j,
            *([None] if parameter in good else []),
        ):
            with pytest.raises(api.InputError):
                function(**good | {parameter: wrong})
    assert (observe.user_data(), observe.blocks()) == before


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_scene_of_a_later_format_is_refused(scene, tmp_path, name):
    function = getattr(api, name)
    scene.frustum_lod.format_version = 999
    with pytest.raises(api.InputError, match="newer"):
        function(**good_arguments(function, tmp_path))


def test_a_worker_that_dies_is_a_crash_with_a_log(scene, tmp_path):
    bake = Series(pipelines.bake(scene, pipelines.Request(tmp_path / "baked.blend")))
    os.kill(bake._job._process.pid, signal.SIGTERM)
    with pytest.raises(api.WorkerCrash, match="crashed") as crash:
        bake.result()
    assert not isinstance(crash.value, api.InputError)
    crash.value.log.unlink()
    assert not list(tmp_path.iterdir())


def test_all_the_objects_of_a_culled_scene_may_be_given(scene):
    build.add("Rock", build.rock(), (0, 90, 0))
    api.optimize(scene), api.apply(scene)
    assert len(scene.objects) > 2
    api.uncull_instances(list(scene.objects))
    api.restore(scene)
    assert sorted(scene.objects.keys()) == ["Camera", "Rock"]
