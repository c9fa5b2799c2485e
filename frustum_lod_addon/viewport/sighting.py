"""What the view makes of the parts, before any gets a level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import OUTSIDE, CameraContext, levels, sight
from ..core.arrays import Array
from ..core.boxes import Boxes
from .inventory.parts import ViewportParts


@dataclass(frozen=True)
class Sighting:
    """With a row for each object, and then for each piece of those that are drawn."""

    parts: ViewportParts
    indices: Array  # in `parts`
    states: Array
    scales: Array  # pixels per unit of the part's own shape
    pixels: Array
    culled: Array

    def of(self, column: Array) -> Array:
        """A copy of its rows of a column of `parts`. Copying the objects' is several times as fast as indexing."""
        count = self.parts.object_count
        return np.concatenate([column[:count], column[self.indices[count:]]])

    def needed_scales(self, rows: Array, off_screen_factor: float) -> Array:
        return self.scales[rows] / np.where(self.states[rows] == OUTSIDE, off_screen_factor, 1)


def look(
    parts: ViewportParts, shown: Array, may_cull: Array, context: CameraContext, settings: Any, keeps_outside: bool
) -> Sighting:
    """Both masks are of the objects."""

    def at(indices: Array, boxes: Boxes, stretches: Array) -> tuple[Array, ...]:
        seen = sight.look(context, boxes, settings.margin, settings.sides_only)
        states, pixels = seen.states, seen.pixels(boxes)
        culled = np.zeros(len(states), bool) if keeps_outside else states == OUTSIDE
        if settings.max_distance and not context.panoramic:
            too_far = seen.distances > settings.max_distance
            states[too_far] = OUTSIDE
            culled |= too_far
        if settings.min_pixels and not context.panoramic:
            # Without a small tile, a surface would have a hole.
            culled |= levels.too_small(pixels, settings.min_pixels, parts.levels[indices]) & ~parts.is_tile[indices]
        return indices, states, seen.scales * stretches, pixels, culled

    count = parts.object_count
    *found, culled = at(np.arange(count), parts.boxes.first(count), parts.stretches[:count])
    found.append(culled & may_cull)
    if len(pieces := parts.pieces_of(shown & ~found[-1])):
        of_pieces = at(pieces, parts.boxes[pieces], parts.stretches[pieces])
        found = list(map(np.concatenate, zip(found, of_pieces, strict=True)))
    return Sighting(parts, *found)
