"""Live: update after every change, and do nothing in between.

The work runs in a timer. A modal operator gets no events while the user orbits, and blocks autosave while it runs.
"""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import bpy

from ..core import InputError
from . import inventory, stored, updating, viewports

# How long things must be still before the work that a hurried update has put off is done.
_REST_SECONDS = 0.25
_LOAD_SECONDS = 0.01


@dataclass
class State:
    running: bool = False
    changed: bool = False
    target: tuple[int, str] | None = None  # scene and view layer
    views: dict[int, Any] = field(default_factory=dict)  # by region: how it was last drawn
    problem: str = ""  # why Live is waiting, or has stopped
    updates: int = 0


state = State()


def start(scene: bpy.types.Scene) -> None:
    """Raises, with Live off, if the first update cannot be made."""
    state.problem, state.target = "", (scene.session_uid, viewports.view_layer_of(scene).name)
    updating.apply(scene, hurry=True, rationed=True)
    state.running = True
    wake()


def stop() -> None:
    """Stop and restore."""
    halt()
    updating.restore(list(bpy.data.scenes))
    viewports.redraw()


def halt() -> None:
    """Stop, and touch no data."""
    state.running, state.problem = False, ""
    state.views.clear()
    if is_busy():
        bpy.app.timers.unregister(_tick)


def is_busy() -> bool:
    return bpy.app.timers.is_registered(_tick)


def wake() -> None:
    """Have an update run before the next redraw."""
    if state.running and not state.changed:
        if is_busy():
            bpy.app.timers.unregister(_tick)
        state.changed = True
        bpy.app.timers.register(_tick)
    elif state.running and not is_busy():
        bpy.app.timers.register(_tick)


def notice_view(context: Any) -> None:
    """Call as a viewport is drawn: that is the only sign of an orbit, or of new shading."""
    if not state.running:
        return
    space, view = context.space_data, context.region_data
    shading = space.shading
    look = [context.scene.session_uid, context.view_layer.name, bool(space.local_view), space.use_local_collections]
    look += [shading.type, shading.use_scene_lights, shading.show_shadows]
    if stored.settings(context.scene).source == "VIEWPORT":
        look += [view.perspective_matrix.copy(), context.region.width, context.region.height]
        look.append(len(viewports.spaces(context.scene)))
    if state.views.get(view.as_pointer()) != look:
        if state.views.get(view.as_pointer(), look)[:4] != look[:4]:
            inventory.review()
        state.views[view.as_pointer()] = look
        wake()


def guarded(callback: Callable[..., Any]) -> Callable[..., Any]:
    """For what Blender calls: an error stops Live, restores the scene, and is told once."""

    @wraps(callback)
    def call(*arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except Exception as error:
            problem = f"Stopped after an error: {error}"
            if problem != state.problem:
                traceback.print_exc()
                halt()
                state.problem = problem
                # Data must not change during a draw or a render.
                bpy.app.timers.register(_recover)
            return None

    return call


def _recover() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return _REST_SECONDS
    updating.restore(list(bpy.data.scenes))
    viewports.redraw()
    return None


@guarded
def _tick() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return _REST_SECONDS
    hurry, state.changed = state.changed, False
    scene = bpy.context.scene
    target = (scene.session_uid, viewports.view_layer_of(scene).name)
    if target != state.target:
        state.target = target
        updating.restore(list(bpy.data.scenes))
    state.updates += 1
    state.problem = ""
    # Updates that this one sets off must not replace the timer while it runs.
    state.changed = True
    try:
        outcome = updating.apply(scene, hurry, rationed=True)
        wait = _LOAD_SECONDS if outcome.loading else _REST_SECONDS if outcome.pending or hurry else None
    except InputError as error:
        # The camera may be back in a moment, so Live waits.
        state.problem, wait = str(error), None
        if scene.session_uid in updating.outcomes:
            updating.restore([scene])
    state.changed = False
    viewports.redraw()
    return wait
