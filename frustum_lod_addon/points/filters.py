"""Which points of a survey are shown: its crop, and its classes."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, transform

# In LAS, such a point counts as deleted.
WITHHELD = 0b100


@dataclass(frozen=True)
class Filter:
    hidden_classes: tuple[int, ...] = ()
    to_crop: tuple[float, ...] = ()  # a 4x4 matrix, from the files' coordinates to a cube from -1 to 1

    def __bool__(self) -> bool:
        return bool(self.hidden_classes or self.to_crop)

    def keeps(self, records: Array, places: Array) -> Array:
        kept = np.isin(np.arange(256), self.hidden_classes, invert=True)[records["classification"]]
        if self.to_crop:
            x, y, z = np.abs(transform(np.reshape(self.to_crop, (4, 4)), places)).T
            kept &= (x <= 1) & (y <= 1) & (z <= 1)
        return kept

    def reaches(self, bounds: Array) -> Array:
        """Which of these (n, 2, 3) boxes may have points within the crop."""
        if not self.to_crop:
            return np.ones(len(bounds), bool)
        matrix = np.reshape(self.to_crop, (4, 4))
        reach = (bounds[:, 1] - bounds[:, 0]) / 2 @ np.abs(matrix[:3, :3]).T
        return (np.abs(transform(matrix, bounds.mean(axis=1))) - reach <= 1 + 1e-6).all(axis=1)
