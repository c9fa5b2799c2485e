"""How far two pictures differ, without their sampling noise.

Each is rendered with two seeds. The noise of the two differences is unrelated, so in the mean of their product it
cancels, and the true error is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array

OFF_BY = 0.1
# What equal pictures get, since JSON has no infinity.
BEST_PSNR = 100.0
_TILES_ALONG, _SMALLEST_TILE, _LARGEST_TILE = 16, 32, 120
# Limits count by cells. Blame also looks at where in a cell its error lies.
_SPOTS_ALONG = 4
SPOTS = _SPOTS_ALONG**2

Grid = tuple[int, int]  # rows and columns


@dataclass(frozen=True)
class Estimate:
    values: Array
    variances: Array  # the squares of their standard errors
    spots: Array | None = None  # the values of each cell's spots, along a last axis
    noises: Array | None = None  # the part of the variances that is sampling noise
    unshared: Array | None = None  # more variances: the other seed might have had what only one has

    def surely_beyond(self, most: Array) -> "Estimate":
        """What is over these values by more than two standard errors."""
        beyond = self.values - 2 * np.sqrt(self.variances) - most
        return Estimate(beyond.clip(min=0), 0 * beyond)

    def means(self) -> "Estimate":
        """Of each picture's cells."""
        return Estimate(self.values.mean(axis=(1, 2)), self.variances.mean(axis=(1, 2)) / self.values[0].size)

    def regions(self) -> "Estimate":
        return Estimate(regions(self.values), regions(self.variances) / 4)

    def noise_of_regions(self) -> Array:
        """As a standard error. Noise comes in rare, bright pixels, so its neighbours' counts if that is more."""
        noises = 0 * self.variances if self.noises is None else self.noises
        around = regions(regions(np.pad(noises, ((0, 0), (1, 1), (1, 1)), "edge")))
        return np.sqrt(np.maximum(regions(noises), regions(around)) / 4)


class Difference:
    def __init__(self, changes: Sequence[Array]) -> None:
        """What has changed in each pixel and channel, by one seed or by pairs. With one, any noise counts as error."""
        halves = changes[::2], changes[1::2] if len(changes) > 1 else changes
        one, other = (np.mean(each, axis=0) if len(each) > 1 else each[0] for each in halves)
        self._product, self._has_noise = one * other, len(changes) > 1
        self._squared: Array = np.einsum("yxc->yx", self._product) / self._product.shape[2]
        self._unshared: Array = np.einsum("yxc->yx", (one - other) ** 2) / 2 / self._product.shape[2]
        # Noise makes the two disagree as often as it makes them agree.
        agreed = (np.sign(a * b) * (np.abs(a) > OFF_BY) * (np.abs(b) > OFF_BY) for a, b in zip(*halves, strict=True))
        self._off: Array = np.mean([np.sign(np.einsum("yxc->yx", each)) for each in agreed], axis=0)

    @classmethod
    def between(cls, first: Sequence[Array], second: Sequence[Array]) -> "Difference":
        """Each is an RGBA picture by one or two seeds. Colour is weighted by alpha."""
        pairs = zip(first, second, strict=True)
        return cls([other[..., :3] * other[..., 3:] - one[..., :3] * one[..., 3:] for one, other in pairs])

    def sizes(self) -> Array:
        return np.sqrt(self._product.clip(min=0).max(axis=2))

    def figures(self) -> dict[str, float]:
        grid = grid_of(self._squared.shape)
        errors = self.errors(grid).values[None]
        return figures(errors, self.off(grid).values[None], regions(errors))

    def errors(self, grid: Grid) -> Estimate:
        """The mean squared error of each cell."""
        spots = spots_of(self._squared.shape, grid).ravel()
        counts, sums = (np.bincount(spots, each, grid[0] * grid[1] * SPOTS) for each in (None, self._squared.ravel()))
        return replace(self._by_cell(self._squared, grid), spots=(sums / counts.clip(min=1)).reshape(*grid, SPOTS))

    def off(self, grid: Grid) -> Estimate:
        """The share of each cell's pixels that are off."""
        return self._by_cell(self._off, grid)

    def table(self, grid: Grid) -> Array:
        """Both as one array of (rows, columns, numbers), for `estimates`."""
        errors, off = self.errors(grid), self.off(grid)
        # A true error is never negative, and noise is so half of the time.
        noises = 2 * self._by_cell(self._squared.clip(max=0) ** 2, grid).values * grid[0] * grid[1] / self._squared.size
        doubts = errors.variances, noises, self._by_cell(self._unshared, grid).variances
        return np.dstack([off.values, off.variances, errors.values, *doubts, np.asarray(errors.spots)])

    def _by_cell(self, values: Array, grid: Grid) -> Estimate:
        cells, values = cells_of(values.shape, grid).ravel(), values.ravel()
        counts, sums, squares = (np.bincount(cells, each, grid[0] * grid[1]) for each in (None, values, values**2))
        counts = counts.clip(min=1)
        variances = (squares / counts - (sums / counts) ** 2).clip(min=0) / counts * self._has_noise
        return Estimate((sums / counts).reshape(grid), variances.reshape(grid))


def estimates(tables: Array) -> tuple[Estimate, Estimate]:
    """The errors of some pictures, and the shares of their pixels that are off."""
    errors = Estimate(tables[..., 2], tables[..., 3], tables[..., 6:], tables[..., 4], tables[..., 5])
    return errors, Estimate(tables[..., 0], tables[..., 1])


def figures(errors: Array, off: Array, by_region: Array) -> dict[str, float]:
    """The worst of some pictures, from their cells and their regions."""
    tiles = by_region[:, ::2, ::2]
    return {
        # Noise may cancel the sum, but a picture has at least the error of its worst tile.
        "psnr": _decibels(float(max(errors.mean(axis=(1, 2)).max(), tiles.max() / tiles[0].size))),
        "off_percent": max(100 * float(off.mean(axis=(1, 2)).max()), 0.0),
        "worst_tile": _decibels(float(tiles.max())),
    }


def grid_of(shape: tuple[int, ...]) -> Grid:
    """The cells of a picture. A tile is two by two of them."""
    side = min(max(max(shape[:2]) // _TILES_ALONG, _SMALLEST_TILE), _LARGEST_TILE)
    return 2 * max(shape[0] // side, 1), 2 * max(shape[1] // side, 1)


def cells_of(shape: tuple[int, ...], grid: Grid) -> Array:
    """The number of each pixel's cell."""
    rows, columns = (np.arange(size) * count // size for size, count in zip(shape, grid, strict=False))
    return rows[:, None] * grid[1] + columns


def spots_of(shape: tuple[int, ...], grid: Grid) -> Array:
    """The number of each pixel's spot. Those of a cell follow one another."""
    pairs = zip(shape, grid, strict=False)
    rows, columns = (np.arange(size) * count * _SPOTS_ALONG // size % _SPOTS_ALONG for size, count in pairs)
    return cells_of(shape, grid) * SPOTS + rows[:, None] * _SPOTS_ALONG + columns


def regions(cells: Array) -> Array:
    """The mean of every two by two cells. They overlap, so that a spot cannot hide on the corner of four tiles."""
    return (cells[..., 1:, 1:] + cells[..., 1:, :-1] + cells[..., :-1, 1:] + cells[..., :-1, :-1]) / 4


def _decibels(squared: float) -> float:
    return min(-10 * float(np.log10(squared)), BEST_PSNR) if squared > 0 else BEST_PSNR
