"""Constant width in pixels: a modifier that turns each line into one quad that faces the view.

The work is done in homogeneous pixel coordinates (X, Y, W), where a point's pixel is (X / W, Y / W). Moving
it by one pixel is then a step of W, and the same nodes serve perspective and orthographic views.
"""

from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import nodes, versions
from ..core import CameraContext, perspective

ROLE = "line width"
_THICKNESS = "_frustum_lod_thickness"
_FLAT = {"bevel_mode": "ROUND", "bevel_depth": 0.0, "extrude": 0.0}


def set_width(obj: Object, width: float) -> None:
    modifier = nodes.modifier_of(obj, ROLE)
    if width and not modifier:
        modifier = nodes.add_modifier(obj, "Frustum LOD Line Width", nodes.find(ROLE) or _build())
        modifier.show_in_editmode = False
        _flatten(obj.data)
    if width:
        versions.set_input(modifier, "Width", width)
    elif modifier:
        nodes.remove_modifier(obj, modifier)
        for name, value in obj.data.pop(_THICKNESS, {}).items():
            setattr(obj.data, name, value)


def groups_of(objects: list[Object]) -> set[Any]:
    return {modifier.node_group for obj in objects if (modifier := nodes.modifier_of(obj, ROLE))}


def follow_material(obj: Object) -> None:
    if modifier := nodes.modifier_of(obj, ROLE):
        versions.set_input(modifier, "Material", obj.active_material)


def face(objects: list[Object], context: CameraContext) -> list[Any]:
    """Turn the ribbons of these objects to a view. Returns the sockets that hold it."""
    for obj in objects:
        follow_material(obj)
    sockets = []
    for group in groups_of(objects):
        for name, matrix in _matrices(context).items():
            for socket, value in zip(group.nodes[name].inputs, matrix.T.astype(np.float32).ravel(), strict=True):
                sockets.append(socket)
                if socket.default_value != value:
                    socket.default_value = value
    return sockets


def _matrices(context: CameraContext) -> dict[str, Any]:
    """The values of the group's two matrix nodes."""
    projection, size = context.projection, (context.width, context.height)
    if context.panoramic:
        # No flat ribbon is right in every direction. This one is right straight ahead.
        projection, size = perspective(-1, 1, -1, 1, 1, 2), (2 * context.perspective_scale,) * 2
    to_pixels, from_pixels = np.identity(4), np.identity(4)
    to_pixels[:3] = (projection @ context.view)[[0, 1, 3]] * np.array([[size[0] / 2], [size[1] / 2], [1]])
    from_pixels[:3, :2] = np.linalg.inv(context.view)[:3, :2] * 2 / (np.diag(projection)[:2] * size)
    return {"To Pixels": to_pixels, "From Pixels": from_pixels}


def _flatten(data: Any) -> None:
    """Take a curve's bevel off and record it. With one, the curve reaches its modifiers as a finished tube."""
    if hasattr(data, "bevel_depth") and _THICKNESS not in data:
        data[_THICKNESS] = {name: getattr(data, name) for name in _FLAT}
        for name, value in _FLAT.items():
            setattr(data, name, value)


def _build() -> Any:
    tree = nodes.Builder("Frustum LOD Line Width", ROLE)
    geometry = tree.input("Geometry", "Geometry")
    width = tree.input("Width", "Float", description="In pixels. Set it in the Frustum LOD panel")
    material = tree.input("Material", "Material")

    tree.section("Loose edges")
    parts = tree.node("GeometryNodeSeparateComponents", geometry).outputs
    straight = tree.out("GeometryNodeCurveSplineType", parts["Curve"], spline_type="POLY")
    mesh = tree.join(parts["Mesh"], tree.out("GeometryNodeCurveToMesh", straight))
    has_faces = tree.out("GeometryNodeInputMeshEdgeNeighbors")
    solid, wires = tree.node("GeometryNodeSeparateGeometry", mesh, has_faces, domain="EDGE").outputs
    wires = tree.out("GeometryNodeSplitEdges", wires)

    tree.section("The view, written by the add-on")
    world = tree.node("GeometryNodeObjectInfo", tree.out("GeometryNodeSelfObject")).outputs["Transform"]
    to_pixels = tree.out("FunctionNodeMatrixMultiply", tree.out("FunctionNodeCombineMatrix", name="To Pixels"), world)
    from_pixels = tree.out(
        "FunctionNodeMatrixMultiply",
        tree.out("FunctionNodeInvertMatrix", world),
        tree.out("FunctionNodeCombineMatrix", name="From Pixels"),
    )

    tree.section("Directions on screen")
    edge = tree.node("GeometryNodeInputMeshEdgeVertices").outputs
    first, second = (tree.out("FunctionNodeTransformPoint", edge[f"Position {n}"], to_pixels) for n in (1, 2))
    normal = tree.vector("MULTIPLY_ADD", tree.vector("CROSS_PRODUCT", first, second), (1, 1, 0), (1e-12, 0, 0))
    across = tree.vector("NORMALIZE", normal)
    along = tree.vector("CROSS_PRODUCT", across, (0, 0, 1))
    depths = tree.math("ABSOLUTE", tree.math("MULTIPLY", tree.split(first)[2], tree.split(second)[2]))
    length = tree.math("DIVIDE", tree.vector("LENGTH", normal), depths)
    # A line seen end-on is stretched to a square dot.
    stretch = tree.vector("SCALE", along, tree.math("MAXIMUM", tree.math("SUBTRACT", width, length), 0))
    wires = tree.store(wires, "across", "FLOAT_VECTOR", _of_edge(tree, tree.vector("SCALE", across, width)))
    first_index = tree.out("GeometryNodeFieldOnDomain", edge["Vertex Index 1"], domain="EDGE", data_type="INT")
    is_first = tree.out("FunctionNodeCompare", tree.index(), first_index, data_type="INT", operation="EQUAL")
    outward = tree.vector("SCALE", _of_edge(tree, stretch), tree.switch("FLOAT", is_first, 1, -1))
    wires = tree.store(wires, "along", "FLOAT_VECTOR", outward)

    tree.section("One quad for each edge")
    quads = tree.node("GeometryNodeExtrudeMesh", wires, named={"Offset Scale": 0}, mode="EDGES").outputs
    side = tree.vector("SCALE", tree.attribute("across", "FLOAT_VECTOR"), tree.switch("FLOAT", quads["Top"], -1, 1))
    depth = tree.split(tree.out("FunctionNodeTransformPoint", tree.position(), to_pixels))[2]
    pixels = tree.vector("ADD", side, tree.attribute("along", "FLOAT_VECTOR"))
    step = tree.vector("SCALE", pixels, tree.math("MULTIPLY", depth, 0.5))
    offset = tree.out("FunctionNodeTransformDirection", step, from_pixels)
    ribbons = tree.out("GeometryNodeSetPosition", quads["Mesh"], named={"Offset": offset})
    ribbons = tree.out("GeometryNodeSetMaterial", ribbons, named={"Material": material})
    return tree.finish(tree.join(ribbons, solid))


def _of_edge(tree: nodes.Builder, vector: Any) -> Any:
    return tree.out("GeometryNodeFieldOnDomain", vector, domain="EDGE", data_type="FLOAT_VECTOR")
