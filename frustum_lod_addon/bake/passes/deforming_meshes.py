"""Give meshes that a rig or shape keys deform fewer triangles. Their vertex groups and shape keys come along."""

from itertools import compress

import bmesh
import numpy as np
from bpy.types import Mesh, Object

from ...blender import attributes, bulk, versions
from ...core.arrays import Array
from ...jobs.progress import Progress
from ...levels import conversion, eligibility
from ...levels.reasons import Reason
from ...levels.workers import meshoptimizer
from .. import posed_levels
from ..open_copy import OpenCopy
from ..shots import is_modified
from ..study import Study
from .base import Pass, Summary

# A lighter mesh is not worth stepping through the shot again.
_FEWEST_TRIANGLES = 2000


class DeformingMeshes(Pass):
    effort = 1

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        self._corners: list[dict[str, Array]] = [{} for _ in study.shots]  # by object
        objects = study.reader.objects
        rows = [row for row, obj in enumerate(objects) if obj in study.reader.needed and _deforms(obj)]
        wanted = [row for row in rows if study.reader.triangles[row] >= _FEWEST_TRIANGLES and _may(study, objects[row])]
        for row in wanted:
            summary.full_detail[objects[row].name_full] = Reason.POSES if meshoptimizer() else Reason.NO_POSED_LEVELS
        if not (wanted and meshoptimizer()):
            return
        for (row, chunk), corners in posed_levels.choose(study, rows, wanted, progress).items():
            name = objects[row].name_full
            if name not in summary.emptied[chunk]:
                self._corners[chunk][name] = corners
                summary.full_detail.pop(name, None)
                summary.memory[chunk].note_mesh(objects[row], int(study.reader.triangles[row]), len(corners))
        for entry, names in zip(summary.chunks, self._corners, strict=True):
            entry["simplified"] = sorted({*entry["simplified"], *names})

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        copy.make_local([copy.objects[name] for name in self._corners[chunk]])
        for name, corners in self._corners[chunk].items():
            obj = copy.objects[name]
            full, obj.data = obj.data, obj.data.copy()
            copy.final_names[obj.data] = full.name
            _keep(obj, corners)


def _deforms(obj: Object) -> bool:
    return is_modified(obj) and eligibility.of_object(obj) is not None


def _may(study: Study, obj: Object) -> bool:
    needs = study.shading.needs(bulk.materials_of(obj))
    return not (eligibility.for_changing_in_bake(obj, study.dependencies) or eligibility.for_posed_levels(obj, needs))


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
