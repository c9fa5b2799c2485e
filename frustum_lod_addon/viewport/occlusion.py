"""Find the objects and parts that opaque surfaces wholly hide."""

import time
from dataclasses import dataclass

import numpy as np

from ..core import OUTSIDE, CameraContext, occlusion, sight
from ..core.arrays import Array, lengths
from ..core.boxes import Boxes
from . import detail
from .inventory.occluders import NONE, Occluders
from .sighting import Sighting
from .situation import Situation

# The most meshes that are considered, the most of their triangles, and the most that are drawn into the cells.
_MOST_MESHES, _MOST_CANDIDATES, _MOST_TRIANGLES = 300, 3000, 400


def hidden(now: Situation, seen: Sighting) -> Array:
    """A mask of the sighting's rows."""
    inventory, context, parts, found = now.inventory, now.context, seen.parts, np.zeros(len(seen.indices), bool)
    if now.is_live and not now.governor.occlusion.should_try(now.in_motion):
        return found
    started, looks, owners = time.perf_counter(), inventory.appearance(now.view_layer), seen.of(parts.owners)
    # What is drawn in front, or with its name, shows through walls. What is drawn as wires hides nothing.
    ordinary = inventory.visibility.shown & inventory.measures.is_known & ~looks.is_special
    solid = ~((looks.colours[:, 3] < 1) | inventory.visibility.edited | inventory.measures.is_due)
    rows = np.flatnonzero(ordinary[owners] & ~seen.culled & (seen.states != OUTSIDE))
    rows = rows[np.isfinite(parts.boxes.radii[seen.indices[rows]]) & ~parts.is_special[seen.indices[rows]]]

    occluders, least = inventory.occluders(), 2 * occlusion.cell_size(context)
    large = rows[solid[owners[rows]] & (seen.pixels[rows] >= least)]
    large = large[occluders.of_shapes[parts.shapes[seen.indices[large]]] != NONE]
    large = large[np.argsort(-seen.pixels[large], kind="stable")[:_MOST_MESHES]]
    numbers = occluders.read(indices := seen.indices[large], now.view_layer.depsgraph, now.in_motion)
    walls = Walls(occluders, numbers, parts.matrices[indices], seen.scales[large], parts.stretches[indices])
    found[rows] = walls.hide(parts.boxes[seen.indices[rows]], context.widened(now.settings.margin))
    if now.is_live:
        rows = np.flatnonzero(found)
        rows = rows[(rows >= parts.object_count) | ~parts.has_pieces[owners[rows]]]
        saving = now.governor.times.of_more(len(rows), _triangles_drawn(now, seen, rows))
        found &= now.governor.occlusion.approves(time.perf_counter() - started, saving)
    return found


@dataclass(frozen=True)
class Walls:
    """The meshes that may hide others, where they are placed."""

    occluders: Occluders
    numbers: Array  # negative for one that hides nothing
    matrices: Array
    scales: Array
    stretches: Array

    def hide(self, boxes: Boxes, context: CameraContext) -> Array:
        """Which boxes every eye has behind a wall, or out of its frame."""
        if not ((self.numbers >= 0).any() and len(boxes)):
            return np.zeros(len(boxes), bool)
        found = np.ones(len(boxes), bool)
        for eye in context.frusta:
            behind = sight.behind(eye, boxes, occlusion.depths(eye, self._triangles(eye)))
            found &= behind | (eye.classify_oriented(boxes) == OUTSIDE) if context.eyes else behind
        return found

    def _triangles(self, eye: CameraContext) -> Array:
        """Those that are likely to cover the most of the frame."""
        rows = np.flatnonzero(self.numbers >= 0)
        scales = self.scales[rows]
        order = np.argsort(-scales, kind="stable")
        rows, least = rows[order], (1.5 * occlusion.cell_size(eye) / np.maximum(scales[order], 1e-30)) ** 2
        owners, corners, areas = self.occluders.larger_than(self.numbers[rows], least, _MOST_CANDIDATES)
        rows = rows[owners]
        if len(areas) > _MOST_TRIANGLES:
            linear = self.matrices[:, :3, :3].take(rows, axis=0)
            offsets = np.einsum("nij,nj->ni", linear, corners[:, 0]) + (self.matrices[:, :3, 3] - eye.position)[rows]
            pixels = areas * (eye.scale_at(lengths(offsets)) * self.stretches[rows]) ** 2
            best = np.argpartition(-pixels, _MOST_TRIANGLES)[:_MOST_TRIANGLES]
            rows, corners = rows[best], corners[best]
        matrices = self.matrices.take(rows, axis=0)
        placed = corners @ matrices[:, :3, :3].transpose(0, 2, 1) + matrices[:, None, :3, 3]
        # The back of a closed mesh adds nothing to its front, unless the eye is within it.
        towards = eye.view[2:3, :3] if eye.parallel else eye.position - placed[:, 0]
        is_front = (np.cross(placed[:, 1] - placed[:, 0], placed[:, 2] - placed[:, 0]) * towards) @ np.ones(3) > 0
        has_front = np.bincount(rows[is_front], minlength=len(self.numbers)) > 0
        return placed[is_front | ~(has_front & np.take(self.occluders.is_closed, self.numbers, mode="clip"))[rows]]


def _triangles_drawn(now: Situation, seen: Sighting, rows: Array) -> int:
    parts = seen.indices[rows]
    has_chain = seen.parts.chains[parts] >= 0
    return int(seen.parts.triangles[parts[~has_chain]].sum() + detail.pick(now, seen, rows[has_chain])[1].sum())
