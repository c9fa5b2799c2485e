"""What opaque triangles are sure to hide. The frame is cut into cells, and a cell counts only if all of it is covered.

A depth is held as a *nearness*, which is linear across the frame: 1 / depth, or -depth in a parallel view.
"""

import math

import numpy as np

from .arrays import Array, ragged_range
from .context import CameraContext

_CELLS = 3000
# Edges that are this share of their distance apart are one edge: about a fiftieth of a pixel.
_WELD = 1e-5
_MOST_ROUNDS = 4
_MIXERS = np.random.default_rng(0).integers(1 << 62, size=4) | 1  # they make one number of several
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


def cell_size(eye: CameraContext) -> float:
    """In pixels."""
    return math.sqrt(eye.width * eye.height / _CELLS)


def depths(eye: CameraContext, triangles: Array) -> Array:
    """(rows, columns): the depth within which each ray of a cell meets these (n, 3, 3) triangles, or infinity."""
    shape = math.ceil(eye.height / cell_size(eye)), math.ceil(eye.width / cell_size(eye))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        nearness = _Raster(eye, triangles, shape).nearness().reshape(shape)
        return -nearness if eye.parallel else np.where(nearness > 0, 1 / nearness, np.inf)


class _Raster:
    """Corners stay homogeneous, so a triangle that reaches behind the camera needs no clipping.

    Every array has the triangles along its last axis, where numpy is fastest.
    """

    def __init__(self, eye: CameraContext, triangles: Array, shape: tuple[int, int]) -> None:
        self._shape, size = shape, np.array(shape[::-1], np.float64)[:, None]
        # (axis, corner, triangle)
        places = eye.view[:3, :3] @ triangles.transpose(2, 1, 0).reshape(3, -1) + eye.view[:3, 3:]
        corners = eye.projection[[0, 1, 3], :3] @ places + eye.projection[[0, 1, 3], 3:]
        corners[:2] = (corners[:2] + corners[2]) * size / 2
        places, corners = places.reshape(3, 3, -1), corners.reshape(3, 3, -1)
        # Edge k lies opposite corner k, and is positive within the triangle.
        first, second = corners[:, _NEXT], corners[:, _LAST]
        edges = first[_NEXT] * second[_LAST] - first[_LAST] * second[_NEXT]
        volumes = (corners[:, 0] * edges[:, 0]).sum(axis=0)
        usable = np.flatnonzero(np.isfinite(volumes) & (volumes != 0) & (corners[2].max(axis=0) > 0))
        places, corners, edges, volumes = (each.take(usable, axis=-1) for each in (places, corners, edges, volumes))
        edges /= volumes

        near_plane = eye.projection[2] + eye.projection[3]
        self._clipped_from = -near_plane[3] / near_plane[2] if eye.parallel else near_plane[2] / near_plane[3]
        self._planes = (edges * places[2]).sum(axis=1) if eye.parallel else edges.sum(axis=1)
        is_ahead = corners[2].min(axis=0) > 0
        at_corners = places[2] if eye.parallel else 1 / corners[2]
        self._farthest = np.where(is_ahead, at_corners.min(axis=0), 0)
        self._nearest = np.where(is_ahead, at_corners.max(axis=0), np.inf)
        on_screen = corners[:2] / corners[2]
        self._low = np.where(is_ahead, np.floor(on_screen.min(axis=1)), 0).clip(0, size)
        self._high = np.where(is_ahead, np.floor(on_screen.max(axis=1)) + 1, np.inf).clip(0, size)
        # An edge now crosses a cell just where it is between -1 and 1 at the cell's centre.
        self._edges = edges / np.maximum((np.abs(edges[0]) + np.abs(edges[1])) / 2, 1e-300)
        self._is_outline = _outlines(places, volumes > 0)

    def nearness(self) -> Array:
        owners, rows = ragged_range(self._low[1], np.where(self._low[0] < self._high[0], self._high[1], 0))
        slopes, rises, offsets = self._edges.take(owners, axis=2)
        offsets += slopes * 0.5 + rises * (rows + 0.5)
        start, end = _span(slopes, offsets + 1, self._low[0][owners], self._high[0][owners])
        inner_start, inner_end = _span(slopes, offsets - 1, start, end)
        across, up, middles = self._planes.take(owners, axis=1)
        middles += across * 0.5 + up * (rows + 0.5)
        reach, firsts = (np.abs(across) + np.abs(up)) / 2, rows * self._shape[1]

        spans, columns = ragged_range(inner_start, inner_end)
        far = across[spans] * columns + (middles - reach)[spans]
        far[far >= (self._clipped_from - 2 * reach)[spans]] = -np.inf
        covered: Array = np.full(math.prod(self._shape), -np.inf)
        np.maximum.at(covered, firsts[spans] + columns, far)

        spans, columns = ragged_range(np.r_[start, inner_end], np.r_[inner_start, end])
        spans[spans >= len(rows)] -= len(rows)
        cells, near = firsts[spans] + columns, across[spans] * columns + (middles + reach)[spans]
        shows = np.flatnonzero(near > covered[cells])
        spans, columns, cells, near = (each[shows] for each in (spans, columns, cells, near))
        far = np.maximum(near - 2 * reach[spans], self._farthest[owners[spans]])
        near = np.minimum(near, self._nearest[owners[spans]])
        values = slopes.take(spans, axis=1) * columns + offsets.take(spans, axis=1)
        is_open = ((values <= 1) & self._is_outline.take(owners[spans], axis=1)).any(axis=0)
        far[is_open | (near >= self._clipped_from)] = -np.inf
        return np.maximum(covered, _joined(len(covered), cells, far, near, (values >= 0).all(axis=0)))


def _span(slopes: Array, offsets: Array, start: Array, end: Array) -> tuple[Array, Array]:
    """The columns between these, at which three linear functions are all positive."""
    zeros = -offsets / np.where(slopes == 0, 1e-300, slopes)
    first = np.ceil(np.where(slopes >= 0, zeros, -np.inf).max(axis=0)).clip(start, end)
    return first, (np.floor(np.where(slopes < 0, zeros, np.inf).min(axis=0)) + 1).clip(first, end)


def _outlines(places: Array, facing: Array) -> Array:
    """(3, n): the edges that have no triangle on their other side, as the camera sees them."""
    if not len(facing):
        return np.empty((3, 0), bool)
    step = _WELD * max(float(np.median(np.abs(places[2, 0]))), 1e-30)
    ends = (np.rint(places / step).astype(np.int64) * _MIXERS[:3, None, None]).sum(axis=0)
    first, second = ends[_NEXT], ends[_LAST]
    keys = (np.minimum(first, second) * _MIXERS[3] + np.maximum(first, second)) * 2 + ((first < second) ^ facing)
    known = np.sort(keys, axis=None)
    return known.take(np.searchsorted(known, keys ^ 1), mode="clip") != keys ^ 1


def _joined(count: int, cells: Array, far: Array, near: Array, at_centre: Array) -> Array:
    """The nearness of cells that several triangles cover together. `far` is -inf for a piece with an outline.

    From the piece at a cell's centre, it takes in every piece that may touch those that it has. If none of them has an
    outline in the cell, they have no border there, and so they cover all of it.
    """
    found: Array = np.full(count, -np.inf)
    np.maximum.at(found, cells[at_centre], far[at_centre])
    for _ in range(_MOST_ROUNDS):
        before, limits = found.copy(), found[cells]
        touches = near >= limits - 1e-9 * np.abs(limits)
        np.minimum.at(found, cells[touches], far[touches])
    return np.where(found == before, found, -np.inf)
