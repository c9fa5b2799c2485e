"""Bakes of any files for three budgets of memory, each against Blender's Simplify with at least as much."""

import tempfile
from pathlib import Path

import bpy

from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.render import pipelines

from . import render, shots
from .timing import figure, target

# Of what the bake takes with no budget.
SHARES = 0.85, 0.65, 0.5
# From the lightest: the level of subdivision, and the limit of textures.
SIMPLIFY = (0, "128"), (0, "256"), (0, "512"), (1, "1024")


def simplified(path, folder, level, limit):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    scene.render.use_simplify, scene.render.simplify_subdivision_render = True, level
    scene.cycles.texture_limit_render = limit
    return render.saved(folder / "simplified.blend")


def measure(path, folder):
    source = render.picture(path, seeds=2)
    floor = shots.least_cost(*source[0][0].shape[:2])["megabytes"]

    def judged(other):
        light = render.picture(other, baked=True, seeds=2)
        return light[1]["megabytes"] - floor, render.compare(source, light)["psnr"]

    def baked(memory):
        Series(pipelines.bake(path, pipelines.Request(folder / path.name, range(1, 2), memory=memory))).result()
        return judged(folder / path.name)

    others, unbounded = [judged(simplified(path, folder, *each)) for each in SIMPLIFY], baked(None)[0]
    for budget in (round(share * unbounded) for share in SHARES):
        used, psnr = baked(budget << 20)
        other = next((each for each in others if each[0] >= used), others[-1])
        figure(f"{path.stem} in {budget} MB", psnr, f"dB in {used:.0f} MB; Simplify {other[1]:.1f} in {other[0]:.0f}")
        target(f"{path.stem} in {budget} MB: share of the budget", used / budget, at_most=1)
        target(f"{path.stem} in {budget} MB: share of the budget", used / budget, at_least=0.85)
        target(f"{path.stem} in {budget} MB: dB over Simplify", psnr - other[1], at_least=0)


def run():
    for path in shots.shots():
        with tempfile.TemporaryDirectory() as folder:
            measure(path, Path(folder))
