"""What every change has."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...levels.workers import Workers
from ..open_copy import OpenCopy


class Change:
    """One thing that a bake may make lighter, as a ladder of steps. Step 0 is the original.

    `measure` and `make` run on a thread, with the source open, and reach Blender through `workers.ask`. The source is
    opened again to be written, so `apply` and `finish` find data-blocks by their names.
    """

    kind = "meshes"

    def __init__(self, name: str, rows: Sequence[int], count: int, unit: int) -> None:
        """The original has `count` triangles or texels, each of `unit` bytes in a render."""
        self.name, self.unit, self.step = name, unit, 0
        self.rows: Array = np.array(rows, np.int64)  # of the things in the shot that it is part of
        self.reach: Array = np.ones(len(rows))  # for each, how long a unit of its errors is there
        self.counts: Array = np.array([count], np.float64)  # for each step; estimates, until it is made
        self.errors: Array = np.zeros(1)  # for each step, how far off it is likely to be

    @property
    def is_applied(self) -> bool:
        """Whether what was made differs from the original."""
        return self.step > 0

    def measure(self, limit: float, workers: Workers) -> None:
        """Fill in the ladder, unless it is known. The step that will be wanted may have an error of about `limit`."""

    def make(self, step: int, workers: Workers) -> None:
        """Get this step ready to be applied. If there is none so coarse, `self.step` says which it is."""
        self.step = step

    def blocks(self, copy: OpenCopy) -> list[Any]:
        """The data-blocks that `apply` alters."""
        return [copy.objects[self.name]]

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        """Put the step that was made into the open file. It is not called for the original."""
        raise NotImplementedError

    def finish(self, copy: OpenCopy) -> None:
        """After the last `apply`: what cannot be undone."""

    def losses(self, pixels: Array) -> Array:
        """For each step, a first guess at the squared error of the pixels that show it, from its error in pixels."""
        # About what a smooth, lit mesh has. Probes correct it.
        return 1e-3 * pixels**2

    def _halving(self, step: int, error: float, fewest: int) -> None:
        """A ladder whose steps halve the count and double the error, from one step that was measured."""
        steps = np.arange(max(int(np.log2(max(self.counts[0] / fewest, 1))) + 2, step + 1))
        self.counts, self.errors = self.counts[0] * 0.5**steps, error * 2.0 ** (steps - step) * (steps > 0)

    def _reached(self, step: int, wanted: int, count: int) -> None:
        if step < wanted:
            self.counts, self.errors = self.counts[: step + 1], self.errors[: step + 1]
        self.step, self.counts[step] = step, count
