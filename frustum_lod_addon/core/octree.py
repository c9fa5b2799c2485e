"""Choose the nodes of point octrees. Each node adds its points to those of its ancestors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from .arrays import Array
from .boxes import Boxes
from .context import CameraContext
from .frustum import INTERSECT, OUTSIDE
from .levels import SLACK


@dataclass(frozen=True, eq=False)
class Octree:
    """A row for each node, with parents before children. A root has the parent -1, and there is one for each tile."""

    parents: Array
    children: Array  # (n, 8): a row for each octant, or -1
    bounds: Array  # (n, 2, 3)
    spacings: Array
    counts: Array

    @cached_property
    def roots(self) -> Array:
        return np.flatnonzero(self.parents < 0)

    @classmethod
    def joined(cls, trees: Sequence["Octree"]) -> "Octree":
        sizes = [len(tree.counts) for tree in trees]
        starts = np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
        parents, children, *rest = (np.concatenate([getattr(t, each.name) for t in trees]) for each in fields(cls))
        return cls(
            np.where(parents < 0, -1, parents + starts), np.where(children < 0, -1, children + starts[:, None]), *rest
        )


def needs(tree: Octree, matrix: Array, context: CameraContext, margin: float, off_screen: float, error: float) -> Array:
    """For each node, the gap in pixels that there would be without it, or 0 if that is too small to matter.

    Gaps off screen count `off_screen` times less. With infinity, a node outside drops its subtree.
    """
    gaps = np.zeros(len(tree.counts))
    rows: Array = tree.roots
    gaps[rows] = np.inf
    if not np.isfinite(matrix).all():
        return gaps
    stretch, widened = np.linalg.norm(matrix[:3, :3], 2), context.widened(margin)
    states = np.full(len(gaps), INTERSECT, np.int8)
    if len(rows) > 1 and off_screen == np.inf:
        # The roots of a large survey's tiles could take the whole budget.
        gaps[rows[widened.classify_oriented(Boxes.placed(tree.bounds[rows], matrix[None])) == OUTSIDE]] = 0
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
