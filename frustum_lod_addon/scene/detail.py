"""The level of each object that has a chain, and which objects are drawn as stand-ins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import OUTSIDE, levels
from ..core.arrays import Array
from ..core.sight import Sight
from . import stored, viewports

if TYPE_CHECKING:
    from .inventory import Inventory

# From this many static objects, even those at full detail are stood in for: switching real ones would cost too much.
MANY = 500


@dataclass(frozen=True)
class Detail:
    members: Array  # may be stood in for, whatever the view
    many: bool
    stand_in_levels: Array  # -1 where no stand-in is drawn
    pixel_error: float  # as the triangle budget has raised it
    fits: bool
    held_at_full: dict[str, Array]  # by reason: objects that have levels, and are drawn without them
    objections: dict[int, str]  # by row: why an object has no levels


def settle(view_layer: Any, inventory: "Inventory", seen: Sight, chosen: Array, counts: Array, real: Array) -> Detail:
    """Write the levels by error into `chosen`, and their triangles into `counts`. `real` objects get full detail."""
    scene = view_layer.id_data
    settings, found, visibility, tracker = (
        stored.settings(scene),
        inventory.survey,
        inventory.visibility,
        inventory.chains,
    )
    has_chain = tracker.rows >= 0
    candidates = visibility.shown & visibility.in_scope
    many = int(np.count_nonzero(candidates & found.plain)) >= MANY
    objections = {}
    members = candidates & (has_chain | found.plain if many else has_chain)
    if members.any():
        objections = {
            "it moves, and stand-ins are for static objects": ~found.fixed,
            **inventory.looks(view_layer).objections,
        }
        if (
            reason := "stand-ins are switched off"
            if not settings.use_stand_ins
            else viewports.objection_to_stand_ins(scene)
        ):
            objections[reason] = members.copy()
        for mask in (real, *objections.values()):
            members &= ~mask

    drawn = chosen != levels.CULLED
    rows = np.flatnonzero(has_chain & drawn)
    chain_rows = tracker.rows[rows]
    scales = seen.scales[rows] * inventory.stretches[rows]
    scales[seen.states[rows] == OUTSIDE] /= settings.off_screen_factor
    with np.errstate(invalid="ignore"):
        errors = tracker.catalogue.errors[chain_rows] * scales[:, None]
    triangles = np.c_[counts[rows, 0], tracker.catalogue.triangles[chain_rows]]
    error, fits, previous, reduced = settings.pixel_error, True, found.tags[rows], members[rows]
    picked = levels.by_error(errors, error, previous)
    if settings.triangle_budget:
        others = int(counts[visibility.shown & drawn, 0].sum() - triangles[reduced, 0].sum())
        room = settings.triangle_budget - others
        if triangles[np.arange(len(rows)), picked][reduced].sum() > room:
            error, fits = levels.error_to_fit(errors[reduced], triangles[reduced], error, room)
            picked = levels.by_error(errors, error, np.full(len(rows), levels.UNTAGGED))
    picked[real[rows]] = 0
    chosen[rows] = picked
    counts[rows[reduced], 0] = triangles[np.arange(len(rows)), picked][reduced]

    stand_in_levels = np.full(len(chosen), -1, np.int8)
    if many:
        stand_in_levels[members & drawn & found.plain] = 0
    coarse = reduced & (picked > 0)
    stand_in_levels[rows[coarse]] = picked[coarse]
    held = {reason: mask & has_chain for reason, mask in objections.items()}
    return Detail(members, many, stand_in_levels, error, fits, held, tracker.objections)
