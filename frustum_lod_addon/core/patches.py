"""Rectangles of a picture's cells, which are rendered on their own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .arrays import Array
from .difference import Grid


@dataclass(frozen=True)
class Patch:
    bottom: int
    top: int  # the row after its last
    left: int
    right: int

    @property
    def grid(self) -> Grid:
        return self.top - self.bottom, self.right - self.left

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.bottom, self.top), slice(self.left, self.right)

    @property
    def area(self) -> int:
        return self.grid[0] * self.grid[1]

    def pixels(self, size: tuple[int, int], grid: Grid) -> list[tuple[int, int]]:
        """Where its rows and its columns start and end, in a picture of this size."""
        return [
            (-(-span.start * pixels // cells), -(-span.stop * pixels // cells))
            for span, pixels, cells in zip(self.cells, size, grid, strict=True)
        ]

    def mask(self, grid: Grid) -> Array:
        found = np.zeros(grid, bool)
        found[self.cells] = True
        return found

    def holds(self, other: "Patch") -> bool:
        return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(self.cells, other.cells, strict=True))

    def joined(self, above: "Patch") -> "Patch":
        return Patch(self.bottom, above.top, min(self.left, above.left), max(self.right, above.right))


def bands(grid: Grid, count: int) -> list[Patch]:
    edges = np.unique(np.linspace(0, grid[0], count + 1).round().astype(int)).tolist()
    return [Patch(bottom, top, 0, grid[1]) for bottom, top in pairwise(edges)]


def covering(mask: Array, most: int) -> list[Patch]:
    """At most so many, one above the other, that hold these cells and few others."""
    rows = [(row, np.flatnonzero(each).tolist()) for row, each in enumerate(mask) if each.any()]
    found = [Patch(row, row + 1, columns[0], columns[-1] + 1) for row, columns in rows]
    while len(found) > 1:
        waste = [low.joined(high).area - low.area - high.area for low, high in pairwise(found)]
        if len(found) <= max(most, 1) and min(waste):
            break
        best = int(np.argmin(waste))
        found[best : best + 2] = [found[best].joined(found[best + 1])]
    return found
