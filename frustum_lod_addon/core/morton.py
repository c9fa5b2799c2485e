"""Morton order, in which every cell of an octree is one run."""

from collections.abc import Iterable

import numpy as np

from .arrays import Array

MAX_DEPTH = 10
_SPREAD = np.array([int(f"{value:b}", 8) for value in range(1 << MAX_DEPTH)], np.uint32)


def codes(cells: Iterable[Array]) -> Array:
    """From the x, y and z cell numbers. Each octal digit of a code is an octant: x + 2y + 4z."""
    x, y, z = (_SPREAD.take(axis) for axis in cells)
    return x | y << 1 | z << 2
