"""The CPU time of a window in which nothing happens, with Live on over that with Live off."""

import statistics
import time

from .timing import figure
from .window import in_a_window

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


def measure(window):
    window.renewed().run(_YARD)
    switches = {"off": "live.stop()", "on": "live.start(scene)"}
    runs = [[share_of_a_core(window, each) for each in switches.values()] for _ in range(_ROUNDS)]
    assert window.run("not scene.objects['Rock'].visible_get()")
    for label, shares in zip(switches, zip(*runs, strict=True), strict=True):
        figure(
            f"idle with Live {label}", statistics.median(shares), f"% of a core; {min(shares):.2f} to {max(shares):.2f}"
        )


def run():
    in_a_window(measure)
