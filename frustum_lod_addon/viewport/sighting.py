"""What the view makes of the objects and of their parts, before any gets a level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blender.measure import TRIANGLES
from ..core import OUTSIDE, CameraContext, levels, sight
from ..core.arrays import Array
from ..core.boxes import Boxes
from .inventory.reader import Inventory


@dataclass(frozen=True)
class Sighting:
    """With a row for each object, or for each of some parts."""

    boxes: Boxes
    states: Array
    scales: Array  # pixels per world unit
    stretches: Array
    pixels: Array
    culled: Array
    chains: Array  # rows of the catalogue, or -1
    triangles: Array  # at full detail
    tags: Array  # the levels of the last update

    def errors(self, rows: Array, table: Array, off_screen_factor: float) -> Array:
        """Those of each level, in pixels. `table` has the catalogue's."""
        scales = self.scales[rows] * self.stretches[rows]
        scales[self.states[rows] == OUTSIDE] /= off_screen_factor
        return levels.in_pixels(table.take(self.chains[rows], axis=0), scales)


def of_objects(inventory: Inventory, context: CameraContext, settings: Any, keeps_outside: bool) -> Sighting:
    placements, measures = inventory.placements, inventory.measures
    facts = measures.chains.rows, measures.counts[:, TRIANGLES], inventory.table.tags
    return _look(context, settings, keeps_outside, placements.boxes, placements.stretches, *facts, may_be_tiny=True)


def of_parts(
    inventory: Inventory, indices: Array, context: CameraContext, settings: Any, keeps_outside: bool
) -> Sighting:
    parts = inventory.measures.parts
    shapes = parts.numbers[indices]
    facts = parts.chains[shapes], parts.triangles[shapes], parts.tags[indices]
    # Without a small tile, a surface would have a hole.
    boxes, may_be_tiny = parts.boxes[indices], ~parts.is_tile[shapes]
    return _look(context, settings, keeps_outside, boxes, parts.stretches[indices], *facts, may_be_tiny=may_be_tiny)


def _look(
    context: CameraContext,
    settings: Any,
    keeps_outside: bool,
    boxes: Boxes,
    stretches: Array,
    chains: Array,
    triangles: Array,
    tags: Array,
    may_be_tiny: Array | bool,
) -> Sighting:
    if not len(boxes):
        return Sighting(boxes, tags, stretches, stretches, stretches, tags.astype(bool), chains, triangles, tags)
    seen = sight.look(context, boxes, settings.margin, settings.sides_only)
    states, pixels = seen.states, seen.pixels(boxes)
    culled = np.zeros(len(states), bool) if keeps_outside else states == OUTSIDE
    if settings.max_distance and not context.panoramic:
        too_far = seen.distances > settings.max_distance
        states[too_far] = OUTSIDE
        culled |= too_far
    if settings.min_pixels and not context.panoramic:
        culled |= levels.too_small(pixels, settings.min_pixels, tags) & may_be_tiny
    return Sighting(boxes, states, seen.scales, stretches, pixels, culled, chains, triangles, tags)
