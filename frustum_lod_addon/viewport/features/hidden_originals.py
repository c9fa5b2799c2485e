"""Take the objects that are culled, or that have a stand-in, out of the viewport."""

from collections.abc import Sequence
from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Scene

from ...blender import hiding
from ..inventory.versions import Input
from ..report import Report
from ..situation import Situation
from .base import Feature
from .flag_listener import FlagListener


class HiddenOriginals(Feature):
    def __init__(self) -> None:
        self._listener = FlagListener()

    def present(self, now: Situation, report: Report) -> None:
        view_layer, table, visibility = now.view_layer, now.inventory.table, now.inventory.visibility
        box, away = report.is_held_back & visibility.selected, report.is_held_back & ~visibility.selected
        hiding.set_boxed(table.objects_where(box & ~visibility.boxed), table.objects_where(visibility.boxed & ~box))
        versions = now.inventory.versions
        may_disable = table.can_disable & now.inventory.measures.is_settled & ~visibility.must_be_evaluated
        disable = away & may_disable if report.detail.many else np.zeros_like(away)
        hide = away & ~disable
        show = table.objects_where(visibility.hidden & ~hide)
        enable = table.objects_where(table.disabled_by_us & ~disable)
        if versions.is_new("hidden on record", Input.TABLE, Input.VISIBILITY):
            # What someone else has shown comes off the record.
            ours = set(table.objects_where(visibility.hidden))
            show += [obj for obj in hiding.hidden_objects(view_layer) if obj not in ours]
        if not now.in_motion and versions.is_new("disabled on record", Input.TABLE):
            enable += hiding.disabled_outside(view_layer)
        hiding.set_disabled(table.objects_where(disable & ~visibility.disabled), enable)
        hiding.set_hidden(view_layer, table.objects_where(hide & ~visibility.hidden), show)
        now.inventory.note_held_back(disable, hide, box)
        if not now.in_motion:
            self._listener.listen(now.inventory)

    def restore(self, scenes: Sequence[Scene]) -> None:
        self._listener.stop()
        hiding.restore(scenes)

    def suspend(self, blend: str, resuming: ExitStack) -> None:
        hiding.restore(list(bpy.data.scenes), resuming)

    def forget(self) -> None:
        self._listener.stop()
