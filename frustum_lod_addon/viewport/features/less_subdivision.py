"""Subdivide a character that is held back only as often as its stand-in shows. `HiddenOriginals` restores them."""

import numpy as np

from ...blender import subdivisions
from ..inventory.versions import Input
from ..report import Report
from ..situation import Situation
from .base import Feature


class LessSubdivision(Feature):
    def __init__(self) -> None:
        self._lowered: set[int] = set()  # session uids

    def present(self, now: Situation, report: Report) -> None:
        table, measures = now.inventory.table, now.inventory.measures
        is_lower = measures.is_character & report.is_held_back
        for row in np.flatnonzero(is_lower).tolist():
            level, top = int(report.drawn_levels[row]), measures.characters[row].stack.subdivisions
            if top:
                subdivisions.lower(table.objects[row], max(top - level, 0) if level >= 0 else 0)
        # A copy of an object has its record too.
        is_new = now.inventory.versions.is_new("lowered on record", Input.TABLE)
        before = ~table.is_still if is_new else table.among(list(self._lowered))
        subdivisions.restore(table.objects_where(before & ~is_lower))
        self._lowered = set(table.uids[is_lower].tolist())

    def bare_cages(self, now: Situation) -> None:
        """Those that a level cannot be chosen without. `present` must follow."""
        for row in now.characters.unread:
            subdivisions.lower(now.inventory.table.objects[row], 0)
            self._lowered.add(int(now.inventory.table.uids[row]))
