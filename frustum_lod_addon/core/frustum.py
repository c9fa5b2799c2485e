"""Planes of a frustum, and the three-state tests against them."""

import numpy as np

from .arrays import Array, lengths
from .boxes import CUBE_CORNERS, CUBE_EDGES, Boxes

# In this order, so that the state for several views is the largest of theirs.
OUTSIDE, INTERSECT, INSIDE = 0, 1, 2
STATE_NAMES = ("outside", "intersect", "inside")
# The cross product of a and b is `b @ (a @ _CROSS).reshape(3, 3)`.
_CROSS = np.cross(np.identity(3)[:, None], np.identity(3)).reshape(3, 9)
_CORNERS = np.c_[CUBE_CORNERS, np.ones(8)]
# What lies on a plane is seen. A distance may be off by this share of the numbers that it was made of.
_ROUNDING = 1e-9


def planes_of(view_projection: Array) -> Array:
    """Left, right, bottom, top, near, far, with unit normals that point inward."""
    x, y, z, w = view_projection
    planes = np.array([w + x, w - x, w + y, w - y, w + z, w - z])
    norms = lengths(planes[:, :3])
    # An infinite far plane has no normal; 0 . p + w > 0 then holds everywhere, as it should.
    planes[norms == 0, 3] = np.finfo(np.float32).max
    return planes / np.where(norms == 0, 1, norms)[:, None]


def corners_of(view_projection: Array) -> Array:
    corners = _CORNERS @ np.linalg.inv(view_projection).T
    with np.errstate(divide="ignore", invalid="ignore"):
        return corners[:, :3] / corners[:, 3:]


def classify(planes: Array, centres: Array, reach: Array) -> Array:
    """`reach` is a radius for each centre, (n,), or one for each plane and centre, (planes, n)."""
    with np.errstate(invalid="ignore"):
        distances = _distances(planes, centres)
        least = distances.min(axis=0)
        # The far plane may be endlessly far, and is never the one that a centre lies farthest outside of.
        floor = np.maximum(distances[:5].max(axis=0), -least)
        floor += 1 + np.abs(planes[:4, 3]).max()
        floor *= -_ROUNDING
        if reach.ndim == 1:
            leading, trailing = least + reach, least - reach
        else:
            leading, trailing = (distances + reach).min(axis=0), (distances - reach).min(axis=0)
    states = (leading >= floor).view(np.int8) + (trailing >= floor).view(np.int8)
    states[~(np.isfinite(leading) & np.isfinite(trailing))] = INTERSECT
    return states


def classify_oriented(planes: Array, corners: Array | None, boxes: Boxes) -> Array:
    """Spheres first, then boxes for what they leave open. With the frustum's corners, the test is exact."""
    states = classify(planes, boxes.centres, boxes.radii)
    rows = np.flatnonzero(states == INTERSECT)
    doubtful = boxes[rows]
    reach = doubtful.reach(planes[:, :3])
    states[rows] = classify(planes, doubtful.centres, reach)
    if corners is not None:
        # A box can straddle two planes and still pass by the edge where they meet.
        straddled = (_distances(planes, doubtful.centres) < reach).sum(axis=0)
        rows = rows[(states[rows] == INTERSECT) & (straddled > 1)]
        if len(rows):
            states[rows[_separated(corners, boxes[rows])]] = OUTSIDE
    return states


def _distances(planes: Array, points: Array) -> Array:
    distances = planes[:, :3] @ points.T
    distances += planes[:, 3:]
    return distances


def _separated(corners: Array, boxes: Boxes) -> Array:
    """The separating axis test, on the axes that the frustum's own planes do not cover."""
    edges = corners[CUBE_EDGES[:, 1]] - corners[CUBE_EDGES[:, 0]]
    # As matrices, cross products take a fraction of the time of `np.cross`.
    crossing = (boxes.axes @ _CROSS).reshape(len(boxes), 3, 3, 3)
    faces = (boxes.axes[:, (2, 0, 1), None] @ crossing)[:, :, 0]
    across = (edges @ crossing).reshape(len(boxes), -1, 3)
    directions = np.concatenate([faces, across], axis=1)
    frustum = directions @ (corners - boxes.centres[:, None]).transpose(0, 2, 1)
    reach = np.abs(directions @ boxes.axes.transpose(0, 2, 1)).sum(axis=2)
    lowest, highest = frustum.min(axis=2), frustum.max(axis=2)
    reach += _ROUNDING * (highest - lowest)
    return ((lowest > reach) | (highest < -reach)).any(axis=1)
