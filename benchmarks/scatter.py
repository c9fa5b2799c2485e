"""What the instance modifier saves in the viewport, and what it does to a render."""

import math
import tempfile
from pathlib import Path

import bpy

from frustum_lod_addon import api
from support import scatters, shots

from . import field, render, scans, window
from .timing import figure, median, seconds, target


def forest(count):
    """A tenth of it is in view."""
    sources = [scatters.source(f"Scan {n}", mesh) for n, mesh in enumerate(scans.load())]
    return scatters.scatter(sources, scatters.disc(count, 3 * math.sqrt(count)), scales=(1.5, 3))


def viewport():
    scene, obj = field.scene_of(0), forest(1_000_000)

    def step():
        field.turn(scene)
        bpy.context.view_layer.update()

    figure("1M instances: adding the modifier", seconds(lambda: api.cull_instances([obj])), "s")
    figure("1M instances: evaluating it after a camera move", 1000 * median(step, 5), "ms")
    drawn = [each[0] for each in scatters.instances(obj).values()]
    full = api.evaluate(scene).to_dict()["triangles"]["full"]
    figure("1M instances: drawn", len(drawn), f"instances, {sum(drawn):,} of {full:,} triangles")
    target("1M instances: share of the triangles", sum(drawn) / full, at_most=1 / 50)


def picture(folder):
    render.staged(list, 0)
    sources = [scatters.source(f"Scan {n}", mesh, shots.randomly_coloured()) for n, mesh in enumerate(scans.load())]
    places = [*scatters.disc(5000, 150, 6), (3, -4, 3), (7, -5, 4), (10, -4, 4)]
    obj = scatters.scatter(sources, places, scales=(2, 4))
    source = render.picture(render.saved(folder / "source.blend"))
    api.cull_instances([obj])
    light = render.picture(render.saved(folder / "culled.blend"), baked=True)
    render.show("5,000 instances: a render without the modifier", source, source)
    render.show("5,000 instances: with it", source, light)
    target("5,000 instances: PSNR, dB", render.compare(source, light)["psnr"], at_least=40)


def run():
    viewport()
    with tempfile.TemporaryDirectory() as name:
        picture(Path(name))
    fill = "from benchmarks import scatter; obj = scatter.forest(10_000)"
    window.measure([("a scatter of 10,000", "field.scene_of(0)", "api.cull_instances([obj])", fill)])
