"""The table of parts. A part is one shape at one place: an object, a member of an instance, a particle, or a tile."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .arrays import Array, ragged_range, stretches
from .boxes import Boxes

IDENTITY = np.identity(4)[None]
Entry = tuple[int, int, Array, Array]  # an owner, a shape, its bounds, and its (n, 4, 4) places in the owner's space


class Parts:
    def __init__(self, owners: Array, shapes: Array, bounds: Array, local: Array) -> None:
        """An owner is the object that places a part. The shapes are numbered from the objects' own."""
        self.owners, self.shapes, self.bounds, self.local = owners, shapes, bounds, local
        count = len(owners)
        # In the world, as `place` has left them
        self.matrices, self.stretches = np.empty((count, 4, 4)), np.empty(count)
        self.boxes = Boxes(np.empty((count, 3)), np.empty((count, 3, 3)), np.empty(count))

    @staticmethod
    def of(entries: Iterable[Entry]) -> "Parts":
        *columns, places = zip((0, 0, np.zeros((2, 3)), IDENTITY[:0]), *entries, strict=True)
        owners, shapes, bounds = (np.repeat(each, list(map(len, places)), axis=0) for each in columns)
        return Parts(owners, shapes, bounds, np.concatenate(places))

    @staticmethod
    def of_objects(shapes: Array, bounds: Array) -> "Parts":
        return Parts(np.arange(len(shapes)), shapes, bounds, np.broadcast_to(IDENTITY, (len(shapes), 4, 4)))

    @staticmethod
    def joined(*some: "Parts") -> "Parts":
        columns = ((each.owners, each.shapes, each.bounds, each.local) for each in some)
        return Parts(*map(np.concatenate, zip(*columns, strict=True)))

    def copied_for(self, keys: Array) -> "Parts":
        """For each object, the parts whose owner is its key: all instances of a collection have the same."""
        order = np.argsort(self.owners, kind="stable")
        starts, ends = (np.searchsorted(self.owners[order], keys, side) for side in ("left", "right"))
        owners, found = ragged_range(starts, ends)
        return Parts(owners, *(each.take(order[found], axis=0) for each in (self.shapes, self.bounds, self.local)))

    def place(self, owners: Array, rows: Any = slice(None)) -> None:
        """Put these parts in the world, by the matrices of all the owners."""
        with np.errstate(invalid="ignore", over="ignore"):
            self.matrices[rows] = matrices = owners.take(self.owners[rows], axis=0) @ self.local[rows]
        self.boxes[rows], self.stretches[rows] = Boxes.placed(self.bounds[rows], matrices), stretches(matrices)
