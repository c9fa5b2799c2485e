"""A mesh as arrays: its triangles, and the attributes that its shading reads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from ..core.arrays import Array, extent, lengths

NORMALS, MATERIALS = "custom_normal", "material_index"


@dataclass(frozen=True, eq=False)
class Attribute:
    domain: str  # POINT, FACE, or CORNER with three rows for each triangle
    data_type: str  # as Blender names it
    values: Array
    is_read: bool = True  # one that no shading reads comes along, but has no say in what is kept


@dataclass(frozen=True, eq=False)
class Triangles:
    """A mesh with no attribute for its normals is shaded flat. Loose vertices count for nothing."""

    positions: Array  # (v, 3) float32
    indices: Array  # (n, 3) int32
    attributes: dict[str, Attribute]

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def points(self) -> Array:
        """(n, 3, 3): the corners of each triangle."""
        return self.positions.take(self.indices, axis=0)

    @cached_property
    def area_vectors(self) -> Array:
        """Each triangle's normal, as long as its area."""
        return np.cross(self.points[:, 1] - self.points[:, 0], self.points[:, 2] - self.points[:, 0]) / 2

    @cached_property
    def areas(self) -> Array:
        return lengths(self.area_vectors.astype(np.float64))

    @cached_property
    def edge_squares(self) -> Array:
        """(3, n): the squares of the lengths of each triangle's edges."""
        edges = _edges(self.points)
        return np.einsum("kdn,kdn->kn", edges, edges)

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    @cached_property
    def size(self) -> float:
        """The diagonal of its bounds."""
        return float(np.linalg.norm(np.ptp(extent(self.points.reshape(-1, 3)), axis=0)))

    @cached_property
    def corner_of(self) -> Array:
        """One corner at each vertex, or -1 for a loose one."""
        corners = np.full(len(self.positions), -1)
        corners[self.indices.ravel()] = np.arange(self.indices.size)
        return corners

    def at_corners(self, name: str) -> Array:
        """An attribute's values, with a row for each corner. Corner 3t + k is corner k of triangle t."""
        attribute = self.attributes[name]
        values = attribute.values.reshape(len(attribute.values), -1)
        if attribute.domain == "CORNER":
            return values
        return values.take(self._rows_of(attribute.domain, np.arange(3 * len(self))), axis=0)

    def seams(self, names: Iterable[str]) -> Array:
        """Which vertices have more than one value of any of these attributes."""
        vertices, found = self.indices.ravel(), np.zeros(len(self.positions), bool)
        for name in (name for name in names if self.attributes[name].domain != "POINT"):
            values = self.at_corners(name)
            differs = np.flatnonzero(values != values.take(self.corner_of[vertices], axis=0))
            found[vertices[differs // values.shape[1]]] = True
        return found

    def border(self) -> Array:
        """The vertices of the edges that have one triangle."""
        first, second = self.indices.astype(np.int64), self.indices[:, (1, 2, 0)]
        edges, counts = np.unique(np.minimum(first, second) << 32 | np.maximum(first, second), return_counts=True)
        return np.unique(np.divmod(edges[counts == 1], 1 << 32))

    def subset(self, corners: Array) -> "Triangles":
        """The mesh whose (m, 3) triangles join these corners of ours. Every value comes along exactly."""
        vertices = self.indices.ravel()[corners]
        is_used, numbers = np.zeros(len(self.positions), bool), np.empty(len(self.positions), np.int32)
        is_used[vertices] = True
        used = np.flatnonzero(is_used)
        numbers[used] = np.arange(len(used))
        attributes = taken(self.attributes, POINT=used, CORNER=corners.ravel(), FACE=corners[:, 0] // 3)
        return Triangles(self.positions[used], numbers[vertices].reshape(-1, 3), attributes)

    def only(self, mask: Array) -> "Triangles":
        return self.subset(3 * np.flatnonzero(mask)[:, None] + np.arange(3))

    def welded(self) -> "Triangles":
        """With one vertex at each place. Scans come split along their seams, and would crack there."""
        first, inverse = distinct_rows(self.positions)
        if len(first) == len(self.positions):
            return self
        attributes = dict(self.attributes)
        for name, each in self.attributes.items():
            if each.domain == "POINT" and np.array_equal(each.values[first][inverse], each.values):
                attributes[name] = replace(each, values=each.values[first])
            elif each.domain == "POINT":
                attributes[name] = replace(each, domain="CORNER", values=each.values[self.indices.ravel()])
        return Triangles(self.positions[first], inverse[self.indices].astype(np.int32), attributes).without_collapsed()

    def without_collapsed(self) -> "Triangles":
        """Without the triangles that have a vertex twice. Blender crashes on setting their normals."""
        is_whole = (self.indices != self.indices[:, (1, 2, 0)]).all(axis=1)
        return self if is_whole.all() or not is_whole.any() else self.only(is_whole)

    def split_at_creases(self) -> "Triangles":
        """With a vertex for each normal at a place, so that it needs no normals at corners. It shades the same."""
        if NORMALS not in self.attributes or self.attributes[NORMALS].domain != "CORNER":
            return self
        vertices = self.indices.ravel()
        # As two floats, the number of a vertex is exact.
        first, inverse = distinct_rows(np.c_[vertices >> 16, vertices & 0xFFFF, self.attributes[NORMALS].values])
        attributes = taken(self.attributes, POINT=vertices[first])
        attributes[NORMALS] = replace(attributes[NORMALS], domain="POINT", values=attributes[NORMALS].values[first])
        return Triangles(self.positions[vertices[first]], inverse.reshape(-1, 3).astype(np.int32), attributes)

    def joined(self, *others: "Triangles") -> "Triangles":
        """All as one mesh. They must have the same attributes, though not on the same domains."""
        meshes, attributes = (self, *others), {}
        for name, each in self.attributes.items():
            if all(mesh.attributes[name].domain == each.domain for mesh in others):
                attributes[name] = replace(
                    each, values=np.concatenate([mesh.attributes[name].values for mesh in meshes])
                )
            else:
                values = np.concatenate([mesh.at_corners(name) for mesh in meshes])
                attributes[name] = replace(each, domain="CORNER", values=values.reshape(-1, *each.values.shape[1:]))
        firsts = accumulate((len(mesh.positions) for mesh in meshes), initial=0)
        indices = np.concatenate([mesh.indices + first for mesh, first in zip(meshes, firsts, strict=False)])
        return Triangles(np.concatenate([mesh.positions for mesh in meshes]), indices, attributes)

    def with_loose(self, points: Array) -> "Triangles":
        """With these vertices after its own. They take the values of its first."""
        rows = np.r_[np.arange(len(self.positions)), np.zeros(len(points), np.int64)]
        return Triangles(np.concatenate([self.positions, points]), self.indices, taken(self.attributes, POINT=rows))

    def _rows_of(self, domain: str, corners: Array) -> Array:
        return self.indices.ravel()[corners] if domain == "POINT" else corners if domain == "CORNER" else corners // 3


def taken(attributes: dict[str, Attribute], **rows: Array) -> dict[str, Attribute]:
    """With these rows of the attributes on each domain that is named."""
    own = {name: each for name, each in attributes.items() if each.domain in rows}
    return attributes | {n: replace(each, values=each.values.take(rows[each.domain], 0)) for n, each in own.items()}


def dot(first: Array, second: Array) -> float:
    """`@` would wake OpenBLAS, whose threads then spin for longer than the whole job takes."""
    return float(np.einsum("n,n->", first, second))


def row_hashes(values: Array) -> Array:
    """One number for each row of floats. Sorting those is many times as fast as sorting the rows."""
    # Adding zero makes -0.0 and 0.0 one value.
    words = (values.astype(np.float32) + np.float32(0)).view(np.uint32)
    hashes = np.zeros(len(words), np.uint64)
    for column in words.T:
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def are_among(points: Array, others: Array) -> Array:
    return np.isin(row_hashes(points), row_hashes(others))


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The first of each distinct row of floats, and for every row which of those it is."""
    _, first, inverse = np.unique(row_hashes(values), return_index=True, return_inverse=True)
    return first, inverse


def gradients(mesh: Triangles, values: Array) -> Array:
    """For each triangle, the most that (3n, k) corner values change along a unit of any of its edges."""
    steps = _edges(values.reshape(len(mesh), 3, -1))
    rates = np.einsum("kdn,kdn->kn", steps, steps) / np.maximum(mesh.edge_squares, np.float32(1e-36))
    return np.sqrt(rates.max(axis=0))


def _edges(corners: Array) -> Array:
    """(3, k, n) from (n, 3, k). With the triangles along the last axis, numpy is several times as fast."""
    columns = np.ascontiguousarray(corners.transpose(1, 2, 0))
    return columns[[1, 2, 0]] - columns
