"""The bake of any files, as it is by default: its memory, its picture and its cost, on each file's first frame."""

import os
import resource
import tempfile
from functools import cache
from pathlib import Path

import bpy

from . import render
from .timing import empty_cache, figure, target


def cpu_seconds(work):
    """The result of work that other processes do, and the CPU time that they take."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return work(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@cache
def floor_megabytes(height, width):
    """What Cycles needs for the default cube, in a picture of this size. No bake can save that."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y = width, height
    with tempfile.TemporaryDirectory() as folder:
        return render.picture(render.saved(Path(folder, "cube.blend")))[1]["megabytes"]


def measure(path, folder):
    with empty_cache():
        baked, baking = cpu_seconds(lambda: render.baked(path, folder / path.name, range(1, 2)))
    source, rendering = cpu_seconds(lambda: render.picture(path, seeds=2))
    light = render.picture(baked, baked=True, seeds=2)
    floor = floor_megabytes(*source[0][0].shape[:2])
    ours, theirs, figures = light[1]["megabytes"] - floor, source[1]["megabytes"] - floor, render.compare(source, light)
    figure(f"{path.stem}: share of the memory", ours / theirs, f"({ours:,.0f} of {theirs:,.0f} MB)")
    target(f"{path.stem}: PSNR, dB", figures["psnr"], at_least=45)
    target(f"{path.stem}: worst tile, dB", figures["worst_tile"], at_least=35)
    target(f"{path.stem}: CPU time of the bake over that of a render", baking / (rendering / 2), at_most=1)


def shots():
    if not (paths := os.environ.get("FRUSTUM_LOD_SHOTS")):
        print("Not measured: set FRUSTUM_LOD_SHOTS to a list of .blend files, separated as in PATH")
    return [Path(path) for path in paths.split(os.pathsep)] if paths else []


def run():
    for path in shots():
        with tempfile.TemporaryDirectory() as folder:
            measure(path, Path(folder))
