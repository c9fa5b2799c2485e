"""The level of each object that has a chain, and which objects are drawn as stand-ins."""

from dataclasses import dataclass

import numpy as np
from bpy.types import ViewLayer

from ..blender import viewports
from ..blender.measure import TRIANGLES
from ..blender.settings import settings_of
from ..core import OUTSIDE, levels
from ..core.arrays import Array
from ..core.sight import Sight
from ..levels import eligibility
from ..levels.reasons import Reason
from .inventory.reader import Inventory

# From this many static objects, Blender's evaluation of them costs more than an update. They are then disabled, and
# even those at full detail are stood in for, since switching real ones has Blender rebuild its relations.
MANY = 500
# A stand-in at full detail needs a prototype, which only pays where this many objects share it.
SHARED = 8


@dataclass(frozen=True)
class Detail:
    members: Array  # may be stood in for, whatever the view
    many: bool
    stand_in_levels: Array  # -1 where no stand-in is drawn
    pixel_error: float  # as the triangle budget has raised it
    fits: bool
    held_at_full: dict[Reason, Array]  # objects that have levels, and are drawn without them
    without_levels: dict[int, Reason]  # by row: why an object has no levels


def choose(
    view_layer: ViewLayer, inventory: Inventory, seen: Sight, chosen: Array, counts: Array, real: Array
) -> Detail:
    """Write the levels by error into `chosen`, and their triangles into `counts`. `real` objects get full detail."""
    scene = viewports.scene_of(view_layer)
    settings, table, visibility, index = (
        settings_of(scene),
        inventory.table,
        inventory.visibility,
        inventory.measures.chains,
    )
    has_chain = index.rows >= 0
    candidates = visibility.shown & visibility.in_scope
    many = int(np.count_nonzero(candidates & table.plain)) >= MANY
    must_stay_real = {}
    at_full_detail = table.plain & (table.mesh_users >= SHARED) & inventory.known & many
    members = candidates & (has_chain | at_full_detail)
    if members.any():
        must_stay_real = {Reason.MOVES: ~table.fixed, **inventory.appearance(view_layer).must_stay_real}
        if reason := eligibility.for_stand_ins(scene):
            must_stay_real[reason] = members.copy()
        for mask in (real, *must_stay_real.values()):
            members &= ~mask

    drawn = chosen != levels.CULLED
    rows = np.flatnonzero(has_chain & drawn)
    chain_rows = index.rows[rows]
    scales = seen.scales[rows] * inventory.placements.stretches[rows]
    scales[seen.states[rows] == OUTSIDE] /= settings.off_screen_factor
    errors = levels.in_pixels(index.catalogue.errors.take(chain_rows, axis=0), scales)
    triangles = np.column_stack([counts[rows, TRIANGLES], index.catalogue.triangles.take(chain_rows, axis=0)])
    error, fits, previous, reduced = settings.pixel_error, True, table.tags[rows], members[rows]
    picked = levels.by_error(errors, error, previous)
    if settings.triangle_budget:
        others = int(counts[visibility.shown & drawn, TRIANGLES].sum() - triangles[reduced, 0].sum())
        room = settings.triangle_budget - others
        if triangles[np.arange(len(rows)), picked][reduced].sum() > room:
            error, fits = levels.error_to_fit(errors[reduced], triangles[reduced], error, room)
            picked = levels.by_error(errors, error, np.full(len(rows), levels.UNTAGGED))
    picked[real[rows]] = 0
    chosen[rows] = picked
    counts[rows[reduced], TRIANGLES] = triangles[np.arange(len(rows)), picked][reduced]

    stand_in_levels = np.full(len(chosen), -1, np.int8)
    stand_in_levels[members & drawn & at_full_detail] = 0
    coarse = reduced & (picked > 0)
    stand_in_levels[rows[coarse]] = picked[coarse]
    held = {reason: mask & has_chain for reason, mask in must_stay_real.items()}
    return Detail(members, many, stand_in_levels, error, fits, held, index.reasons)
