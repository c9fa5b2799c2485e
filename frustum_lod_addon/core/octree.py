"""Choose the nodes of point octrees. Each node adds its points to those of its ancestors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from .arrays import Array
from .boxes import Boxes
from .context import CameraContext
from .frustum import INTERSECT, OUTSIDE
from .levels import SLACK


@dataclass(frozen=True, eq=False)
class Octree:
    """A row for each node, with parents before children. Row 0 is the root."""

    parents: Array
    children: Array  # (n, 8): a row for each octant, or -1
    bounds: Array  # (n, 2, 3)
    spacings: Array
    counts: Array


def needs(tree: Octree, matrix: Array, context: CameraContext, margin: float, off_screen: float, error: float) -> Array:
    """For each node, the gap in pixels that there would be without it, or 0 if that is too small to matter.

    Gaps off screen count `off_screen` times less. With infinity, a node outside drops its subtree.
    """
    gaps = np.zeros(len(tree.counts))
    gaps[0] = np.inf
    if not np.isfinite(matrix).all():
        return gaps
    stretch, widened = np.linalg.norm(matrix[:3, :3], 2), context.widened(margin)
    states = np.full(len(gaps), INTERSECT, np.int8)
    rows: Array = np.zeros(1, np.int64)
    while len(rows := tree.children[rows][tree.children[rows] >= 0]):
        parents = tree.parents[rows]
        spacings = tree.spacings[parents]
        # The parent's points are as large as their spacing, and reach into the view from outside.
        boxes = Boxes.placed(tree.bounds[rows] + spacings[:, None, None] * np.array([[-2], [2]]), matrix[None])
        # Only what crosses the frustum needs a test: the rest is where its parent is.
        states[rows] = states[parents]
        crossing = np.flatnonzero(states[rows] == INTERSECT)
        states[rows[crossing]] = widened.classify_oriented(boxes[crossing])
        seen = reduce(np.maximum, (eye.nearest_scale(boxes) for eye in context.frusta))
        unseen = context.scale_at(boxes.gaps(context.position)) / off_screen
        pixels = np.minimum(spacings * stretch * np.where(states[rows] == OUTSIDE, unseen, seen), gaps[parents])
        matters = pixels > error * SLACK
        rows = rows[matters]
        gaps[rows] = pixels[matters]
    return gaps


def choose(
    trees: Sequence[Octree], gaps: Sequence[Array], previous: Sequence[Array], error: float, budget: int
) -> list[Array]:
    """The rows of each tree: the largest gaps first, until the budget is spent. Roots always come.

    What was chosen before counts 10% larger, so that nothing flickers.
    """
    if not trees:
        return []
    starts = np.cumsum([0, *map(len, gaps)])
    sizes = np.concatenate(gaps)
    for start, rows in zip(starts, previous, strict=False):
        sizes[start + rows] /= SLACK
    # A tie goes to the earlier row, so no child comes before its parent.
    order = np.flatnonzero(sizes > error)
    order = order[np.argsort(-sizes[order], kind="stable")]
    spent = np.cumsum(np.concatenate([tree.counts for tree in trees])[order])
    order = order[(spent <= budget) | np.isinf(sizes[order])]
    return [order[(order >= start) & (order < end)] - start for start, end in pairwise(starts)]
