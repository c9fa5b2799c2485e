"""Meshes and curves, seen alike as a list of positions, some pairs of which are lines."""

from typing import Any

import bmesh
import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk
from ..core.arrays import Array


class MeshShape:
    def __init__(self, mesh: Mesh) -> None:
        self.data = mesh

    def read(self) -> Array:
        if self.data.is_editmode:
            vertices = bmesh.from_edit_mesh(self.data).verts
            return np.array([vertex.co for vertex in vertices], np.float32).reshape(-1, 3)
        return bulk.positions(self.data)

    def write(self, positions: Array) -> None:
        if self.data.is_editmode:
            for vertex, position in zip(bmesh.from_edit_mesh(self.data).verts, positions, strict=True):
                vertex.co = position
            bmesh.update_edit_mesh(self.data)
        else:
            attributes.write(self.data, "position", "FLOAT_VECTOR", positions)
            self.data.update()

    def lines(self) -> Array:
        """(n, 2) indices of the ends."""
        return bulk.edge_vertices(self.data)[bulk.loose_edges(self.data)]

    def handles(self) -> list[tuple[int, int, float]]:
        return []

    def separate(self) -> Array:
        """Give each line ends of its own. Returns, for each added vertex, the one that it copies."""
        edges, loose = bulk.edge_vertices(self.data), bulk.loose_edges(self.data)
        ends = edges[loose].ravel()
        shared = np.ones(len(ends), bool)
        shared[np.unique(ends, return_index=True)[1]] = False
        shared |= np.isin(ends, edges[~loose])
        sources = ends[shared]
        if len(sources):
            ends[shared] = len(self.data.vertices) + np.arange(len(sources))
            edges[loose] = ends.reshape(-1, 2)
            # BMesh copies every layer of a vertex, skin radii and weights too.
            editable = self._editable()
            for vertex in [editable.verts[index] for index in sources]:
                editable.verts.new(vertex.co, vertex)
            editable.to_mesh(self.data)
            bulk.write(self.data.edges, "vertices", edges)
        return sources

    def rejoin(self, first: int, sources: Array) -> None:
        """Undo `separate`, whose vertices start at index `first`."""
        if not len(sources):
            return
        if self.data.is_editmode:
            editable = bmesh.from_edit_mesh(self.data)
            vertices = list(editable.verts)
            targets = {vertices[first + index]: vertices[source] for index, source in enumerate(sources)}
            bmesh.ops.weld_verts(editable, targetmap=targets)
            bmesh.update_edit_mesh(self.data)
            return
        target = np.arange(len(self.data.vertices), dtype=np.int32)
        target[first : first + len(sources)] = sources
        bulk.write(self.data.edges, "vertices", target[bulk.edge_vertices(self.data)])
        editable = self._editable()
        for vertex in editable.verts[first : first + len(sources)]:
            editable.verts.remove(vertex)
        editable.to_mesh(self.data)

    def _editable(self) -> Any:
        editable = bmesh.new()
        editable.from_mesh(self.data)
        editable.verts.ensure_lookup_table()
        return editable


class CurveShape:
    """Only two-point splines take part. A Bezier spline adds its four handles after its two points."""

    def __init__(self, curve: Any) -> None:
        self.data = curve
        self._splines = [s for s in curve.splines if len(s.bezier_points) + len(s.points) == 2]
        sizes = [6 if spline.type == "BEZIER" else 2 for spline in self._splines]
        self._starts = np.cumsum([0, *sizes])[:-1]

    def read(self) -> Array:
        parts: list[Array] = [np.empty((0, 3), np.float32)]
        for spline in self._splines:
            if spline.type == "BEZIER":
                parts += [bulk.read(spline.bezier_points, name, np.float32, 3) for name in _BEZIER_FIELDS]
            else:
                parts.append(bulk.read(spline.points, "co", np.float32, 4)[:, :3])
        return np.concatenate(parts)

    def write(self, positions: Array) -> None:
        for spline, start in zip(self._splines, self._starts, strict=True):
            if spline.type == "BEZIER":
                for name, pair in zip(_BEZIER_FIELDS, positions[start : start + 6].reshape(3, 6), strict=True):
                    spline.bezier_points.foreach_set(name, pair)
            else:
                weighted = bulk.read(spline.points, "co", np.float32, 4)
                weighted[:, :3] = positions[start : start + 2]
                spline.points.foreach_set("co", weighted.ravel())
        self.data.update_tag()

    def lines(self) -> Array:
        return self._starts[:, None] + np.arange(2)

    def handles(self) -> list[tuple[int, int, float]]:
        """For each handle: its index, its line, and where along the line it keeps the spline straight."""
        return [
            (start + 2 + offset, line, along)
            for line, (spline, start) in enumerate(zip(self._splines, self._starts, strict=True))
            if spline.type == "BEZIER"
            for offset, along in enumerate((-1 / 3, 2 / 3, 1 / 3, 4 / 3))
        ]

    def separate(self) -> Array:
        return np.empty(0, np.int32)

    def rejoin(self, first: int, sources: Array) -> None:
        """Splines never share points."""


_BEZIER_FIELDS = ("co", "handle_left", "handle_right")

Shape = MeshShape | CurveShape


def of(data: Any) -> Shape:
    return MeshShape(data) if isinstance(data, Mesh) else CurveShape(data)
