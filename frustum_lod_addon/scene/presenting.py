"""Make the viewport show what a report says, writing only what differs from last time."""

from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array
from ..core.levels import CULLED, UNTAGGED
from . import hiding, tags
from .inventory import Inventory
from .report import Report
from .standins import casting


def present(view_layer: bpy.types.ViewLayer, inventory: Inventory, report: Report) -> None:
    found, visibility = inventory.survey, inventory.visibility

    def objects(mask: Array) -> list[Any]:
        return [found.objects[row] for row in np.flatnonzero(mask).tolist()]

    wanted = np.where(report.listed, report.levels, np.where(found.has_geometry, UNTAGGED, found.tags))
    rows = np.flatnonzero((wanted != found.tags) & found.can_tag)
    for row, level in zip(rows.tolist(), wanted[rows].tolist(), strict=True):
        tags.write(found.objects[row], level)
    found.tags[:] = np.where(found.tags == tags.FOREIGN, tags.FOREIGN, wanted)

    away = (report.levels == CULLED) | (report.detail.stand_in_levels >= 0)
    disable = away & found.can_disable & ~visibility.selected_elsewhere
    hide = away & ~disable
    show, enable = objects(visibility.hidden & ~hide), objects(found.disabled_by_us & ~disable)
    if not visibility.tidied:
        visibility.tidied = True
        ours = set(objects(visibility.hidden))
        show += [obj for obj in hiding.hidden_objects(view_layer) if obj not in ours]
    if not found.tidied:
        found.tidied = True
        enable += hiding.strays(view_layer)
    casting.show(view_layer, inventory, report)
    hiding.set_disabled(objects(disable & ~visibility.disabled), enable)
    hiding.set_hidden(view_layer, objects(hide & ~visibility.hidden), show)
    found.disabled_by_us, visibility.disabled, visibility.hidden = disable, disable, hide
