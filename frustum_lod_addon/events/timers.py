"""Every timer of ours, and what becomes of an error in anything that Blender calls."""

import threading
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

import bpy

from ..blender import viewports
from ..viewport import updates
from ..viewport.state import state

_RENDER_POLL_SECONDS = 0.1
ALL: list["Timer"] = []


def guarded(callback: Callable[..., Any]) -> Callable[..., Any]:
    """For what Blender calls: an error stops Live, restores the scene, and is told once."""

    @wraps(callback)
    def call(*arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except Exception as error:
            if (problem := f"Stopped after an error: {error}") != state.problem:
                traceback.print_exc()
                state.problem, state.has_failed = problem, True
                if threading.current_thread() is threading.main_thread():
                    recover_soon()
            return None

    return call


class Timer:
    """Its job returns the seconds until its next run, or None. Only the main thread may start one."""

    def __init__(self, job: Callable[..., float | None], waits_for_render: bool = True) -> None:
        self._job, self._waits_for_render = guarded(job), waits_for_render
        self._arguments: tuple[Any, ...] = ()
        ALL.append(self)

    def __call__(self) -> Any:
        is_waiting = self._waits_for_render and bpy.app.is_job_running("RENDER")
        return _RENDER_POLL_SECONDS if is_waiting else self._job(*self._arguments)

    @property
    def is_running(self) -> bool:
        return bpy.app.timers.is_registered(self)

    def start(self, *arguments: Any, seconds: float = 0) -> None:
        """Unless it is running. With no delay, it runs after the present event's handlers, and before the redraw."""
        self._arguments = arguments
        if not self.is_running:
            bpy.app.timers.register(self, first_interval=seconds)

    def stop(self) -> None:
        if self.is_running:
            bpy.app.timers.unregister(self)


def recover_soon() -> None:
    """Stop after an error. Data must not change during a draw or a render, so restoring waits for a timer."""
    if state.has_failed:
        state.is_live = state.has_failed = False
        _recover.start()


@Timer
def _recover() -> None:
    updates.restore(list(bpy.data.scenes))
    viewports.redraw()
