"""Any files in the real window, after Optimize Scene and without it: the time of an orbit, and what is drawn."""

import os
import statistics
import sys
import time

from support import observe
from support.window import ROOT

from .shots import shots
from .timing import figure, target
from .window import in_a_window

FRAMES = int(os.environ.get("FRUSTUM_LOD_FLIGHT_FRAMES", 10))
ROUNDS = int(os.environ.get("FRUSTUM_LOD_FLIGHT_ROUNDS", 3))
SET_UP = f"""
    sys.path.append({str(ROOT)!r})
    from benchmarks import field, in_window
    tried = []
    def open_file(path):
        tried.append(path)
        bpy.ops.wm.open_mainfile(filepath=path, load_ui=False)
"""
LONG = 1800
_TO_THE_START = "scene.frame_current == 1 or scene.frame_set(1); in_window.look_as_the_camera()"


def cost(window, step, frames):
    window.run(f"in_window.start(in_window.{step}, {frames})", LONG)
    while not window.run("in_window.results", LONG):
        time.sleep(0.5)
    return window.run("in_window.results.pop()", LONG)


def from_the_start(window, step, frames):
    window.run(_TO_THE_START, LONG)
    cost(window, "hold", 1)
    return cost(window, step, frames)


def opened(window, path):
    window.run(f"bpy.app.timers.register(lambda: open_file({str(path)!r}))")
    window.until(f"{str(path)!r} in tried")
    if not window.run("bpy.data.filepath == tried[-1]", LONG):
        sys.exit(f"Blender did not open {path}:\n{window.log.read_text()}")
    window.run(f"scene.frustum_lod.show_readout = False; {_TO_THE_START}", LONG)


def picture(window):
    cost(window, "hold", 1)
    x, y, width, height = window.run("[getattr(area.regions[-1], name) for name in ('x', 'y', 'width', 'height')]")
    return observe.pixels(window.screenshot(window.folder / "shot.png"))[y : y + height, x : x + width]


def optimize(window):
    window.run("bpy.ops.frustum_lod.optimize(); state.is_live or live.start(scene)", LONG)


def compare(window, name, step, frames=FRAMES):
    """Runs with the add-on and without take turns, since this machine's speed drifts."""
    plain = picture(window)
    without, ratios = [from_the_start(window, step, frames)[0]], []
    for number in range(ROUNDS):
        window.run(_TO_THE_START, LONG)
        optimize(window)
        ours = picture(window)
        if not number:
            triangles = window.run("state.outcomes[scene.session_uid].report.totals()['triangles']")
            share = triangles["drawn"] / max(triangles["full"], 1)
            figure(f"{name}: share of {triangles['full']:,} triangles, %", 100 * share)
            target(f"{name}: screenshot, dB", observe.psnr(ours, plain), at_least=35)
        seconds, redraws = cost(window, step, frames)
        window.run("live.stop()", LONG)
        without.append(from_the_start(window, step, frames)[0])
        ratios.append(seconds / statistics.mean(without[-2:]))
    noise = (max(without) - min(without)) / statistics.median(without) / 2
    figure(f"{name}: CPU ms of a frame without", 1000 * statistics.median(without) / frames, f"± {noise:.0%}")
    spread = f"({min(ratios):.2f} to {max(ratios):.2f}; {redraws} redraws for {frames} frames)"
    figure(f"{name}: {step}", statistics.median(ratios), spread)


def has_characters(window):
    return window.run("sum(any(m.type == 'ARMATURE' for m in obj.modifiers) for obj in scene.objects) > 5")


def measure_all(window):
    window.run(SET_UP)
    for path in shots():
        opened(window, path.resolve())
        compare(window, path.stem, *(("play", 2 * FRAMES) if has_characters(window) else ("orbit",)))


def run():
    in_a_window(measure_all)
