"""Start and stop Live. In between, the `scheduler` says when it updates."""

import bpy
from bpy.types import Scene

from ..blender import viewports
from ..viewport import updates
from ..viewport.inventory.reader import key_of
from ..viewport.state import state
from . import scheduler


def start(scene: Scene) -> None:
    """Make the first update, and keep updating. If that update raises, Live stays off."""
    was_live, state.is_live = state.is_live, True
    state.governor.fewest_triangles *= was_live
    state.problem, state.target = "", key_of(viewports.view_layer_of(scene))
    try:
        updates.apply(scene, defer_measuring=True, limit_loading=True)
    except BaseException:
        state.is_live = was_live
        raise
    scheduler.wake()


def start_soon() -> None:
    """Start Live for the scene on show, before the next redraw. It waits if that scene has no camera."""
    state.is_live, state.target = True, None
    scheduler.wake()


def stop() -> None:
    """Stop and restore."""
    halt()
    state.pause.scenes.clear()
    updates.put_away(list(bpy.data.scenes))
    viewports.redraw()


def halt() -> None:
    """Stop, and touch no data."""
    state.is_live, state.problem = False, ""
    state.views.clear()
    scheduler.update.stop()
    scheduler.make_levels.stop()
    state.levels.stop()
