"""Operators whose work runs in another process, with progress in the status bar and Esc to cancel."""

from typing import Any

import bpy

from ..blender import viewports
from ..blender.settings import check_format
from ..core import InputError
from ..jobs.processes import Job, Series
from .operators import Action, show_progress

# The jobs that are running, for the panel.
running: list[Job | Series] = []


class JobOperator(Action):
    """`begin` starts the work, and `act` uses its result. Called from a script, it blocks until the end."""

    bl_options = {"UNDO"}
    _job: Job | Series | None = None
    _interactive = blocks_input = False

    def begin(self, context: Any) -> Job | Series | None:
        raise NotImplementedError

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        self._interactive = True
        return self.execute(context)

    def execute(self, context: Any) -> set[Any]:
        try:
            check_format(context.scene)
            self._job = self.begin(context)
        except InputError as error:
            return self.refuse(error)
        if self._job is None or bpy.app.background or not self._interactive:
            return super().execute(context)
        running.append(self._job)
        return self.go_modal(context, 0.25)

    def modal(self, context: Any, event: Any) -> set[Any]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"INFO"}, "Cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            is_edit = self.blocks_input and not event.type.startswith(
                ("TIMER", "WINDOW", "MOUSEMOVE", "WHEEL", "MIDDLE")
            )
            return {"RUNNING_MODAL" if is_edit else "PASS_THROUGH"}
        if self._job.done:
            self.cancel(context)
            return super().execute(context)
        show_progress(context.workspace, self._job.share, self._job.doing)
        viewports.redraw_sidebars()
        return {"PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        if self._job in running:
            running.remove(self._job)
            self._job.cancel()
            super().cancel(context)
            viewports.redraw_sidebars()
