"""A mesh's surface as arrays, and points to probe it at."""

from functools import cached_property

import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk
from ..core.arrays import Array, extent, lengths


class Surface:
    """The triangles of a mesh, without its loose vertices and edges."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.positions = bulk.positions(mesh)
        self.corners = bulk.read(mesh.loop_triangles, "loops", np.int32, 3)
        self.triangles = bulk.corner_vertices(mesh)[self.corners]
        a, b, c = (self.positions[self.triangles[:, n]].astype(np.float64) for n in range(3))
        self.areas = lengths(np.cross(b - a, c - a)) / 2
        self.area = float(self.areas.sum())
        self.vertices = self.positions[np.bincount(self.triangles.ravel(), minlength=len(self.positions)) > 0]

    @cached_property
    def bounds(self) -> Array:
        return extent(self.vertices)

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.bounds[1] - self.bounds[0]))

    def scatter(self, count: int) -> Array:
        """Points spread evenly by area. They are the same each time."""
        rows = np.searchsorted(self.areas.cumsum(), (np.arange(count) + 0.5) / count * self.area)
        weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
        return np.einsum("nk,nkd->nd", weights, self.positions[self.triangles[np.minimum(rows, len(self.areas) - 1)]])

    def probes(self) -> Array:
        """Where another surface is likely to be farthest: at the vertices, and within the larger triangles."""
        larger = np.argsort(-self.areas)[:1500]
        corners = self.positions[self.triangles[larger]]
        middles = (corners + np.roll(corners, 1, axis=1)).reshape(-1, 3) / 2
        return np.concatenate([self.vertices, corners.mean(axis=1), middles, self.scatter(1000)])

    @cached_property
    def uv_name(self) -> str:
        return next((layer.name for layer in self.mesh.uv_layers if layer.active_render), "")

    @cached_property
    def colour_name(self) -> str:
        colours = self.mesh.color_attributes
        return colours[max(colours.render_color_index, 0)].name if colours else ""

    @cached_property
    def uvs(self) -> Array:
        return attributes.read(self.mesh.attributes[self.uv_name])

    @cached_property
    def uv_density(self) -> float:
        """UV units to one of the mesh's."""
        a, b, c = (self.uvs[self.corners[:, n]].astype(np.float64) for n in range(3))
        (x1, y1), (x2, y2) = (b - a).T, (c - a).T
        return float(np.sqrt(np.abs(x1 * y2 - x2 * y1).sum() / 2 / self.area))

    def seam_vertices(self) -> Array:
        """The vertices on a border between materials, or between UV islands."""
        mesh = self.mesh
        materials = bulk.read(mesh.loop_triangles, "material_index", np.int32)
        values = np.repeat(materials, 3)[:, None].astype(np.float32)
        if self.uv_name:
            values = np.c_[values, self.uvs[self.corners.ravel()]]
        vertices = self.triangles.ravel()
        one_of = np.zeros((len(self.positions), values.shape[1]), np.float32)
        one_of[vertices] = values
        return np.unique(vertices[(np.abs(values - one_of[vertices]) > 1e-4).any(axis=1)])
