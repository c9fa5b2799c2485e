"""Live: update after every change, and do nothing in between.

The work runs in a timer. A modal operator gets no events while the user orbits, and blocks autosave while it runs.
"""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple

import bpy
from bpy.types import Scene, ViewLayer

from ..blender import editors, viewports
from ..blender.settings import settings_of
from ..core import InputError
from ..viewport import updates
from ..viewport.inventory.reader import key_of
from ..viewport.state import state as viewport_state

# How long things must be still before deferred measuring is done.
_REST_SECONDS = 0.25
_LOAD_SECONDS = 0.01


class ViewportLook(NamedTuple):
    """How a viewport was drawn, as far as an update depends on it."""

    objects: object  # what decides which objects it shows
    shading: object
    proportional: bool
    frustum: object


@dataclass
class LiveState:
    running: bool = False
    changed: bool = False
    target: tuple[int, str] | None = None  # scene and view layer
    views: dict[int, ViewportLook] = field(default_factory=dict)  # by region
    problem: str = ""  # why Live is waiting, or has stopped
    has_failed: bool = False  # on the render's thread, where nothing can be done about it
    updates: int = 0
    lists_animation: bool = False  # whether an editor listed unselected objects' keys, when one was last drawn


state = LiveState()


def start(scene: Scene) -> None:
    """Make the first update, and keep updating. If that update raises, Live stays off."""
    state.problem, state.target = "", key_of(viewports.view_layer_of(scene))
    viewport_state.keep_active = True
    try:
        updates.apply(scene, defer_measuring=True, limit_loading=True)
        state.running = True
    finally:
        viewport_state.keep_active = state.running
    wake()


def start_soon() -> None:
    """Start Live for the scene on show, before the next redraw. It waits if that scene has no camera."""
    state.running = viewport_state.keep_active = True
    state.target = None
    wake()


def stop() -> None:
    """Stop and restore."""
    halt()
    viewport_state.pause.scenes.clear()
    updates.restore(list(bpy.data.scenes))
    viewports.redraw()


def halt() -> None:
    """Stop, and touch no data."""
    state.running, state.problem, viewport_state.keep_active = False, "", False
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


def update_now() -> None:
    """Update without waiting for the timer, which may have had its turn before the next redraw."""
    if state.running:
        _tick()
        wake()


def notice_editors() -> None:
    """Call as an animation editor is drawn: that is the only sign that it lists other objects."""
    if state.running and state.lists_animation != (lists := editors.lists_unselected_animation(bpy.context.scene)):
        state.lists_animation = lists
        wake()


def catch_up() -> None:
    """Make the update that is waiting for the timer."""
    if state.running and state.changed:
        if is_busy():
            bpy.app.timers.unregister(_tick)
        if (wait := _tick()) is not None:
            bpy.app.timers.register(_tick, first_interval=wait)


def notice_view(view_layer: ViewLayer, space: Any, region: Any) -> None:
    """Call as a viewport is drawn, or before: nothing else tells of an orbit, or of new shading."""
    if not state.running:
        return
    scene, view, shading, frustum = viewports.scene_of(view_layer), region.data, space.shading, None
    if settings_of(scene).source == "VIEWPORT":
        frustum = (view.perspective_matrix.copy(), (region.width, region.height), len(viewports.spaces(scene)))
    look = ViewportLook(
        objects=(key_of(view_layer), bool(space.local_view), space.use_local_collections),
        shading=(shading.type, shading.use_scene_lights, shading.show_shadows, viewports.shows_hidden_things(scene)),
        proportional=scene.tool_settings.use_proportional_edit_objects,
        frustum=frustum,
    )
    if state.views.get(view.as_pointer()) != look:
        if state.views.get(view.as_pointer(), look).objects != look.objects:
            viewport_state.visibility_changed()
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
                state.problem, state.has_failed = problem, True
                if threading.current_thread() is threading.main_thread():
                    recover_soon()
            return None

    return call


def recover_soon() -> None:
    """Stop after an error. Data must not change during a draw or a render, so restoring waits for a timer."""
    if state.has_failed:
        problem = state.problem
        halt()
        state.problem, state.has_failed = problem, False
        bpy.app.timers.register(_recover)


def _recover() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return _REST_SECONDS
    updates.restore(list(bpy.data.scenes))
    viewports.redraw()
    return None


@guarded
def _tick() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return _REST_SECONDS
    if viewport_state.pause.is_on:
        return None
    in_motion, state.changed = state.changed, False
    if not in_motion and viewport_state.inventory:
        viewport_state.inventory.note_rest()
    scene = bpy.context.scene
    target = key_of(viewports.view_layer_of(scene))
    if target != state.target:
        state.target = target
        updates.restore(list(bpy.data.scenes))
    state.updates += 1
    state.problem = ""
    # Updates that this one sets off must not replace the timer while it runs.
    state.changed = True
    try:
        outcome = updates.apply(scene, defer_measuring=in_motion, limit_loading=True)
        wait = _LOAD_SECONDS if outcome.loading else _REST_SECONDS if in_motion else None
    except InputError as error:
        # The camera may be back in a moment, so Live waits.
        state.problem, wait = str(error), None
        if scene.session_uid in viewport_state.outcomes:
            updates.restore([scene])
    state.changed = False
    viewports.redraw()
    return wait
