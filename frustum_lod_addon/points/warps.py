"""Reproject points as they stream. Blender's process cannot load pyproj, so a polynomial stands for it."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from ..core.arrays import Array
from ..core.octree import Octree

_MOST_TERMS, _SAMPLES = 12, 25


@dataclass(frozen=True, eq=False)
class Warp:
    bounds: Array  # (2, 3), within which it holds
    heights: float  # what they are multiplied by
    weights: Array  # (terms, terms, 2)

    @classmethod
    def fitted(cls, exact: Callable[[Array], Array], bounds: Array, tolerance: float) -> "Warp | None":
        """The simplest that is right to within the tolerance, if any is. `exact` takes and gives (n, 3) places."""
        u, v = np.mgrid[-1 : 1 : _SAMPLES * 1j, -1 : 1 : _SAMPLES * 1j].reshape(2, -1)
        places = np.c_[bounds[:, :2].mean(axis=0) + np.ptp(bounds[:, :2], axis=0) / 2 * np.c_[u, v], np.ones(len(u))]
        true = exact(places)
        for terms in range(2, _MOST_TERMS + 1) if np.isfinite(true).all() else ():
            weights = np.linalg.lstsq(chebyshev.chebvander2d(u, v, [terms - 1] * 2), true[:, :2], rcond=None)[0]
            found = cls(bounds, float(true[0, 2]), weights.reshape(terms, terms, 2))
            if np.abs(found.of(places) - true).max() <= tolerance:
                return found
        return None

    @classmethod
    def of_text(cls, text: str) -> "Warp":
        numbers = np.frombuffer(base64.urlsafe_b64decode(text), "<f8")
        terms = round(((len(numbers) - 7) / 2) ** 0.5)
        return cls(numbers[:6].reshape(2, 3), float(numbers[6]), numbers[7:].reshape(terms, terms, 2))

    def as_text(self) -> str:
        numbers = np.r_[self.bounds.ravel(), self.heights, self.weights.ravel()]
        return base64.urlsafe_b64encode(numbers.astype("<f8").tobytes()).decode()

    def of(self, places: Array) -> Array:
        u, v = ((places[:, :2] - self.bounds[:, :2].mean(axis=0)) / (np.ptp(self.bounds[:, :2], axis=0) / 2)).T
        return np.c_[chebyshev.chebval2d(u, v, self.weights).T, places[:, 2] * self.heights]

    def of_tree(self, tree: Octree) -> Octree:
        """A cube of degrees is far larger than its points, so no spacing is taken to be larger than its node."""
        low, high = np.clip(tree.bounds, *self.bounds).swapaxes(0, 1)
        shares = np.c_[np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T, np.arange(9) % 2]
        moved = self.of((low[:, None] + shares * (high - low)[:, None]).reshape(-1, 3)).reshape(len(low), -1, 3)
        sizes = np.ptp(moved, axis=1)
        bounds = np.stack([moved.min(axis=1) - sizes / 100, moved.max(axis=1) + sizes / 100], axis=1)
        stretch = max((sizes[0, :2] / np.maximum(high - low, 1e-300)[0, :2]).max(), self.heights)
        return replace(tree, bounds=bounds, spacings=np.minimum(tree.spacings * stretch, sizes.max(axis=1)))
