"""The whole time of 24 frames, bake included, beside Blender's own render of them with and without Persistent Data."""

import sys
import tempfile
from pathlib import Path

import bpy

from .f12 import PERCENT
from .shots import shots
from .timing import alone, command, empty_cache, figure, target

_PLAIN = (
    "import bpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); render = bpy.context.scene.render; "
    "render.use_persistent_data, render.filepath = sys.argv[2] == 'True', sys.argv[3]; "
    "bpy.ops.render.render(animation=True)"
)


def prepare(path, copy):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.cycles.samples, scene.render.resolution_percentage = 1, 24, 8, PERCENT
    scene.render.use_persistent_data = False
    bpy.ops.wm.save_as_mainfile(filepath=str(copy))


def run():
    for path in shots():
        with tempfile.TemporaryDirectory() as folder, empty_cache():
            alone(prepare, path, copy := Path(folder, path.name))
            ours = command(sys.executable, "-m", "frustum_lod_addon", "render", copy, "-o", f"{folder}/ours")[0]
            figure(f"{path.stem}: seconds, with the bake", ours)
            for is_persistent in (True, False):
                plain = command(sys.executable, "-c", _PLAIN, copy, str(is_persistent), f"{folder}/plain/")[0]
                figure(f"{path.stem}: seconds, {'with' if is_persistent else 'without'} Persistent Data", plain)
            target(f"{path.stem}: ours over the default's", ours / plain, at_most=1)
