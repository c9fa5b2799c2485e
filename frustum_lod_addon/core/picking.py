"""Which of many points are in front. Each is a disc on screen: its place in pixels, its depth, and its radius."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, transform
from .context import CameraContext

_REACH = 10  # pixels from the pointer, where it is over no point
_CELL_SIZES = (2, 4, 8, 16, 32, 64)
# A point is covered by one that is nearer by this many times their distance across the screen.
_STEEPEST = 4


@dataclass(frozen=True)
class Discs:
    rows: Array  # those of the points that are in view
    x: Array
    y: Array
    depths: Array
    radii: Array  # in pixels
    scales: Array  # pixels per unit

    @classmethod
    def of(cls, view: CameraContext, matrix: Array, positions: Array, radii: Array) -> "Discs":
        to_clip = (view.view_projection @ matrix).astype(np.float32)
        x, y, z, w = to_clip[:, :3] @ positions.T + to_clip[:, 3:]
        rows = np.flatnonzero((np.abs(x) < w) & (np.abs(y) < w) & (np.abs(z) <= w))
        depths = -transform(view.view @ matrix, positions[rows])[:, 2]
        x, y = ((along[rows] / w[rows] + 1) * size / 2 for along, size in ((x, view.width), (y, view.height)))
        scales = view.scale_at(depths)
        return cls(rows, x, y, depths, radii[rows] * scales * np.linalg.norm(matrix[:3, 0]), scales)

    def under(self, x: float, y: float) -> int | None:
        """The index of the disc that a click here means: the nearest to it on the foremost surface."""
        distances = np.hypot(self.x - x, self.y - y)
        for reach in (np.maximum(self.radii, 2), _REACH):
            if len(near := np.flatnonzero(distances <= reach)):
                first = near[self.depths[near].argmin()]
                thickness = _STEEPEST * max(self.radii[first], 2) / self.scales[first]
                near = near[self.depths[near] <= self.depths[first] + thickness]
                return int(near[distances[near].argmin()])
        return None

    def in_front(self) -> Array:
        """The rows of the points that no others cover."""
        is_covered = np.zeros(len(self.rows), bool)
        for size in _CELL_SIZES:
            large = np.flatnonzero(self.radii >= size / 2) if size > _CELL_SIZES[0] else np.arange(len(self.rows))
            if not len(large):
                break
            cells = (self.y / size).astype(np.int64) * (int(self.x.max() / size) + 1) + (self.x / size).astype(np.int64)
            nearest = np.full(cells.max() + 1, np.inf)
            np.minimum.at(nearest, cells[large], self.depths[large])
            is_covered |= self.depths > nearest[cells] + _STEEPEST * size / self.scales
        return self.rows[~is_covered]
