"""The whole time of 24 frames, bake included, beside Blender's own render of them with and without Persistent Data."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np

from .f12 import PERCENT
from .shots import shots
from .timing import alone, command, empty_cache, figure, target

_FRAMES = 24
# To save an hour, Blender's own renders may take only every so many frames. Those then stand for the rest.
_STEP = int(os.environ.get("FRUSTUM_LOD_BASELINE_STEP", 1))


def prepare(path, copy):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.cycles.samples, scene.render.resolution_percentage = (
        1,
        _FRAMES,
        8,
        PERCENT,
    )
    scene.render.use_persistent_data = False
    bpy.ops.wm.save_as_mainfile(filepath=str(copy))


def plain_seconds(path, is_persistent, output):
    times = [time.monotonic()]
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    scene.render.use_persistent_data, scene.render.filepath, scene.frame_step = is_persistent, output, _STEP
    bpy.app.handlers.render_write.append(lambda *_: times.append(time.monotonic()))
    bpy.ops.render.render(animation=True)
    first, *rest = np.diff(times).tolist()
    return first + (_FRAMES - 1) * statistics.mean(rest)


def run():
    for path in shots():
        with tempfile.TemporaryDirectory() as folder, empty_cache():
            alone(prepare, path, copy := Path(folder, path.name))
            ours = command(sys.executable, "-m", "frustum_lod_addon", "render", copy, "-o", f"{folder}/ours")[0]
            figure(f"{path.stem}: seconds, with the bake", ours)
            for is_persistent in (True, False):
                plain = alone(plain_seconds, copy, is_persistent, f"{folder}/plain/")
                figure(f"{path.stem}: seconds, {'with' if is_persistent else 'without'} Persistent Data", plain)
            target(f"{path.stem}: ours over the default's", ours / plain, at_most=1)
