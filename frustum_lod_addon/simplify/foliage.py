"""Simplify a mesh of many small parts by dropping whole parts, and growing the rest to the same area.

Collapsing edges makes leaves vanish, and a loss of cover adds up over a forest.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core import morton
from ..core.arrays import Array, extent
from .triangles import MATERIALS, Triangles

_FEWEST_PARTS = 48
# A part is small if it has at most this share of the mesh's area.
_SMALL = 0.01
# At least this many stay: fewer could not cover the same outline from every side.
_FEWEST_KEPT = 32


@dataclass(frozen=True, eq=False)
class Parts:
    of_triangle: Array  # the number of its small part, or -1
    areas: Array
    centres: Array


def small_parts(mesh: Triangles) -> Parts | None:
    """The small parts of a welded mesh, or None unless they are many and have much of its area."""
    # By Euler's formula, each part adds about one to this.
    if len(mesh.positions) - len(mesh) / 2 < _FEWEST_PARTS:
        return None
    _, part = np.unique(_connected(mesh)[mesh.indices[:, 0]], return_inverse=True)
    areas = np.bincount(part, mesh.areas)
    small = (areas > 0) & (areas <= max(_SMALL * mesh.area, 4 * float(np.median(areas))))
    if small.sum() < _FEWEST_PARTS or areas[small].sum() < 0.3 * mesh.area:
        return None
    middles = mesh.points.mean(axis=1) * mesh.areas[:, None]
    centres = np.stack([np.bincount(part, axis) for axis in middles.T], axis=1)[small] / areas[small, None]
    return Parts(np.where(small, np.cumsum(small) - 1, -1)[part], areas[small], centres)


class Thinned:
    """A share of the small parts, spread evenly through space and over the materials."""

    def __init__(self, mesh: Triangles, parts: Parts, share: float) -> None:
        low, high = extent(parts.centres)
        cells = ((parts.centres - low) / max((high - low).max(), 1e-30) * ((1 << morton.MAX_DEPTH) - 1)).astype(
            np.int64
        )
        materials, is_small = np.zeros(len(cells), np.int64), parts.of_triangle >= 0
        if MATERIALS in mesh.attributes:
            materials[parts.of_triangle[is_small]] = mesh.attributes[MATERIALS].values[is_small]
        codes, growth = morton.codes(cells.T), np.zeros(len(cells))
        share = max(share, _FEWEST_KEPT / len(cells))
        for material in np.unique(materials):
            order = np.flatnonzero(materials == material)
            order = order[np.argsort(codes[order], kind="stable")]
            count = max(round(len(order) * share), 1)
            kept = order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]
            growth[kept] = np.sqrt(parts.areas[order].sum() / parts.areas[kept].sum())
        stays = is_small & (growth[parts.of_triangle] > 0)
        self._mesh = mesh.only(stays)
        part_of_vertex = np.empty(len(self._mesh.positions), np.int64)
        part_of_vertex[self._mesh.indices] = parts.of_triangle[stays, None]
        self._centres, self._growth = parts.centres[part_of_vertex], growth[part_of_vertex, None]

    def grown(self, factor: float) -> Triangles:
        """With a factor of 1, each material has the area that it had."""
        positions = self._centres + (self._mesh.positions - self._centres) * self._growth * factor
        return replace(self._mesh, positions=positions.astype(np.float32))


def _connected(mesh: Triangles) -> Array:
    """For each vertex, the lowest vertex that it is connected to."""
    labels = np.arange(len(mesh.positions))
    first, second = mesh.indices[:, :2].ravel(), mesh.indices[:, 1:].ravel()
    while (apart := labels[first] != labels[second]).any():
        first, second = first[apart], second[apart]
        np.minimum.at(labels, np.maximum(labels[first], labels[second]), np.minimum(labels[first], labels[second]))
        while not np.array_equal(jumped := labels[labels], labels):
            labels = jumped
    return labels
