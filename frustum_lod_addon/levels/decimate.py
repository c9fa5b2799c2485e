"""Make a mesh's levels with Decimate, each from the one before."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk, nodes, versions
from ..blender.scratch import SCRATCH_ROLE, Scratch
from . import eligibility
from .deviation import Deviation, ErrorMeter
from .surface import Surface

_RATIO = 0.25
_WELD = 1e-6  # of the mesh's size
_NORMALS = "frustum_lod_normals"


def levels(scratch: Scratch, full: Surface) -> Iterator[tuple[Any, float]]:
    """Yield each level with its error. The scratch scene owns the meshes: call `finish` on those that are kept."""
    meter, last = ErrorMeter(scratch, full), Surface(_welded(scratch, full))

    def attempt(protected: list[int]) -> tuple[Surface, Deviation] | None:
        level = Surface(_decimated(scratch, last.mesh, protected))
        return (level, meter.measure(level)) if level.area and len(level.areas) < 0.6 * len(last.areas) else None

    while len(last.areas) > eligibility.FEWEST_TRIANGLES and (best := attempt([])):
        # Decimate is blind to seams. Sparing them costs shape, so it is tried only where they are what went wrong.
        if best[1].look > 1.5 * best[1].shape and (seams := last.seam_vertices().tolist()):
            other = attempt(seams)
            best = other if other and other[1].error < best[1].error else best
        last = best[0]
        yield last.mesh, best[1].error


def finish(mesh: Mesh, original: Any) -> None:
    """Give a level the shading and the generated coordinates of the mesh that it stands for."""
    if _NORMALS in mesh.attributes:
        normals = attributes.read(mesh.attributes[_NORMALS])
        mesh.attributes.remove(mesh.attributes[_NORMALS])
        mesh.normals_split_custom_set(normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9))
    if not mesh.materials:
        mesh.materials.append(None)
    location, size = original.texspace_location.copy(), original.texspace_size.copy()
    mesh.use_auto_texspace = False
    mesh.texspace_location, mesh.texspace_size = location, size
    for name in list(mesh.keys()):
        if name.startswith("_frustum_lod"):
            del mesh[name]


def _welded(scratch: Scratch, full: Surface) -> Any:
    """Scans come split along their UV seams, and would crack there."""

    def weld(mesh: Mesh) -> Any:
        holder = scratch.holder(mesh)
        versions.set_input(scratch.add_nodes(holder, _build_weld), "Distance", _WELD * full.size)
        return scratch.result(holder)

    welded = weld(full.mesh)
    was_split = len(welded.vertices) < len(full.vertices) and full.mesh.normals_domain != "FACE"
    if not (was_split or full.mesh.normals_domain == "CORNER"):
        return welded
    # Decimate interpolates a plain attribute, but garbles custom normals and smooths sharp edges.
    copy = scratch.own(full.mesh.copy())
    normals = bulk.read(copy.corner_normals, "vector", np.float32, 3)
    attributes.write(copy, _NORMALS, "FLOAT_VECTOR", normals, "CORNER")
    return weld(copy)


def _build_weld() -> Any:
    tree = nodes.Builder(".Frustum LOD Scratch", SCRATCH_ROLE)
    mesh = tree.input("Geometry", "Geometry")
    for neighbours, domain in (
        ("GeometryNodeInputMeshEdgeNeighbors", "EDGE"),
        ("GeometryNodeInputMeshVertexNeighbors", "POINT"),
    ):
        loose = tree.math("LESS_THAN", tree.node(neighbours).outputs["Face Count"], 0.5)
        mesh = tree.out("GeometryNodeDeleteGeometry", mesh, loose, domain=domain)
    return tree.finish(
        tree.out("GeometryNodeMergeByDistance", mesh, named={"Distance": tree.input("Distance", "Float")})
    )


def _decimated(scratch: Scratch, mesh: Mesh, protected: list[int]) -> Any:
    holder = scratch.holder(scratch.own(mesh.copy()) if protected else mesh)
    modifier = holder.modifiers.new("Decimate", "DECIMATE")
    modifier.ratio, modifier.use_collapse_triangulate = _RATIO, True
    if not protected:
        return scratch.result(holder)
    group = holder.vertex_groups.new(name="Seams")
    group.add(protected, 0.5, "REPLACE")
    modifier.vertex_group, modifier.invert_vertex_group = group.name, True
    result = scratch.holder(scratch.result(holder))
    result.vertex_groups.remove(result.vertex_groups[group.name])
    return result.data
