"""Array types and shape checks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Array = NDArray[Any]


def as_points(values: ArrayLike, name: str) -> Array:
    """Return (n, 3) float64. One bare point counts as a list of one."""
    points = np.asarray(values, dtype=np.float64)
    if points.shape in ((3,), (0,)):
        return points.reshape(-1, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name} must have the shape (n, 3), not {points.shape}")
    return points


def as_point_pairs(first: ArrayLike, second: ArrayLike, names: tuple[str, str]) -> tuple[Array, Array]:
    a, b = as_points(first, names[0]), as_points(second, names[1])
    if len(a) != len(b):
        raise InputError(f"{names[0]} has {len(a)} rows, but {names[1]} has {len(b)}")
    return a, b


def transform(matrix: Array, points: Array) -> Array:
    """Put (n, 3) points through an affine 4x4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def stretches(matrices: Array) -> Array:
    """The most that each matrix lengthens anything: exact without shear, and an upper bound with it."""
    return np.sqrt(overlaps(matrices[:, :3, :3].transpose(0, 2, 1)).max(axis=0))


def overlaps(triples: Array) -> Array:
    """(3, n): for each of (n, 3, 3) vectors, the sum of the sizes of its dot products with all three."""
    # Column by column is several times as fast as many small matrix products.
    columns = np.ascontiguousarray(triples.transpose(1, 2, 0))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array([np.abs(np.einsum("dn,jdn->jn", each, columns)).sum(axis=0) for each in columns])


def extent(points: Array) -> Array:
    """The (2, 3) lowest and highest corner. Column by column is several times faster than `axis=0`."""
    if not len(points):
        return np.zeros((2, 3))
    return np.array([(column.min(), column.max()) for column in points.T], dtype=np.float64).T


def normalised(vectors: Array) -> Array:
    return vectors / np.maximum(lengths(vectors), 1e-30)[..., None]


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values)
    totals = weights[order].cumsum()
    return float(values[order[min(int(np.searchsorted(totals, share * totals[-1])), len(order) - 1)]])


def ragged_range(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The whole numbers from each start up to its end. Returns which range each is of, and the numbers."""
    starts, counts = starts.astype(np.int64), (ends - starts).astype(np.int64).clip(min=0)
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (starts - counts.cumsum() + counts)[ranges]


def padded(rows: list[Array], filler: float) -> Array:
    """Rows of different lengths, as one table."""
    table = np.full((len(rows), max(map(len, rows))), filler, np.float64)
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row
    return table
