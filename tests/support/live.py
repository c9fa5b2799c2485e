"""Live without a window."""

import time

import bpy

from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport.state import state


def let_live_finish():
    """No timer runs without a window."""
    deadline = time.monotonic() + 120
    bpy.context.view_layer.update()
    for _ in range(3):
        scheduler.update(), scheduler.update()
        while scheduler.make_levels() is not None:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert not (state.levels.problem or state.problem)


def optimize_and_start():
    """As the button does. A script's call only optimizes."""
    bpy.ops.frustum_lod.optimize()
    bpy.ops.frustum_lod.live()
