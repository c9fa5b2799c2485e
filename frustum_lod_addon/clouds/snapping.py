"""Let Blender's tools land on a cloud's points. They snap to the vertices of a mesh, and never to a point cloud."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import attributes, bulk, marks, nodes
from ..core import CameraContext
from ..core.arrays import Array
from ..core.picking import Discs

_ROLE = "snapping"
# Blender would snap to a point behind a wall of points, so those are marked.
COVERED = "frustum_lod_covered"


def add_to(group: Any) -> None:
    """Have a cloud's node group give its vertices too, in the viewport. What a user has changed in it stays."""
    if group.library or any(marks.role_of(getattr(node, "node_tree", None)) == _ROLE for node in group.nodes):
        return
    start, end = (next((n for n in group.nodes if n.type == kind), None) for kind in ("GROUP_INPUT", "GROUP_OUTPUT"))
    if start and end and end.inputs[0].links:
        node = group.nodes.new("GeometryNodeGroup")
        node.node_tree, node.location, node.select = nodes.find(_ROLE) or _build(), end.location, False
        end.location.x += 200
        group.links.new(end.inputs[0].links[0].from_socket, node.inputs["Points"])
        group.links.new(start.outputs[0], node.inputs["Vertices"])
        group.links.new(node.outputs[0], end.inputs[0])


def mark_covered(obj: Object, views: Sequence[CameraContext]) -> None:
    """Leave only the points that one of these views shows. With no view, all are left."""
    mesh = bulk.mesh_of(obj)
    if views and len(mesh.vertices):
        covered = np.ones(len(mesh.vertices), bool)
        for view in views:
            covered[_discs(obj, view).in_front()] = False
        attributes.write(mesh, COVERED, "BOOLEAN", covered)
        mesh.update_tag()
    elif COVERED in mesh.attributes:
        mesh.attributes.remove(mesh.attributes[COVERED])


def point_under(clouds: Sequence[Object], view: CameraContext, x: float, y: float) -> tuple[Object, Array] | None:
    """The cloud that is foremost at this pixel, and its point there, in its own space."""
    found = []
    for obj in (obj for obj in clouds if len(bulk.mesh_of(obj).vertices)):
        if (index := (discs := _discs(obj, view)).under(x, y)) is not None:
            found.append((discs.depths[index], obj, np.array(bulk.mesh_of(obj).vertices[int(discs.rows[index])].co)))
    return min(found, key=lambda each: each[0])[1:] if found else None


def _discs(obj: Object, view: CameraContext) -> Discs:
    mesh = bulk.mesh_of(obj)
    radii = attributes.read(mesh.attributes["radius"]) if "radius" in mesh.attributes else np.zeros(len(mesh.vertices))
    return Discs.of(view, np.array(obj.matrix_world), bulk.positions(mesh), radii)


def _build() -> Any:
    tree = nodes.Builder("Frustum LOD Snapping", _ROLE)
    points, vertices = tree.input("Points", "Geometry"), tree.input("Vertices", "Geometry")
    tree.section("Bare vertices, for the viewport's tools")
    for name in ("radius", "Color", "intensity", "classification", "normal"):
        vertices = tree.out("GeometryNodeRemoveAttribute", vertices, named={"Name": name})
    wanted = tree.all(tree.out("GeometryNodeIsViewport"), tree.no(tree.attribute(COVERED, "BOOLEAN")))
    vertices = tree.out("GeometryNodeSeparateGeometry", vertices, wanted)
    tree.section("Blender draws each vertex of a mesh with no edge, so it gets one of no length")
    is_first = tree.math("LESS_THAN", tree.index(), 0.5)
    vertices = tree.out("GeometryNodeExtrudeMesh", vertices, is_first, named={"Offset Scale": 0}, mode="VERTICES")
    tree.group.is_modifier = False
    return tree.finish(tree.join(points, vertices))
