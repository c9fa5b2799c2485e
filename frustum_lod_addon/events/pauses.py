"""Give Blender the scene as the user made it for as long as an operator, a menu or a script needs it.

Its operators pass over hidden objects, and nothing can change that. So the objects come back first.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import bpy
from bpy.types import Scene

from ..blender import editors, hiding, viewports
from ..core import CameraContext
from ..scatters import inputs
from ..viewport import updates
from ..viewport.state import state
from . import needs, scheduler
from .needs import Need
from .timers import Timer

_POLL_SECONDS = 0.1


@contextmanager
def paused(need: Need, scenes: Sequence[Scene] = (), lazily: bool = False) -> Iterator[None]:
    """Pause for the length of this block, and of any modal operator that it starts.

    `lazily` leaves resuming to Live's next update, so that a script's many operators cost one pause.
    """
    pause, token = state.pause, object()
    pause.blocks.append(token)
    try:
        _restore(need, scenes)
        yield
    finally:
        pause.blocks.remove(token)
        if _interface_needs_it():
            _wait_for_interface()
        elif not state.pause.is_on:
            _resume(lazily)


def begin(need: Need, in_menu: bool = False) -> None:
    """Pause until the interface is idle again."""
    state.pause.awaits_pointer |= in_menu
    _wait_for_interface()
    _restore(need, ())


def begin_for_button() -> None:
    """The same, just before a button acts. It may belong to one of our objects, so none is deleted until it has."""
    state.pause.awaits_pointer = True
    _wait_for_interface()
    with state.at_work():
        hiding.restore(state.applied_scenes())
    state.inventory = None
    _restore_soon.start(Need.SCENE, ())


def reveal(reach: CameraContext, scene: Scene, in_menu: bool = False) -> None:
    """Bring back only the objects within this part of a viewport, until the interface is idle again."""
    if scene.session_uid in state.outcomes:
        state.reach = reach
        state.pause.awaits_pointer |= in_menu
        _poll.start()
        updates.apply(scene, defer_measuring=True, limit_loading=True)


def after_undo() -> None:
    """Restore every scene: the step may date from when one was applied, and its disabled objects are stale.

    Adjust Last Operation runs its operator again right after an undo, so resuming waits for a timer.
    """
    state.pause.scenes |= set(state.outcomes)
    updates.restore(list(bpy.data.scenes))
    settle_scatters()
    if bpy.app.background:
        _poll()
    else:
        _poll.start()


def settle_scatters() -> None:
    """Switch the instance modifiers on or off as they should be now. A file or an undo step may date from a pause."""
    for scene in bpy.data.scenes:
        inputs.follow_viewports(scene, scene.session_uid in state.pause.scatters)


def stop() -> None:
    """End any pause, and apply nothing again."""
    state.pause.scenes.clear()
    state.pause.for_interface = state.pause.awaits_pointer = False
    _resume(lazily=True)


def _restore(need: Need, scenes: Sequence[Scene]) -> None:
    applied = state.applied_scenes()
    state.pause.scenes |= {scene.session_uid for scene in applied}
    if applied:
        updates.restore(applied)
    whole = list(scenes or [bpy.context.scene]) if need is Need.EXPORT else []
    for scene in whole:
        state.pause.scatters.add(scene.session_uid)
        inputs.follow_viewports(scene, is_paused=True)
    for scene in {*applied, *whole}:
        viewports.view_layer_of(scene).update()


def _resume(lazily: bool) -> None:
    pause, had_reach, state.reach = state.pause, state.reach is not None, None
    scenes = [scene for scene in bpy.data.scenes if scene.session_uid in pause.scenes]
    pause.scenes.clear()
    if pause.scatters:
        pause.scatters.clear()
        settle_scatters()
        inputs.forget_lost_modifiers()
    scheduler.wake()
    if lazily and state.is_live:
        return
    if scenes:
        updates.refresh(scenes)
    elif had_reach:
        updates.refresh()


def _wait_for_interface() -> None:
    state.pause.for_interface = True
    _poll.start()


def _interface_needs_it() -> bool:
    if bpy.app.background:
        return False
    # Exporters that run as jobs lock the interface.
    is_busy = state.pause.awaits_pointer or bpy.context.window_manager.is_interface_locked
    is_busy = is_busy or any(map(needs.by_name, editors.running_operators()))
    return is_busy or any(map(needs.is_export, editors.file_dialog_operators()))


def _resume_when_idle() -> float | None:
    if _interface_needs_it() or _restore_soon.is_running:
        return _POLL_SECONDS
    state.pause.for_interface = False
    if not state.pause.is_on:
        _resume(lazily=True)
        scheduler.catch_up()
    return None


_poll = Timer(_resume_when_idle, waits_for_render=False)
_restore_soon = Timer(_restore, waits_for_render=False)
