"""The levels of a character: each lower subdivision, and then simpler meshes whose vertices follow the cage's."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Mesh, Object
from mathutils.bvhtree import BVHTree
from mathutils.kdtree import KDTree

from ..blender import bulk, subdivisions
from ..blender.scratch import Scratch
from ..core.arrays import Array, lengths
from ..simplify import error, posing
from ..simplify.triangles import Attribute, Triangles
from . import characters, conversion, subdivision_error
from .blender_tools import BlenderTools
from .cached import CachedMesh
from .chains import Chain
from .characters import Stack

FOLLOWS = "frustum_lod.follows"  # the attribute that has a vertex of the cage for each of a level's


@dataclass(frozen=True)
class Follower:
    level: CachedMesh
    vertices: Array  # of the cage

    def to_mesh(self) -> Mesh:
        arrays = self.level.arrays
        arrays = replace(arrays, attributes=arrays.attributes | {FOLLOWS: Attribute("POINT", "INT", self.vertices)})
        return conversion.to_level(arrays, self.level.label.layout, deforms=True)


class PosedLevels:
    """Characters of one mesh share these. Each error is the largest that any of them has shown in any pose."""

    def __init__(self, stack: Stack, obj: Object, evaluated: Object, chain: Chain | None) -> None:
        stored, cage = bulk.mesh_of(obj), bulk.mesh_of(evaluated)
        self._top, self._size = stack.subdivisions, (len(cage.vertices), len(cage.loops))
        self.followers: list[Follower] = []
        self._of_cage: Array = np.zeros(2)
        self._at_rest: Array = np.empty((2, 0))  # the errors of the followers: in Solid shading, and with attributes
        self._in_poses: Array = np.empty((2, 0))  # nearly everywhere, and at most
        if self._top:
            with closing(Scratch()) as scratch, closing(Scratch()) as copies:
                copy, tools = copies.own(bulk.plain_copy_of(evaluated)), BlenderTools(scratch)
                self._at_first = subdivision_error.of_cage(copy, subdivisions.last_of(obj), self._top, scratch, tools)
            is_border = np.bincount(bulk.corner_edges(cage), minlength=len(cage.edges)) == 1
            normals = bulk.read(cage.vertex_normals, "vector", np.float32, 3)
            self._probes = posing.SubdivisionProbes(bulk.edge_vertices(cage), is_border, bulk.positions(cage), normals)
        if (
            chain
            and len(stored.vertices) == len(cage.vertices)
            and all(isinstance(each, CachedMesh) for each in chain.levels)
        ):
            self._follow(chain, stored)
        subdivided = (characters.triangles(len(cage.loops), len(cage.polygons), n) for n in range(self._top, -1, -1))
        self.triangles = [*subdivided, *(each.level.triangles for each in self.followers)]  # from level 0

    def fits(self, cage: Mesh) -> bool:
        return self._size == (len(cage.vertices), len(cage.loops))

    def note_pose(self, cage: Mesh) -> None:
        positions = bulk.positions(cage)
        if self._top:
            self._of_cage = np.maximum(self._of_cage, self._at_first + self._probes.growth(positions))
        if self.followers:
            self._in_poses = np.maximum(self._in_poses, posing.level_errors(positions, self._ties, self._weights))

    def errors(self, shows_attributes: bool, pixel_error: float) -> Array:
        """From level 1. They hold nearly everywhere, and the rest may be off by one pixel more."""
        subdivided = self._of_cage[:, None] * posing.CONVERGENCE ** -np.arange(self._top - 1, -1, -1.0)
        simpler = self._of_cage[:, None] + np.maximum(self._at_rest[int(shows_attributes)], self._in_poses)
        typical, worst = np.c_[subdivided, simpler]
        return np.maximum.accumulate(np.maximum(typical, worst * pixel_error / (pixel_error + 1)))

    def _follow(self, chain: Any, stored: Mesh) -> None:
        positions = bulk.positions(stored)
        used = np.unique(bulk.corner_vertices(stored))
        tree, probes, ties, weights, moved = KDTree(len(used)), posing.sample(used, posing.PROBES), [], [], []
        for index, position in zip(used.tolist(), positions[used].tolist(), strict=True):
            tree.insert(position, index)
        tree.balance()
        for level in chain.levels:
            vertices = np.array([tree.find(each)[1] for each in level.arrays.positions.tolist()], np.int32)
            mesh = Triangles(positions[vertices], level.arrays.indices, {})
            surface: Any = BVHTree.FromPolygons(mesh.positions.tolist(), mesh.indices.tolist(), all_triangles=True)
            nearest = np.array([surface.find_nearest(each)[2] or 0 for each in positions[probes].tolist()])
            ties.append(np.c_[probes, vertices[mesh.indices[nearest]]])
            weights.append(np.c_[-np.ones(len(probes)), error.closest(mesh, nearest, positions[probes])[0]])
            moved.append(lengths(mesh.positions - level.arrays.positions).max())
            self.followers.append(Follower(level, vertices))
        self._ties, self._weights = np.array(ties), np.array(weights, np.float32)
        self._at_rest = np.array([chain.for_solid().errors, chain.errors]) + moved
        self._in_poses = np.zeros((2, len(moved)))
