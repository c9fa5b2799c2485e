"""Write each object's level to its tag. Tags stay when the scene is restored."""

import numpy as np

from ...blender import tags
from ...core.levels import UNTAGGED
from ..report import Report
from ..situation import Situation
from .base import Feature


class LevelTags(Feature):
    def present(self, now: Situation, report: Report) -> None:
        table = now.inventory.table
        wanted, unlisted = report.levels.copy(), np.flatnonzero(~report.listed)
        wanted[unlisted] = np.where(table.has_geometry[unlisted], UNTAGGED, table.tags[unlisted])
        due = (wanted != table.tags) & table.can_tag
        tags.write(table.objects_where(due), wanted[due].tolist())
        now.inventory.note_tags(wanted)
