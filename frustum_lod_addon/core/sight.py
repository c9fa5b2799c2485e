"""What a camera makes of an array of boxes: which it sees, and how large."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .arrays import Array
from .boxes import Boxes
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
    corners = context.project(boxes.corners().reshape(-1, 3)).reshape(-1, 8, 3)
    nearest, found = corners[..., 2].min(axis=1), np.zeros(len(boxes), bool)
    rows = np.flatnonzero(nearest > max(depths.min(), 0))
    last = np.array(depths.shape[::-1]) - 1
    cells = (corners[rows, :, :2] / (context.width, context.height) * (last + 1)).clip(0, last).astype(np.int64)
    spans = np.c_[cells.min(axis=1), cells.max(axis=1) + 1].tolist()
    # The margin keeps a wall from hiding itself.
    found[rows] = nearest[rows] > 1.001 * np.array([depths[y0:y1, x0:x1].max() for x0, y0, x1, y1 in spans])
    return found
