"""How far the lighter forms of a cage are from it in any pose, by a sample of its vertices."""

import numpy as np

from ..core.arrays import Array, lengths, ragged_range

PROBES = 512
# At its limit, Catmull-Clark has moved a vertex by this share of the way to the mean of its neighbours, at most.
_TO_LIMIT, _TO_LIMIT_ON_BORDER = 0.75, 1 / 3
# Each subdivision has a quarter of the error of the one before, or a little more around a pole.
CONVERGENCE = 3.5
# One stud must not keep a character subdivided. And where parts touch, as lips do, a probe may follow the wrong one.
NEARLY_ALL = 0.99
# The probes can miss the very farthest point.
_MARGIN = 1.25


class SubdivisionProbes:
    def __init__(self, edges: Array, is_border: Array, positions: Array, normals: Array) -> None:
        """Half of them are drawn at random, and the rest are the vertices that move the most in this pose."""
        self._on_border = np.bincount(edges[is_border].ravel(), minlength=len(positions)) > 0
        ends, others = edges.ravel(), edges[:, ::-1].ravel()
        counts = np.repeat(is_border, 2) == self._on_border[ends]
        order = np.argsort(ends[counts], kind="stable")
        links = ends[counts][order], others[counts][order]
        self._tie(used := np.unique(links[0]), *links, positions, normals)
        worst = used[np.argsort(-self._distances(positions))[: PROBES // 2]]
        self._tie(np.r_[sample(used, PROBES // 2), worst], *links, positions, normals)
        self._at_first = self._distances(positions)

    def growth(self, positions: Array) -> Array:
        """How much farther than at first the cage is from its limit surface: nearly everywhere, and at most."""
        found = np.nan_to_num(self._distances(positions) - self._at_first).clip(min=0)
        drawn = np.sort(found[: len(found) // 2])
        return np.array([drawn[int(len(drawn) * NEARLY_ALL)], found.max()] if len(drawn) else [0.0, 0.0])

    def _tie(self, vertices: Array, ends: Array, others: Array, positions: Array, normals: Array) -> None:
        """Weights of the neighbours give their mean and two tangents in any pose. Normals are slow to read."""
        starts, stops = (np.searchsorted(ends, vertices, side) for side in ("left", "right"))
        owners, links = ragged_range(starts, stops)
        self._vertices, self._neighbours, counts = vertices, others[links], stops - starts
        self._firsts, self._border = counts.cumsum() - counts, np.flatnonzero(self._on_border[vertices])
        self._along = others[starts[self._border]], others[stops[self._border] - 1]
        points, normals = positions[self._neighbours], normals[vertices]
        offsets = points - (np.add.reduceat(points, self._firsts) / counts[:, None])[owners] if len(points) else points
        first = np.cross(normals, np.identity(3)[np.abs(normals).argmin(axis=1)])
        tangents = (np.einsum("nd,nd->n", offsets, each[owners]) for each in (first, np.cross(normals, first)))
        self._weights = np.stack([1 / counts[owners], *tangents], axis=1).astype(np.float32)

    def _distances(self, positions: Array) -> Array:
        """Sliding within the surface, or along its border, does not show."""
        if not len(self._vertices):
            return np.empty(0)
        weighted = self._weights[:, :, None] * positions.take(self._neighbours, axis=0)[:, None]
        means, first, second = np.add.reduceat(weighted, self._firsts).swapaxes(0, 1).astype(np.float64)
        moves, normals = means - positions.take(self._vertices, axis=0), np.cross(first, second)
        found = _TO_LIMIT * np.abs(np.einsum("nd,nd->n", moves, normals)) / np.maximum(lengths(normals), 1e-300)
        if len(self._border):
            moves, along = moves[self._border], positions[self._along[0]] - positions[self._along[1]]
            shares = np.einsum("nd,nd->n", moves, along) / np.maximum(lengths(along) ** 2, 1e-30)
            found[self._border] = _TO_LIMIT_ON_BORDER * lengths(moves - shares[:, None] * along)
        return found


def level_errors(positions: Array, vertices: Array, weights: Array) -> Array:
    """Nearly everywhere and at most, for each level. `vertices` has each probe and the corners of its triangle."""
    apart = np.einsum("lpk,lpkd->lpd", weights, positions.take(vertices, axis=0))
    squares, rank = np.einsum("lpd,lpd->lp", apart, apart), int(vertices.shape[1] * NEARLY_ALL)
    return _MARGIN * np.sqrt(np.nan_to_num(np.partition(squares, (rank, -1), axis=1)[:, (rank, -1)].T))


def sample(values: Array, count: int) -> Array:
    return np.random.default_rng(0).permutation(values)[:count]
