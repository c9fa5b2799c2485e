"""Operators whose work runs in this process, a step at a time, with progress in the status bar and Esc to cancel."""

import time
from typing import Any

import bpy

from ..blender.settings import check_format
from ..core import InputError
from ..events import live
from ..jobs.progress import Progress, Steps, run_to_end, silent
from ..viewport import updates
from ..viewport.state import state
from .operators import Action, show_progress

_STEP_SECONDS = 0.4


class SteppedOperator(Action):
    """`steps` does the work, and `summary` tells the result. Called from a script, it blocks until the end."""

    bl_options = {"UNDO"}

    def steps(self, context: Any, progress: Progress) -> Steps:
        raise NotImplementedError

    def summary(self) -> str:
        raise NotImplementedError

    def wants_live(self) -> bool:
        """Whether to start Live afterwards, even if it was not running."""
        return False

    def act(self, context: Any) -> str:
        with updates.restored():
            run_to_end(self.steps(context, silent))
        return self.summary()

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        if bpy.app.background:
            return self.execute(context)
        try:
            check_format(context.scene)
        except InputError as error:
            return self.refuse(error)
        self._resume = state.is_live or self.wants_live()
        live.stop()
        workspace = context.workspace
        self._steps = self.steps(context, lambda share, doing: show_progress(workspace, share, doing))
        return self.go_modal(context, 0.01)

    def modal(self, context: Any, event: Any) -> set[Any]:
        """No event passes, since an edit or an undo would pull the meshes from under the work."""
        if event.type == "ESC":
            return self._end(context, "INFO", "Cancelled. What was finished is kept")
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}
        deadline = time.monotonic() + _STEP_SECONDS
        try:
            for _ in self._steps:
                if time.monotonic() > deadline:
                    return {"RUNNING_MODAL"}
        except InputError as error:
            return self._end(context, "ERROR", str(error))
        except Exception:
            self.cancel(context)
            raise
        return self._end(context, "INFO", self.summary())

    def cancel(self, context: Any) -> None:
        self._steps.close()
        super().cancel(context)

    def _end(self, context: Any, kind: Any, message: str) -> set[Any]:
        self.cancel(context)
        self.report({kind}, message)
        try:
            if self._resume:
                live.start(context.scene)
        except InputError as error:
            self.report({"WARNING"}, f"{message}. Live cannot start: {error}")
        return {"CANCELLED" if kind == "ERROR" else "FINISHED"}
