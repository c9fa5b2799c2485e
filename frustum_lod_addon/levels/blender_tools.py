"""Blender's search trees and its Decimate modifier, as `simplify` needs them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from operator import call
from typing import Any

import numpy as np

from ..blender import attributes
from ..blender.nodes import Builder
from ..blender.scratch import SCRATCH_ROLE, Scratch
from ..core.arrays import Array
from ..simplify.triangles import MATERIALS, NORMALS, Attribute, Triangles
from . import conversion

_PLAIN_NORMALS = "frustum_lod_normals"


class BlenderTools:
    def __init__(self, scratch: Scratch, ask: Callable[[Callable[[], Any]], Any] = call) -> None:
        """Another thread may call them only if `ask` has the main thread do the work."""
        # The searchers stay in the scratch scene, so that a search has Blender rebuild no relations.
        self._scratch, self._ask, self._searcher = scratch, ask, cache(scratch.resident)

    def nearest(self, mesh: Triangles, points: Array) -> Array:
        return self._ask(lambda: self._search(_build_nearest, mesh, points)).clip(0, len(mesh) - 1)

    def hits(self, mesh: Triangles, starts: Array, directions: Array) -> Array:
        return self._ask(lambda: self._search(_build_raycast, mesh, starts, directions)) > 0

    def decimate(self, mesh: Triangles, target: int, spare: Array, is_strict: bool = False) -> Triangles:
        return self._ask(lambda: self._decimate(mesh, target, spare, is_strict))

    def _decimate(self, mesh: Triangles, target: int, spare: Array, is_strict: bool) -> Triangles:
        # Decimate interpolates a plain attribute, but garbles custom normals.
        holder = self._scratch.holder(self._scratch.own(conversion.to_mesh(mesh, {NORMALS: _PLAIN_NORMALS})))
        modifier = holder.modifiers.new("Decimate", "DECIMATE")
        modifier.ratio, modifier.use_collapse_triangulate = target / len(mesh), True
        if len(spare):
            holder.vertex_groups.new(name="Seams").add(spare.tolist(), 1 if is_strict else 0.5, "REPLACE")
            modifier.vertex_group, modifier.invert_vertex_group = "Seams", True
        with self._scratch.evaluated(holder) as evaluated:
            result = conversion.to_arrays(
                evaluated.data, {*mesh.attributes, _PLAIN_NORMALS} - {NORMALS}, with_shading=False
            )
        self._scratch.clear()
        named = {NORMALS if name == _PLAIN_NORMALS else name: each for name, each in result.attributes.items()}
        # Blender leaves out material numbers that are all zero.
        blank = {MATERIALS: Attribute("FACE", "INT", np.zeros(len(result), np.int32))}
        kept = {name: replace((blank | named)[name], is_read=each.is_read) for name, each in mesh.attributes.items()}
        return replace(result, attributes=kept)

    def _search(
        self, build: Callable[[], Any], mesh: Triangles, points: Array, directions: Array | None = None
    ) -> Array:
        """The points go into the same mesh as loose vertices. Moved to the origin, both lose less to rounding."""
        obj, count, centre = self._searcher(build), len(mesh.positions), mesh.points[0, 0]
        conversion.fill(obj.data, np.concatenate([mesh.positions, points]) - centre, mesh.indices)
        attributes.write(obj.data, "probe", "BOOLEAN", np.arange(count + len(points)) >= count)
        if directions is not None:
            attributes.write(obj.data, "direction", "FLOAT_VECTOR", np.concatenate([mesh.positions, directions]))
        obj.data.update_tag()
        found = attributes.read(self._scratch.update(obj).data.attributes["found"])[count:]
        obj.data.clear_geometry()
        return found


def _build(search: Callable[[Builder, Any], Any]) -> Any:
    tree = Builder(".Frustum LOD Scratch", SCRATCH_ROLE)
    mesh = tree.input("Geometry", "Geometry")
    named = {"Selection": tree.attribute("probe", "BOOLEAN"), "Name": "found", "Value": search(tree, mesh)}
    return tree.finish(tree.out("GeometryNodeStoreNamedAttribute", mesh, named=named, data_type="INT"))


def _build_nearest() -> Any:
    return _build(lambda tree, mesh: tree.out("GeometryNodeSampleNearest", mesh, domain="FACE"))


def _build_raycast() -> Any:
    def search(tree: Builder, mesh: Any) -> Any:
        named = {"Ray Direction": tree.attribute("direction", "FLOAT_VECTOR"), "Ray Length": 1e30}
        return tree.node("GeometryNodeRaycast", mesh, named=named).outputs["Is Hit"]

    return _build(search)
