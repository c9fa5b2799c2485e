"""Fewer triangles for meshes that a rig or shape keys deform. A level keeps some of the mesh's own corners."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress

import bmesh
import numpy as np
from bpy.types import Mesh, Object

from ...blender import attributes, bulk, versions
from ...core.arrays import Array, lengths
from ...levels import conversion, eligibility
from ...levels.reasons import Reason
from ...levels.workers import Workers, meshoptimizer
from ...simplify import error
from ...simplify.ladder import FEWEST_TRIANGLES, Source
from ...simplify.triangles import Attribute, Triangles
from .. import memory
from ..open_copy import OpenCopy
from ..poses import Figure
from ..study import Study
from .base import Change

_CORNER = ".frustum_lod_corner"
_MOST_POSES = 3  # the simplifier weighs only so many attributes
# Where parts touch, as lips do, a few vertices are bound to the wrong one.
_NEARLY_ALL = 0.99


class DeformingChange(Change):
    def __init__(self, study: Study, row: int, obj: Object, figure: Figure) -> None:
        super().__init__(obj.name_full, [row], bulk.triangle_count(figure.mesh), memory.per_triangle(obj, figure.mesh))
        materials = bulk.materials_of(obj)
        full = conversion.to_arrays(figure.mesh, study.shading.needs(materials).attributes_of(figure.mesh))
        corners = bulk.read(figure.mesh.loop_triangles, "loops", np.int32, 3).ravel()
        # Other poses show the simplifier where the joints are.
        poses = figure.most_different(_MOST_POSES)
        more = {f".frustum_lod_pose_{n}": Attribute("POINT", "FLOAT_VECTOR", pose) for n, pose in enumerate(poses)}
        more[_CORNER] = Attribute("CORNER", "INT", corners, False)
        self._full = replace(full, attributes=full.attributes | more)
        self._source = Source.of(self._full, study.shading.opacities(materials))
        self._vertices, self._poses = bulk.corner_vertices(figure.mesh), figure.poses

    def measure(self, limit: float, workers: Workers) -> None:
        ladder = workers.ladder(self._source)
        level = ladder.coarsest_within(limit)
        step, mesh = (level.step, level.mesh) if level else ladder.at_most(1)
        if mesh and self._corners_of(mesh) is not None:
            worst = max(level.error if level else 1.01 * limit, self._error_in_poses(mesh, workers), 0.51 * limit)
            self._halving(step, worst, FEWEST_TRIANGLES)

    def make(self, step: int, workers: Workers) -> None:
        reached, mesh = workers.ladder(self._source).at_most(step) if step else (0, None)
        self._corners = self._corners_of(mesh) if mesh else None
        if reached and self._corners is None:
            self._reached(reached - 1, step, int(self.counts[reached - 1]))
            self.make(reached - 1, workers)
        else:
            self._reached(reached, step, len(mesh or self._full))

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        copy.give_own_mesh(copy.objects[self.name], undo)
        _keep(copy.objects[self.name], self._corners)

    def _corners_of(self, level: Triangles) -> Array | None:
        """None for a level that has moved its vertices, as one of foliage has."""
        corners = level.attributes[_CORNER].values.reshape(-1, 3)
        return corners if np.array_equal(self._full.positions[self._vertices[corners]], level.points) else None

    def _error_in_poses(self, level: Triangles, workers: Workers) -> float:
        """How far the vertices get from their places on the level's nearest triangles."""
        used = np.flatnonzero(self._full.corner_of >= 0)
        nearest = workers.tools.nearest(level, self._full.positions[used])
        weights = error.closest(level, nearest, self._full.positions[used])[0]
        anchors = self._vertices[self._corners_of(level)[nearest]]
        away = (lengths(pose[used] - np.einsum("nk,nkd->nd", weights, pose[anchors])) for pose in self._poses)
        return max(float(np.quantile(each, _NEARLY_ALL)) for each in away)


def find(study: Study, reasons: dict[str, Reason]) -> Iterator[Change]:
    for row, obj in enumerate(study.shot.objects):
        if obj in study.poses.figures and not eligibility.for_changing_in_bake(obj, study.dependencies):
            reasons[obj.name_full] = Reason.POSES if meshoptimizer() else Reason.NO_POSED_LEVELS
            if meshoptimizer():
                yield DeformingChange(study, row, obj, study.poses.figures[obj])


def _keep(obj: Object, corners: Array) -> None:
    """Replace the faces with triangles between these (n, 3) corners."""
    mesh = bulk.mesh_of(obj)
    has_normals = mesh.normals_domain != "FACE" or mesh.has_custom_normals
    normals = bulk.read(mesh.corner_normals, "vector", np.float32, 3)[corners.ravel()]
    if mesh.has_custom_normals:
        versions.clear_custom_normals(obj)
    faces = np.searchsorted(bulk.read(mesh.polygons, "loop_start", np.int32), corners[:, 0], "right") - 1
    rows = {"CORNER": corners.ravel(), "FACE": faces}
    carried = [
        (each.name, each.data_type, attributes.read(each)[rows[each.domain]], each.domain)
        for each in mesh.attributes
        if each.domain in rows and each.data_type in attributes.TYPES and not each.is_internal
    ]
    kept, indices = np.unique(bulk.corner_vertices(mesh)[corners.ravel()], return_inverse=True)
    location, size = mesh.texspace_location.copy(), mesh.texspace_size.copy()
    _keep_vertices(mesh, kept)
    conversion.add_triangles(mesh, indices.reshape(-1, 3))
    mesh.update(calc_edges=True)
    for each in carried:
        attributes.write(mesh, *each)
    mesh.use_auto_texspace = False
    mesh.texspace_location, mesh.texspace_size = location, size
    if has_normals:
        mesh.shade_smooth()
        # Normals that are set this way turn with the faces.
        mesh.normals_split_custom_set(normals.tolist())


def _keep_vertices(mesh: Mesh, kept: Array) -> None:
    """Delete all but these. BMesh carries their vertex groups and shape keys along."""
    points = bmesh.new()
    points.from_mesh(mesh)
    bmesh.ops.delete(points, geom=list(points.edges), context="EDGES_FACES")
    dropped = np.isin(np.arange(len(points.verts)), kept, invert=True)
    bmesh.ops.delete(points, geom=list(compress(points.verts, dropped)), context="VERTS")
    points.to_mesh(mesh)
