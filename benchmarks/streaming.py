"""A flight over 100M points in the real window, beside another checkout. And the same points from a slow server."""

import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import bpy
import numpy as np

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.viewport import updates
from support import build
from support.server import serving
from support.window import PACKAGE, ROOT, Window, install

from . import surveys
from .points import LARGE
from .timing import alone, command, figure, target

_PRELUDE = f"""
    import math, time
    from {PACKAGE} import api
    from {PACKAGE}.viewport import updates
"""
# Software draws 2M points too slowly to fly, so nothing is drawn in between: a step comes each tenth of a second.
_FLY = """
    bpy.data.batch_remove([obj for obj in scene.objects if obj.type != "CAMERA"])
    scene.render.resolution_x, scene.render.resolution_y, camera, side = 1920, 1080, scene.camera, {side}
    camera.data.clip_end, camera.rotation_euler, found = 10_000, (1, 0, 0), []
    api.import_points(scene, [{index!r}])
    scene.frustum_lod.source = "CAMERA"
    for number in range(-1, 150):
        step = number / 149 - 0.5
        camera.location, camera.rotation_euler.z = (side * 0.3 * math.sin(6 * step), side * step, 30), 2 * step
        started = time.perf_counter()
        updates.apply(scene, defer_measuring=True, limit_loading=True) if found else api.apply(scene)
        found.append(time.perf_counter() - started)
        time.sleep(max(0.1 - found[-1], 0))
    api.restore(scene)
    found[1:]
"""


def fly(blender, root, index):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Window(blender, folder, install(blender, folder, root), _PRELUDE)) as window:
            return 1000 * np.array(window.run(_FLY.format(side=surveys.side_of(LARGE), index=str(index)), 900))


def visit(url, side):
    """The seconds to the first picture, and to the full budget."""
    frustum_lod_addon.register()
    scene, started = build.empty_scene(), time.monotonic()
    bpy.context.preferences.system.use_online_access = True
    scene.render.resolution_x, scene.render.resolution_y = 1920, 1080
    scene.camera.data.clip_end, scene.camera.rotation_euler.x, scene.camera.location = 10_000, 1, (0, -side, side * 0.7)
    api.import_points(scene, [url])
    first = time.monotonic()
    while updates.apply(scene, limit_loading=True).loading:
        time.sleep(0.01)
    return first, first - started, time.monotonic() - started


def from_a_server(index):
    with serving(index.parent, delay=0.05) as server:
        url, size = f"{server.url}/{index.name}", index.stat().st_size
        shown_at, first, whole = alone(visit, url, surveys.side_of(LARGE))
        sent = list(zip(server.sent_at, server.sent, strict=True))
        target(
            "first picture: % of the file", 100 * sum(each[2] for at, each in sent if at < shown_at) / size, at_most=1
        )
        figure("  after", first, f"s. The full budget: {whole:.1f} s, {sum(each[2] for _, each in sent) / size:.2%}")
        server.sent.clear()
        alone(visit, url, surveys.side_of(LARGE))
        target(
            "second visit: parts fetched but for the header", sum(start > 0 for _, start, _ in server.sent), at_most=0
        )


def measure(index):
    from_a_server(index)
    if not (blender := os.environ.get("FRUSTUM_LOD_BLENDER")):
        print("The flight is not measured: set FRUSTUM_LOD_BLENDER to a Blender executable")
        return
    ours = fly(blender, ROOT, index)
    figure("an update in flight: median", np.median(ours), f"ms; longest {ours.max():,.0f} ms")
    if other := os.environ.get("FRUSTUM_LOD_BASELINE"):
        theirs = fly(blender, Path(other), index)
        target(
            f"over the baseline's median, {np.median(theirs):,.0f} ms", np.median(ours) / np.median(theirs), at_most=0.1
        )
        target(f"over the baseline's longest, {theirs.max():,.0f} ms", ours.max() / theirs.max(), at_most=0.33)


def run():
    with tempfile.TemporaryDirectory() as folder:
        source, index = alone(surveys.write, Path(folder, "survey.las"), LARGE), Path(folder, "survey.copc.laz")
        command(sys.executable, "-m", "frustum_lod_addon", "index", source, "-o", index)
        measure(index)
