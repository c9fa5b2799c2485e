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
