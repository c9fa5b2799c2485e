"""The level of each object and each part that has a chain, and which of them are drawn as stand-ins."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import ViewLayer

from ..blender import viewports
from ..blender.measure import TRIANGLES
from ..blender.settings import settings_of
from ..core import levels
from ..core.arrays import Array
from ..levels import eligibility
from ..levels.chains import Catalogue
from ..levels.reasons import Reason
from .inventory.reader import Inventory
from .sighting import Sighting

# From this many static objects, Blender's evaluation of them costs more than an update. They are then disabled, and
# even those at full detail are stood in for, since switching real ones has Blender rebuild its relations.
MANY = 200
# A stand-in at full detail needs a prototype, which only pays where this many objects share it, or where the
# scene has no more meshes than this.
SHARED, FEW_MESHES = 8, 500


@dataclass(frozen=True)
class PartDetail:
    """The arrays have a row for each part that has been looked at."""

    indices: Array  # in the table of parts
    owners: Array
    shapes: Array
    levels: Array  # as drawn, by a stand-in or by its owner
    triangles: Array  # at full detail
    reasons: list[Reason | None]  # by shape: why it has no chain


@dataclass(frozen=True)
class Detail:
    members: Array  # may be stood in for, whatever the view
    many: bool
    stand_in_levels: Array  # -1 where no stand-in is drawn
    separable: Array  # may be drawn part by part, whatever the view
    separated: Array  # is drawn so
    parts: PartDetail
    pixel_error: float  # as the triangle budget has raised it
    fits: bool
    has_levels: Array
    held_at_full: dict[Reason, Array]  # objects that have levels or parts, and are drawn without them
    without_levels: dict[int, Reason]  # by row: why an object has no levels

    @cached_property
    def is_stood_in_for(self) -> Array:
        return (self.stand_in_levels >= 0) | self.separated


def choose(
    view_layer: ViewLayer,
    inventory: Inventory,
    objects: Sighting,
    parts: tuple[Array, Sighting],
    chosen: Array,
    counts: Array,
    real: Array,
    in_motion: bool,
) -> Detail:
    """Write the levels by error into `chosen`, and their triangles into `counts`. `real` objects get full detail."""
    settings, table, measures = settings_of(viewports.scene_of(view_layer)), inventory.table, inventory.measures
    (indices, seen_parts), catalogue, shown = parts, measures.chains.catalogue, inventory.visibility.shown
    has_chain, has_parts, drawn = objects.chains >= 0, measures.parts.ready, chosen != levels.CULLED
    many = int(np.count_nonzero(shown & inventory.visibility.in_scope & table.static)) >= MANY
    at_full_detail = (
        table.plain & (table.mesh_users >= (SHARED if table.mesh_count > FEW_MESHES else 1)) & inventory.known & many
    )
    allowed, must_stay_real = _may_be_stood_in_for(view_layer, inventory, has_chain | at_full_detail | has_parts, real)
    members, separable = allowed & (has_chain | at_full_detail), allowed & has_parts
    if separable.any():
        separable &= ~_with_sources_in_use(inventory)

    owners = measures.parts.owners[indices]
    by_parts = separable & drawn & ~_is_better_whole(objects, seen_parts, owners, catalogue, settings)
    rows = np.flatnonzero(has_chain & drawn & ~by_parts)
    is_apart = by_parts[owners]
    some = np.flatnonzero(is_apart & ~seen_parts.culled & (seen_parts.chains >= 0))
    part_triangles = np.where(is_apart & seen_parts.culled, 0, seen_parts.triangles)
    reduced = np.r_[members[rows], np.ones(len(some), bool)]
    total = (
        int(counts[shown & drawn, TRIANGLES].sum() - (seen_parts.triangles - part_triangles).sum())
        if settings.triangle_budget
        else 0
    )
    picked, triangles, error, fits = _pick(((objects, rows), (seen_parts, some)), reduced, total, catalogue, settings)

    part_levels = np.where(is_apart & seen_parts.culled, levels.CULLED, 0).astype(np.int8)
    part_levels[some], part_triangles[some] = picked[len(rows) :], triangles[len(rows) :]
    picked, triangles, reduced = picked[: len(rows)], triangles[: len(rows)], reduced[: len(rows)]
    picked[real[rows]] = 0
    chosen[rows], counts[rows[reduced], TRIANGLES] = picked, triangles[reduced]
    # Bringing an object back is slow, so while the view moves a stand-in stays one even at full detail.
    stays = (inventory.visibility.hidden | inventory.visibility.disabled) & in_motion
    separated = by_parts & (stays | (table.static & many))
    if len(owners):
        chosen[by_parts & has_chain] = 0
        separated[owners[part_levels != 0]] = True
        np.subtract.at(counts[:, TRIANGLES], owners, seen_parts.triangles - part_triangles)

    stand_in_levels = np.full(len(chosen), -1, np.int8)
    stand_in_levels[members & drawn & (at_full_detail | stays) & ~separated] = 0
    coarse = reduced & (picked > 0)
    stand_in_levels[rows[coarse]] = picked[coarse]
    held = {reason: mask & (has_chain | has_parts) for reason, mask in must_stay_real.items()}
    for reason in set(measures.parts.problems.values()):
        held[reason] = np.isin(table.contents, [key for key, why in measures.parts.problems.items() if why is reason])
    shapes = measures.parts.numbers[indices]
    by_part = PartDetail(indices, owners, shapes, part_levels, seen_parts.triangles, measures.parts.reasons)
    without = (
        {row: why for row, why in measures.chains.reasons.items() if not has_parts[row]}
        if len(owners)
        else measures.chains.reasons
    )
    return Detail(members, many, stand_in_levels, separable, separated, by_part, error, fits, has_chain, held, without)


def _may_be_stood_in_for(
    view_layer: ViewLayer, inventory: Inventory, wanted: Array, real: Array
) -> tuple[Array, dict[Reason, Array]]:
    """Which of the wanted objects may, and what keeps others from it."""
    allowed = wanted & inventory.visibility.shown & inventory.visibility.in_scope
    if not allowed.any():
        return allowed, {}
    must_stay_real = dict(inventory.appearance(view_layer).must_stay_real)
    if reason := eligibility.for_stand_ins(viewports.scene_of(view_layer)):
        must_stay_real[reason] = allowed.copy()
    for mask in (real, *must_stay_real.values()):
        allowed &= ~mask
    return allowed, must_stay_real


def _with_sources_in_use(inventory: Inventory) -> Array:
    """The objects that place one that is selected. A prototype would count as a user of it, and of its mesh."""
    parts, visibility = inventory.measures.parts, inventory.visibility
    found = np.zeros(len(parts.ready) + 1, bool)
    if (busy := visibility.selected | visibility.edited).any():
        found[parts.owners[np.isin(parts.sources, inventory.table.uids[busy])[parts.numbers]]] = True
    return found[:-1]


def _is_better_whole(objects: Sighting, parts: Sighting, owners: Array, catalogue: Catalogue, settings: Any) -> Array:
    """Which meshes with tiles are so far away that a level of the whole has fewer triangles."""
    found = np.zeros(len(objects.chains), bool)
    if len(tiles := np.flatnonzero(objects.chains[owners] >= 0)):
        rows, inverse = np.unique(owners[tiles], return_inverse=True)
        tiles, inverse = tiles[~parts.culled[tiles]], inverse[~parts.culled[tiles]]
        whole, apart = (
            _pick([pair], np.empty(0), 0, catalogue, settings)[1] for pair in ((objects, rows), (parts, tiles))
        )
        found[rows] = whole <= np.bincount(inverse, apart, len(rows))
    return found


def _pick(
    groups: Any, reduced: Array, total: int, catalogue: Catalogue, settings: Any
) -> tuple[Array, Array, float, bool]:
    """For these rows of these sightings: the levels and their triangles. Also the error, and whether the budget holds.

    `total` is what would be drawn with no levels, or 0 for no budget. Only those that are `reduced` can lower it.
    """
    errors = np.concatenate([seen.errors(rows, catalogue.errors, settings.off_screen_factor) for seen, rows in groups])
    full, chains, previous = (
        np.concatenate([getattr(seen, name)[rows] for seen, rows in groups]) for name in ("triangles", "chains", "tags")
    )
    triangles, each = np.column_stack([full, catalogue.triangles.take(chains, axis=0)]), np.arange(len(full))
    error, fits = settings.pixel_error, True
    picked = levels.by_error(errors, error, previous)
    if total and triangles[each, picked][reduced].sum() > (
        room := settings.triangle_budget - total + full[reduced].sum()
    ):
        error, fits = levels.error_to_fit(errors[reduced], triangles[reduced], error, room)
        picked = levels.by_error(errors, error, np.full(len(full), levels.UNTAGGED))
    return picked, triangles[each, picked], error, fits
