"""The CPU time of a window in which nothing happens, with Live on over that with Live off."""

import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from support.window import Window, install

from .timing import figure

_SECONDS, _ROUNDS = 4, 5
# Walls are the hard case: Live must not hear of a change behind one a redraw late.
_YARD = """
    import time
    build.add("Rock", build.rock(7), (0, 20, 0))
    build.cube("Wall").scale = (4, 0.2, 4)
    scene.frustum_lod.use_occlusion = True
"""


def share_of_a_core(window, switch):
    window.run(switch)
    window.settle()
    time.sleep(3)
    before = window.run("time.process_time()")
    time.sleep(_SECONDS)
    return 100 * (window.run("time.process_time()") - before) / _SECONDS


def run():
    if not (blender := os.environ.get("FRUSTUM_LOD_BLENDER")):
        print("Not measured: set FRUSTUM_LOD_BLENDER to the executable")
        return
    with (
        tempfile.TemporaryDirectory() as name,
        closing(Window(blender, Path(name), install(blender, Path(name)))) as window,
    ):
        window.renewed().run(_YARD)
        switches = {"off": "live.stop()", "on": "live.start(scene)"}
        runs = [[share_of_a_core(window, each) for each in switches.values()] for _ in range(_ROUNDS)]
        assert window.run("not scene.objects['Rock'].visible_get()")
    for label, shares in zip(switches, zip(*runs, strict=True), strict=True):
        figure(
            f"idle with Live {label}", statistics.median(shares), f"% of a core; {min(shares):.2f} to {max(shares):.2f}"
        )
