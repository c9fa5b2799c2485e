"""Simplify a mesh of many small parts: flatten each, then drop whole ones, and grow the rest to the same area.

Collapsing edges makes leaves vanish, and a loss of cover adds up over a forest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core import morton
from ..core.arrays import Array, extent, lengths, weighted_quantile
from .triangles import MATERIALS, Triangles

_FEWEST_PARTS = 48
# A part is small if it has at most this share of the mesh's area.
_SMALL = 0.01
# One that is this many times as long as the typical part is a branch, which must not grow.
_LONG = 2.5
# At least this many stay: fewer could not cover the same outline from every side.
_FEWEST_KEPT = 32


@dataclass(frozen=True, eq=False)
class Leaves:
    """Small parts, whose triangles are in the order of their parts."""

    mesh: Triangles
    of_triangle: Array  # the number of its part
    areas: Array  # that each part should have
    centres: Array

    def __len__(self) -> int:
        return len(self.areas)

    @cached_property
    def flattened(self) -> "Leaves":
        """Each part as two triangles between its outermost vertices."""
        points, part = self.mesh.points.reshape(-1, 3), np.repeat(self.of_triangle, 3)
        starts = np.searchsorted(part, np.arange(len(self)))

        def highest(values: Array) -> Array:
            found = np.flatnonzero(values == np.maximum.reduceat(values, starts)[part])
            return found[np.searchsorted(found, starts)]

        tip = highest(lengths(points - self.centres.astype(np.float32)[part]))
        offsets = points - points[tip][part]
        stalk = highest(lengths(offsets))
        turns = np.cross(offsets[stalk][part], offsets)
        left = highest(lengths(turns))
        right = highest(-np.einsum("nd,nd->n", turns, turns[left][part]))
        corners = np.stack([tip, stalk, left, stalk, tip, right], axis=1).reshape(-1, 2, 3)
        is_flipped = np.einsum("nd,nd->n", turns[left], np.add.reduceat(self.mesh.area_vectors, starts // 3)) < 0
        corners[is_flipped] = corners[is_flipped, :, ::-1]
        # A part that is one triangle has nothing on its other side.
        exists = np.c_[np.ones(len(self), bool), lengths(turns[right]) > 1e-3 * lengths(turns[left])]
        return replace(self, mesh=self.mesh.subset(corners[exists]), of_triangle=np.nonzero(exists)[0])

    def thinned(self, share: float) -> "Leaves":
        """A share of the parts, spread evenly through space and over the materials. Each material keeps its area."""
        low, high = extent(self.centres)
        cells = (self.centres - low) / max((high - low).max(), 1e-30) * ((1 << morton.MAX_DEPTH) - 1)
        materials = np.zeros(len(self), np.int64)
        if MATERIALS in self.mesh.attributes:
            materials[self.of_triangle] = self.mesh.attributes[MATERIALS].values
        codes, areas = morton.codes(cells.astype(np.int64).T), np.zeros(len(self))
        share = min(max(share, _FEWEST_KEPT / len(self)), 1)
        for material in np.unique(materials):
            order = np.flatnonzero(materials == material)
            order = order[np.argsort(codes[order], kind="stable")]
            count = max(round(len(order) * share), 1)
            kept = order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]
            areas[kept] = self.areas[kept] * self.areas[order].sum() / self.areas[kept].sum()
        stays = areas[self.of_triangle] > 0
        numbers = np.cumsum(areas > 0) - 1
        return Leaves(
            self.mesh.only(stays), numbers[self.of_triangle[stays]], areas[areas > 0], self.centres[areas > 0]
        )

    def grown(self, factor: float) -> Triangles:
        """With a factor of 1, the parts together have the area that they should."""
        own = np.bincount(self.of_triangle, self.mesh.areas)
        # A part that flattening has left little of would grow into a spike.
        growth = np.sqrt(self.areas / np.maximum(own, own.sum() / self.areas.sum() * self.areas / 2))
        part = np.empty(len(self.mesh.positions), np.int64)
        part[self.mesh.indices] = self.of_triangle[:, None]
        positions = self.centres[part] + (self.mesh.positions - self.centres[part]) * (growth[part, None] * factor)
        return replace(self.mesh, positions=positions.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Plant:
    leaves: Leaves
    wood: Triangles  # the large parts, such as a trunk. It may be empty


def as_plant(mesh: Triangles) -> Plant | None:
    """A welded mesh, taken apart. None unless its small parts are many, and have much of its area."""
    # By Euler's formula, each part adds about one to this.
    if len(mesh.positions) - len(mesh) / 2 < _FEWEST_PARTS:
        return None
    _, part = np.unique(_connected(mesh)[mesh.indices[:, 0]], return_inverse=True)
    order, areas = np.argsort(part, kind="stable"), np.bincount(part, mesh.areas)
    points, starts = mesh.points[order], np.searchsorted(part[order], np.arange(len(areas)))
    low, high = (pick.reduceat(points.reshape(-1, 3), 3 * starts) for pick in (np.minimum, np.maximum))
    sizes = lengths(high - low)
    small = (areas > 0) & (areas <= max(_SMALL * mesh.area, 4 * float(np.median(areas))))
    if small.any():
        small &= sizes <= _LONG * weighted_quantile(sizes[small], areas[small], 0.5)
    if small.sum() < _FEWEST_PARTS or areas[small].sum() < 0.3 * mesh.area:
        return None
    middles = np.einsum("nkd,n->nd", points, mesh.areas[order] / 3)
    centres = np.add.reduceat(middles, starts)[small] / areas[small, None]
    order = order[small[part[order]]]
    numbers = (np.cumsum(small) - 1)[part[order]]
    leaves = Leaves(mesh.subset(3 * order[:, None] + np.arange(3)), numbers, areas[small], centres)
    return Plant(leaves, mesh.only(~small[part]))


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
