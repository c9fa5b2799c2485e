"""The bake of any files, as it is by default: its memory and picture on each file's first frame, and its cost."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import bpy

from . import own_shots, render
from .timing import empty_cache, figure, target


def cpu_seconds(work):
    """The result of work that other processes do, and the CPU time that they take."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return work(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@cache
def least_cost(height, width):
    """What Cycles needs for the default cube, in a picture of this size. No bake can save that."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y = width, height
    with tempfile.TemporaryDirectory() as folder:
        return render.picture(render.saved(Path(folder, "cube.blend")))[1]


def load_seconds(path):
    """The CPU time of opening the file and handing it to Cycles: a first render's, less that of a second."""
    code = (
        "import bpy, sys, time; times = [time.process_time()]; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); "
        "scene = bpy.context.scene; scene.frame_set(1); scene.render.use_persistent_data = True; "
        "scene.cycles.samples = 1; times += [bpy.ops.render.render() and time.process_time() for _ in range(2)]; "
        "print('Loaded in', 2 * times[1] - times[0] - times[2])"
    )
    return float(subprocess.check_output([sys.executable, "-c", code, path]).split(b"Loaded in")[1].split()[0])


def baking(path, folder, frames):
    """The bake's path, its CPU time, and its peak memory in MB."""
    (baked, peak), time = cpu_seconds(lambda: render.baked_with_peak(path, folder / path.name, frames))
    return baked, time, peak


def measure(path, folder):
    with empty_cache():
        baked, first, peak = baking(path, folder, range(1, 2))
        again = baking(path, folder, range(1, 2))[1]
    source, rendering = render.picture(path, seeds=2), cpu_seconds(lambda: render.picture(path))[1]
    light = render.picture(baked, baked=True, seeds=2)
    least = least_cost(*source[0][0].shape[:2])
    floor, idle = least["megabytes"], least["peak"] - least["megabytes"]
    ours, theirs, figures = light[1]["megabytes"] - floor, source[1]["megabytes"] - floor, render.compare(source, light)
    figure(f"{path.stem}: share of the memory", ours / theirs, f"({ours:,.0f} of {theirs:,.0f} MB)")
    figure(f"{path.stem}: CPU time to load a frame", load_seconds(baked), f"s, from {load_seconds(path):.1f}")
    target(f"{path.stem}: PSNR, dB", figures["psnr"], at_least=45)
    target(f"{path.stem}: worst tile, dB", figures["worst_tile"], at_least=35)
    target(f"{path.stem}: per cent of the pixels off by over 10%", figures["off_percent"], at_most=0.1)
    figure(f"{path.stem}: CPU time of the bake", first, f"s, and {rendering:,.0f} s for a render")
    target(f"{path.stem}: CPU time of the bake over that of a render", first / rendering, at_most=3)
    target(f"{path.stem}: an unchanged bake over the first", again / first, at_most=0.2)
    target(f"{path.stem}: peak memory of the bake over a render's", peak / (idle + source[1]["megabytes"]), at_most=1)
    if count := int(os.environ.get("FRUSTUM_LOD_SHOT_FRAMES", 24)):
        with empty_cache():
            whole = baking(path, folder, range(1, count + 1))[1]
        target(f"{path.stem}: CPU time of {count} frames over that of one", whole / first, at_most=3)


def shots():
    if not (paths := os.environ.get("FRUSTUM_LOD_SHOTS")):
        print("Not measured: set FRUSTUM_LOD_SHOTS to a list of .blend files, separated as in PATH")
    return [Path(path) for path in paths.split(os.pathsep)] if paths else []


def run():
    with tempfile.TemporaryDirectory() as made:
        for path in shots() if os.environ.get("FRUSTUM_LOD_SHOTS") else own_shots.make(Path(made)):
            with tempfile.TemporaryDirectory() as folder:
                measure(path, Path(folder))
