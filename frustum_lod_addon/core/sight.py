"""What a camera makes of an array of boxes: which it sees, and how large."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .arrays import Array
from .boxes import CUBE_CORNERS, Boxes
from .context import CameraContext
from .frustum import OUTSIDE


@dataclass(frozen=True)
class Sight:
    states: Array
    scales: Array  # pixels per world unit; NaN where the bounds are unknown
    distances: Array  # from the nearest eye

    def pixels(self, boxes: Boxes) -> Array:
        """The length of each box's diagonal on screen."""
        return 2 * boxes.radii * self.scales


def look(context: CameraContext, boxes: Boxes, margin: float = 0.0, sides_only: bool = False) -> Sight:
    """Boxes in view are sized at their nearest depth, the others at their distance.

    Depth means nothing for what is beside or behind the camera.
    """
    states = context.widened(margin).classify_oriented(boxes, sides_only)
    gaps = [boxes.gaps(eye.position) for eye in context.frusta]
    scales = reduce(np.maximum, (eye.scale_at(gap) for eye, gap in zip(context.frusta, gaps, strict=True)))
    rows = np.flatnonzero(states != OUTSIDE)
    seen = boxes[rows]
    scales[rows] = reduce(np.maximum, (eye.nearest_scale(seen) for eye in context.frusta))
    return Sight(states, scales, reduce(np.minimum, gaps))


def blurred_into_view(context: CameraContext, boxes: Boxes, aperture: float, focus: float) -> Array:
    """Which boxes may show through an aperture of this radius, whose rays meet at the depth in focus."""
    farthest = boxes.gaps(context.position) + 2 * boxes.radii
    return context.classify_spheres(boxes.centres, boxes.radii + aperture * np.maximum(1, farthest / focus)) != OUTSIDE


def behind(context: CameraContext, boxes: Boxes, depths: Array) -> Array:
    """Which boxes lie wholly behind the (rows, columns) depths that cover the frame. The others may be seen."""
    # With the boxes along the last axis, the least of eight corners is many times as fast.
    matrix = np.r_[context.view_projection[[0, 1, 3]], -context.view[2:3]]
    spread = (matrix[:, :3] @ boxes.axes.reshape(-1, 3).T).reshape(4, -1, 3).transpose(0, 2, 1)
    corners = CUBE_CORNERS @ spread + (matrix[:, :3] @ boxes.centres.T + matrix[:, 3:])[:, None]
    nearest, found = corners[3].min(axis=0), np.zeros(len(boxes), bool)
    rows = np.flatnonzero(nearest > max(depths.min(), 0))
    corners, size = corners[:3].take(rows, axis=2), np.array(depths.shape[::-1])[:, None]
    places = corners[:2] / corners[2]
    low, high = (
        ((each + 1) / 2 * size).clip(0, size - 1).astype(np.int64) for each in (places.min(axis=1), places.max(axis=1))
    )
    deepest = _largest_within(depths, low, high + 1)
    # The margin keeps a wall from hiding itself, and what lies flat on it.
    found[rows] = nearest[rows] > 1.001 * deepest
    return found


def _largest_within(values: Array, starts: Array, ends: Array) -> Array:
    """The largest value in each rectangle, from its (2, n) columns and rows. Four windows of one size cover it."""
    if not starts.size:
        return np.empty(0)
    across, up = np.log2(ends - starts).astype(np.int64)
    # Entry [j, i, y, x] has the largest of the 2**j rows and 2**i columns from there.
    table = np.empty((up.max() + 1, across.max() + 1, *values.shape), np.float32)
    table[0, 0] = values
    for i in range(1, table.shape[1]):
        step, table[0, i] = 1 << (i - 1), table[0, i - 1]
        np.maximum(table[0, i, :, :-step], table[0, i - 1, :, step:], out=table[0, i, :, :-step])
    for j in range(1, table.shape[0]):
        step = 1 << (j - 1)
        table[j, :, -step:] = table[j - 1, :, -step:]
        np.maximum(table[j - 1, :, :-step], table[j - 1, :, step:], out=table[j, :, :-step])
    columns, rows = (starts[0], ends[0] - (1 << across)), (starts[1], ends[1] - (1 << up))
    return np.max([table[up, across, y, x] for y in rows for x in columns], axis=0)
