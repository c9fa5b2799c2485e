"""The level of each part that has a chain, and which of them are drawn as stand-ins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blender.measure import TRIANGLES
from ..core import levels
from ..core.arrays import Array
from ..levels import eligibility
from ..levels.reasons import Reason
from .inventory.appearance import MAX_COLOURS
from .inventory.reader import Inventory
from .sighting import Sighting
from .situation import Situation

# From this many still objects, Blender's evaluation of them costs more than an update. They are then disabled, and
# even those at full detail are stood in for, since switching real ones has Blender rebuild its relations.
MANY = 200


@dataclass(frozen=True)
class Detail:
    # For each part that has been looked at. The objects come first.
    indices: Array  # in the table of parts
    owners: Array
    levels: Array
    triangles: Array  # at full detail
    shapes: Array
    stand_ins: Array  # the rows of those that are drawn as one
    scales: Array  # for each of `stand_ins`: pixels for each of its own units, and fewer off screen
    # For each object
    as_whole: Array  # may get one stand-in: it has levels, or is one of too many to draw one by one
    is_drawn: Array  # itself or as stand-ins
    allowed: Array  # may be stood in for, whatever the view
    is_stood_in_for: Array
    has_levels: Array
    has_pieces: Array
    is_scatter: Array  # its stand-in is an object of its own, whose nodes choose for each instance
    reasons: Array  # why it has no chain
    piece_reasons: list[Reason | None]  # the same for the shapes that follow the objects' own
    held_at_full: dict[Reason, Array]  # have levels or pieces, and are drawn without them
    many: bool
    pixel_error: float  # as the triangle budget has raised it


def choose(now: Situation, seen: Sighting, chosen: Array, counts: Array, real: Array) -> Detail:
    """Write the levels by error into `chosen`, and their triangles into `counts`. `real` objects get full detail."""
    settings, inventory, table, visibility = now.settings, now.inventory, now.inventory.table, now.inventory.visibility
    parts, count = seen.parts, len(chosen)
    has_chain, has_pieces, drawn = parts.chains[:count] >= 0, parts.has_pieces, ~seen.culled[:count]
    many = int(np.count_nonzero(visibility.shown & visibility.in_scope & table.is_still)) >= MANY
    # With a mask on both sides, `&` is many times as fast as with a single truth value.
    still = table.is_still & np.full(count, many)
    even_in_full = still & table.is_still_mesh & table.has_common_mesh & inventory.measures.is_known
    is_character = inventory.measures.is_character
    as_whole = has_chain | even_in_full | is_character
    if now.images:
        as_whole |= now.images.of_objects & (table.meshes != 0) & ~table.emits
        even_in_full |= now.images.of_objects
    is_scatter = inventory.measures.is_scatter & np.full(count, not now.context.panoramic)
    as_whole, has_pieces = as_whole & ~is_scatter, has_pieces & ~is_scatter
    allowed, must_stay_real = _may_be_stood_in_for(now, as_whole | has_pieces | is_scatter, real)
    for row in np.flatnonzero(allowed & is_scatter).tolist():
        counts[row, TRIANGLES] = now.scatter_triangles.get(int(table.uids[row]), counts[row, TRIANGLES])
    by_pieces = allowed & has_pieces
    if by_pieces.any():
        by_pieces &= ~_with_sources_in_use(inventory)
        allowed &= by_pieces | as_whole | is_scatter
        by_pieces &= drawn & ~_is_better_whole(now, seen)

    # An object is drawn either as its one whole part, or as its pieces.
    owners, full = seen.of(parts.owners), seen.of(parts.triangles)
    in_use = np.concatenate([~by_pieces, by_pieces[owners[count:]]])
    in_view = np.flatnonzero(in_use & ~seen.culled)
    rows = in_view[parts.chains[seen.indices[in_view]] >= 0]
    is_reduced, part_levels = allowed[owners[rows]], (in_use & seen.culled) * np.int8(levels.CULLED)
    culled = count + np.flatnonzero(part_levels[count:])
    np.subtract.at(counts[:, TRIANGLES], owners[culled], full[culled])
    total = int(counts[visibility.shown & drawn, TRIANGLES].sum()) if settings.triangle_budget else 0
    picked, triangles, error, fits = pick(now, seen, rows, is_reduced, total)
    if not fits:
        now.notes.append("Even the coarsest levels are over the triangle budget")
    elif error > settings.pixel_error:
        now.notes.append(f"The triangle budget raises the error to {error:.3g} px")
    part_levels[rows] = np.where(real[owners[rows]], 0, picked)
    np.subtract.at(counts[:, TRIANGLES], owners[rows], (full[rows] - triangles) * is_reduced)
    if len(posed := np.flatnonzero(is_character & allowed & drawn)):
        scales = seen.needed_scales(posed, settings.off_screen_factor)
        found = now.characters.choose(inventory, now.view_layer, posed, scales, error, now.modes.attributes)
        part_levels[posed], counts[posed, TRIANGLES] = found
    np.copyto(chosen, part_levels[:count], where=has_chain | (is_character & allowed))

    # Bringing an object back is slow, so while the view moves a stand-in stays one even at full detail.
    # In an optimized scene it stays one at rest too, where any change has Blender smooth the picture all over again.
    stays = now.in_motion or (now.is_live and settings.use_automatic_levels)
    is_stood_in_for = (visibility.hidden | visibility.disabled | even_in_full) if stays else even_in_full
    is_stood_in_for = (is_stood_in_for & (as_whole | by_pieces)) | (by_pieces & still)
    # A prototype at full detail would count as a user of a selected object's mesh.
    is_stood_in_for &= ~(visibility.selected | is_character)
    is_stood_in_for |= is_character & (part_levels[:count] > 0)
    is_stood_in_for[owners[rows[picked > 0]]] = is_stood_in_for[owners[culled]] = True
    is_stood_in_for &= allowed & drawn
    stand_ins = in_view[is_stood_in_for[owners[in_view]]]
    is_stood_in_for |= allowed & drawn & is_scatter
    has_levels = has_chain | is_character
    held = {reason: mask & (has_levels | has_pieces | is_scatter) for reason, mask in must_stay_real.items()}
    for reason in set(parts.layouts.problems.values()):
        held[reason] = np.isin(table.contents, [key for key, why in parts.layouts.problems.items() if why is reason])
    scales = seen.needed_scales(stand_ins, settings.off_screen_factor)
    by_part = seen.indices, owners, part_levels, full, seen.of(parts.shapes), stand_ins, scales
    reasons = inventory.measures.reasons, parts.layouts.reasons
    by_object = as_whole, drawn & visibility.shown, allowed, is_stood_in_for, has_levels, has_pieces, is_scatter
    return Detail(*by_part, *by_object, *reasons, held, many, error)


def _may_be_stood_in_for(now: Situation, wanted: Array, real: Array) -> tuple[Array, dict[Reason, Array]]:
    """Which of the wanted objects may, and what keeps others from it."""
    allowed = wanted & now.inventory.visibility.shown & now.inventory.visibility.in_scope
    if not allowed.any():
        return allowed, {}
    looks = now.inventory.appearance(now.view_layer)
    must_stay_real = {Reason.OWN_DISPLAY: looks.is_special, Reason.TOO_MANY_COLOURS: looks.groups >= MAX_COLOURS}
    if now.modes.materials:
        by_rays, by_materials = now.inventory.own_looks(now.view_layer)
        # A scatter's stand-in has the same Random and properties, for all that is a mesh.
        is_alike = now.inventory.measures.is_scatter & (now.inventory.table.meshes != 0)
        must_stay_real[Reason.OWN_LOOK] = by_rays | (by_materials & ~is_alike)
    if now.modes.solid_attributes or now.modes.solid_shadows:
        own = now.inventory.own_looks_in_solid(attributes=now.modes.solid_attributes, shadows=now.modes.solid_shadows)
        must_stay_real[Reason.OWN_DISPLAY] = looks.is_special | own
    if reason := eligibility.for_stand_ins(now.scene, now.modes):
        must_stay_real[reason] = allowed.copy()
    for mask in (real, *must_stay_real.values()):
        allowed &= ~mask
    return allowed, must_stay_real


def _with_sources_in_use(inventory: Inventory) -> Array:
    """The objects that place one that is selected. A prototype would count as a user of it, and of its mesh."""
    parts, visibility = inventory.parts(), inventory.visibility
    found, pieces = np.zeros(parts.object_count, bool), slice(parts.object_count, None)
    if (busy := visibility.selected | visibility.edited).any():
        found[parts.owners[pieces][np.isin(parts.sources[pieces], inventory.table.uids[busy])]] = True
    return found


def _is_better_whole(now: Situation, seen: Sighting) -> Array:
    """Which meshes with tiles are so far away that a level of the whole has fewer triangles."""
    count, owners = seen.parts.object_count, seen.of(seen.parts.owners)
    found = np.zeros(count, bool)
    if len(tiles := count + np.flatnonzero(seen.parts.chains[owners[count:]] >= 0)):
        rows, tiles = np.unique(owners[tiles]), tiles[~seen.culled[tiles]]
        whole, apart = (pick(now, seen, each)[1] for each in (rows, tiles))
        found[rows] = whole <= np.bincount(owners[tiles], apart, count)[rows]
    return found


def pick(
    now: Situation, seen: Sighting, rows: Array, reduced: Any = (), total: int = 0
) -> tuple[Array, Array, float, bool]:
    """For these rows: the levels and their triangles. Also the error, and whether the budget holds.

    `total` is what would be drawn with no levels, or 0 for no budget. Only those that are `reduced` can lower it.
    """
    catalogue, settings = now.inventory.finder.catalogue, now.settings
    scales, parts = seen.needed_scales(rows, settings.off_screen_factor), seen.parts
    full, chains, previous = (each[seen.indices[rows]] for each in (parts.triangles, parts.chains, parts.levels))
    errors = levels.in_pixels(now.level_errors.take(chains, axis=0), scales)
    triangles, each = np.column_stack([full, catalogue.triangles.take(chains, axis=0)]), np.arange(len(full))
    error, fits = settings.pixel_error, True
    picked = levels.by_error(errors, error, previous)
    room = settings.triangle_budget - total + full[reduced].sum() if total else 0
    if total and triangles[each, picked][reduced].sum() > room:
        error, fits = levels.error_to_fit(errors[reduced], triangles[reduced], error, room)
        picked = levels.by_error(errors, error, np.full(len(full), levels.UNTAGGED))
    return picked, triangles[each, picked], error, fits
