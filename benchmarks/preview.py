"""Any files in Material Preview, in the real window: the process's peak memory and the picture, with us and without."""

import time
from functools import partial

from support import observe

from . import flight
from .shots import shots
from .timing import figure, target
from .window import in_a_window


def look(path, is_optimized, found, window):
    window.run(flight.SET_UP)
    flight.opened(window, path.resolve())
    window.run("scene.eevee.taa_samples = 8")
    if is_optimized:
        flight.optimize(window)
    started = time.monotonic()
    window.run("space.shading.type = 'MATERIAL'", flight.LONG)
    picture = flight.picture(window)
    peak = window.run("__import__('benchmarks.timing').timing.peak_megabytes()")
    found.append((picture, peak, time.monotonic() - started))


def run():
    for path in shots():
        found = []
        for is_optimized in (False, True):
            in_a_window(partial(look, path, is_optimized, found))
        (plain, full, slow), (ours, light, seconds) = found
        target(f"{path.stem}: share of {full:,.0f} MB", light / full, at_most=0.6)
        target(f"{path.stem}: screenshot, dB", observe.psnr(ours, plain), at_least=35)
        figure(f"{path.stem}: seconds to the finished picture", seconds, f"and {slow:,.0f} without")
