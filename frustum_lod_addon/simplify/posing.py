"""How far the lighter forms of a cage are from it in any pose, by a sample of its vertices."""

import numpy as np

from ..core.arrays import Array, lengths, ragged_range

PROBES = 512
# At its limit, Catmull-Clark has moved a vertex by this share of the way to the mean of its neighbours, at most.
_TO_LIMIT, _TO_LIMIT_ON_BORDER = 0.75, 1 / 3
# Each subdivision has a quarter of the error of the one before, or a little more around a pole.
CONVERGENCE = 3.5
# Where parts touch at rest, as lips do, a few probes are tied to the wrong one.
_TIED_WRONGLY = 0.01
# The probes can miss the very farthest point.
_MARGIN = 1.25


class SubdivisionProbes:
    def __init__(self, edges: Array, is_border: Array, positions: Array, normals: Array) -> None:
        """Half of them are the vertices that move the most in this pose."""
        self._on_border = np.bincount(edges[is_border].ravel(), minlength=len(positions)) > 0
        ends, others = edges.ravel(), edges[:, ::-1].ravel()
        counts = np.repeat(is_border, 2) == self._on_border[ends]
        order = np.argsort(ends[counts], kind="stable")
        ends, others = ends[counts][order], others[counts][order]
        self._tie(used := np.unique(ends), ends, others)
        worst = used[np.argsort(-self._distances(positions, normals))[: PROBES // 2]]
        self._tie(np.union1d(worst, sample(used, PROBES // 2)), ends, others)

    def error(self, positions: Array, normals: Array) -> float:
        """How far the cage is from its limit surface."""
        return float(np.nan_to_num(self._distances(positions, normals)).max(initial=0))

    def _tie(self, vertices: Array, ends: Array, others: Array) -> None:
        starts, stops = (np.searchsorted(ends, vertices, side) for side in ("left", "right"))
        self._vertices, self._counts, self._neighbours = (
            vertices,
            stops - starts,
            others[ragged_range(starts, stops)[1]],
        )
        self._firsts = self._counts.cumsum() - self._counts
        self._border = np.flatnonzero(self._on_border[vertices])
        self._along = others[starts[self._border]], others[stops[self._border] - 1]

    def _distances(self, positions: Array, normals: Array) -> Array:
        """Sliding within the surface, or along its border, does not show."""
        if not len(self._vertices):
            return np.empty(0)
        sums = np.add.reduceat(positions.take(self._neighbours, axis=0), self._firsts)
        moves = sums / self._counts[:, None] - positions.take(self._vertices, axis=0)
        found = _TO_LIMIT * np.abs(np.einsum("nd,nd->n", moves, normals.take(self._vertices, axis=0)))
        if len(self._border):
            moves, along = moves[self._border], positions[self._along[0]] - positions[self._along[1]]
            shares = np.einsum("nd,nd->n", moves, along) / np.maximum(lengths(along) ** 2, 1e-30)
            found[self._border] = _TO_LIMIT_ON_BORDER * lengths(moves - shares[:, None] * along)
        return found


def level_errors(positions: Array, vertices: Array, weights: Array) -> Array:
    """For each level. `vertices` is (levels, probes, 4): a probe and the corners of its triangle in the level."""
    apart = np.einsum("lpk,lpkd->lpd", weights, positions.take(vertices, axis=0))
    squares, rank = np.einsum("lpd,lpd->lp", apart, apart), int(vertices.shape[1] * (1 - _TIED_WRONGLY))
    return _MARGIN * np.sqrt(np.nan_to_num(np.partition(squares, rank, axis=1)[:, rank]))


def sample(values: Array, count: int) -> Array:
    return np.random.default_rng(0).permutation(values)[:count]
