"""How far two pictures differ, without their sampling noise.

Each is rendered with two seeds. The noise of the two differences is unrelated, so in the mean of their product it
cancels, and the true error is left.
"""

from collections.abc import Sequence

import numpy as np

from .arrays import Array

OFF_BY = 0.1
# What equal pictures get, since JSON has no infinity.
BEST_PSNR = 100.0
_TILES_ALONG, _SMALLEST_TILE = 16, 32


class Difference:
    def __init__(self, first: Sequence[Array], second: Sequence[Array]) -> None:
        """Each is a picture by one or two seeds. With one, any noise counts as error."""
        changes = [_weighted(other) - _weighted(one) for one, other in zip(first, second, strict=True)]
        product = changes[0] * changes[-1]
        self.squared: Array = product[..., :3].mean(axis=2)
        large = (np.abs(changes[0]) > OFF_BY) & (np.abs(changes[-1]) > OFF_BY)
        # Noise makes the two disagree as often as it makes them agree.
        self._off: Array = np.sign((np.sign(product) * large).sum(axis=2))
        self.sizes: Array = np.sqrt(product.clip(min=0).max(axis=2))

    def figures(self) -> dict[str, float]:
        return {
            "psnr": _decibels(float(self.squared.mean(dtype=np.float64))),
            "off_percent": max(100 * float(self._off.mean()), 0.0),
            "worst_tile": _decibels(float(self._tiles().max())),
        }

    def worst_pixels(self, count: int) -> Array:
        """(count, 2): the x and y of pixels, drawn by their share of the error in the tiles that are truly off."""
        tiles = self._tiles()
        weights = (self.squared.clip(min=0) * (tiles >= tiles.max() / 4)).ravel().astype(np.float64)
        if not weights.any():
            return np.empty((0, 2), np.int64)
        chosen = np.random.default_rng(0).choice(len(weights), count, p=weights / weights.sum())
        return np.column_stack(np.unravel_index(chosen, self.squared.shape)[::-1])

    def _tiles(self) -> Array:
        """For each pixel, the mean squared error of its tile."""
        side = max(max(self.squared.shape) // _TILES_ALONG, _SMALLEST_TILE)
        rows, columns = (np.arange(size) * max(size // side, 1) // size for size in self.squared.shape)
        numbers = (rows[:, None] * (columns[-1] + 1) + columns).ravel()
        means = np.bincount(numbers, self.squared.ravel()) / np.bincount(numbers)
        return means[numbers].reshape(self.squared.shape)


def _decibels(squared: float) -> float:
    return min(-10 * float(np.log10(squared)), BEST_PSNR) if squared > 0 else BEST_PSNR


def _weighted(pixels: Array) -> Array:
    """With colour weighted by alpha."""
    return np.dstack([pixels[..., :3] * pixels[..., 3:], pixels[..., 3]])
