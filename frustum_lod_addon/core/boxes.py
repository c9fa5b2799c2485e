"""Oriented boxes, as arrays."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from .arrays import Array, overlaps

CUBE_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
CUBE_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
CUBE_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


@dataclass
class Boxes:
    """A box whose bounds are unknown has a radius that is not finite."""

    centres: Array  # (n, 3)
    axes: Array  # (n, 3, 3): three half-edge vectors, which shear may leave oblique
    radii: Array  # (n,): of a sphere around the box

    @classmethod
    def placed(cls, bounds: Array, matrices: Array) -> "Boxes":
        """From local (n, 2, 3) lowest and highest corners, and (n, 4, 4) or (1, 4, 4) world matrices."""
        with np.errstate(invalid="ignore", over="ignore"):
            middle, half = (bounds[:, 1] + bounds[:, 0]) / 2, (bounds[:, 1] - bounds[:, 0]) / 2
            linear = matrices[:, :3, :3]
            centres = np.einsum("...ij,...j->...i", linear, middle) + matrices[:, :3, 3]
            axes = np.multiply(linear.transpose(0, 2, 1), half[:, :, None], order="C")
            radii = np.sqrt(overlaps(axes).sum(axis=0))
            unknown = ~np.isfinite(radii + centres.sum(axis=1))
        centres[unknown], axes[unknown], radii[unknown] = np.nan, np.nan, np.nan
        return cls(centres, axes, radii)

    def __len__(self) -> int:
        return len(self.radii)

    def __getitem__(self, rows: Array) -> "Boxes":
        """The boxes with these row numbers. `take` is several times as fast as indexing."""
        return Boxes(*(values.take(rows, axis=0) for values in (self.centres, self.axes, self.radii)))

    def first(self, count: int) -> "Boxes":
        return Boxes(self.centres[:count], self.axes[:count], self.radii[:count])

    def __setitem__(self, rows: Array, boxes: "Boxes") -> None:
        self.centres[rows], self.axes[rows], self.radii[rows] = boxes.centres, boxes.axes, boxes.radii

    def corners(self) -> Array:
        return self.centres[:, None] + CUBE_CORNERS @ self.axes

    def reach(self, directions: Array) -> Array:
        """(k, n): how far each box extends from its centre along each of k directions."""
        along = np.abs(directions @ self.axes.reshape(-1, 3).T)
        return along[:, 0::3] + along[:, 1::3] + along[:, 2::3]

    def extents(self) -> tuple[Array, Array]:
        """The lowest and highest corners, along the world's axes."""
        half = np.abs(self.axes).sum(axis=1)
        return self.centres - half, self.centres + half

    def gaps(self, point: Array) -> Array:
        """The distance from a point to each box's sphere; negative within it."""
        # Column by column is three times as fast as subtracting rows of three.
        x, y, z = ((column - value) ** 2 for column, value in zip(self.centres.T, point, strict=True))
        x += y
        x += z
        return np.sqrt(x) - self.radii
