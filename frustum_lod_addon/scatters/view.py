"""`core.sight.look` as nodes, for the scene's active camera.

Nodes cannot read the resolution, nor the lens before Blender 4.5. Drivers bring both in. They hold no Python, so they
work with scripts off.
"""

from functools import reduce
from typing import Any

from ..blender.nodes import Builder
from ..core.context import MIN_DEPTH
from . import ownership

HAS_FRUSTUM = "Has Frustum"
# As the camera's enums are numbered.
_ORTHOGRAPHIC, _VERTICAL = 1, 2
_LENS = (
    *("type", "lens", "ortho_scale", "sensor_fit", "sensor_width", "sensor_height"),
    *("shift_x", "shift_y", "clip_start", "clip_end"),
)
_RENDER = ("resolution_x", "resolution_y", "resolution_percentage", "pixel_aspect_x", "pixel_aspect_y", "use_multiview")


def build() -> Any:
    tree = ownership.builder("Seen by the Camera")
    centre, half = tree.input("Centre", "Vector"), tree.input("Half Size", "Vector")
    margin = tree.input("Margin", "Float")

    tree.section("The scene's camera and resolution")
    values = {name: driven(tree, f"camera.data.{name}") for name in _LENS}
    values |= {name: driven(tree, f"render.{name}") for name in _RENDER}
    perspective = tree.math("LESS_THAN", values["type"], _ORTHOGRAPHIC)
    flat = tree.math("LESS_THAN", values["type"], _ORTHOGRAPHIC + 1)
    usable = tree.all(flat, tree.math("GREATER_THAN", values["lens"], 0), tree.no(values["use_multiview"]))
    middle, extent, density = _frame(tree, values, perspective)
    sides = _planes(tree, values, perspective, middle, tree.scale(extent, tree.math("MULTIPLY_ADD", margin, 2, 1)))

    outside, scale, gap = look(tree, (centre, half), _to_camera(tree), sides, density, perspective)
    outputs = {"Off Screen": ("Bool", tree.all(usable, outside)), "Pixels per Unit": ("Float", scale)}
    return tree.finish(None, outputs | {"Distance": ("Float", gap), HAS_FRUSTUM: ("Bool", usable)})


def look(tree: Builder, box: Any, to_camera: Any, sides: Any, density: Any, perspective: Any) -> tuple[Any, Any, Any]:
    """For the centre and half size of each instance: whether it is off screen, its pixels per unit, its distance."""
    centre, half = box
    tree.section("Each instance's box, in camera space")
    matrix = tree.out("FunctionNodeMatrixMultiply", to_camera, tree.out("GeometryNodeInstanceTransform"))
    place, units = tree.out("FunctionNodeTransformPoint", centre, matrix), _axes(tree, matrix)
    axes = [tree.scale(unit, length) for unit, length in zip(units, tree.split(half), strict=True)]

    tree.section("Outside one of the planes?")
    distances = []
    for side in sides:
        reach = _sum_of_sizes(tree, [tree.out("FunctionNodeTransformDirection", axis, side) for axis in axes])
        distances.append(tree.vector("ADD", tree.out("FunctionNodeTransformPoint", place, side), reach))
    least = reduce(lambda a, b: tree.math("MINIMUM", a, b), tree.split(tree.vector("MINIMUM", *distances)))
    outside = tree.math("LESS_THAN", least, 0)

    tree.section("Size: at the nearest depth, or off screen at the distance")
    radius = tree.math("SQRT", tree.vector("DOT_PRODUCT", _overlaps(tree, axes), (1, 1, 1)))
    gap = tree.math("SUBTRACT", tree.vector("LENGTH", place), radius)
    depth = tree.vector("DOT_PRODUCT", tree.vector("ADD", place, _sum_of_sizes(tree, axes)), (0, 0, -1))
    away = tree.math("MAXIMUM", tree.switch("FLOAT", outside, depth, gap), MIN_DEPTH)
    stretch = tree.math("SQRT", reduce(lambda a, b: tree.math("MAXIMUM", a, b), tree.split(_overlaps(tree, units))))
    scale = tree.math("DIVIDE", tree.math("MULTIPLY", density, stretch), tree.switch("FLOAT", perspective, 1, away))
    return outside, scale, gap


def driven(tree: Builder, path: str, owner: str = "ACTIVE_SCENE") -> Any:
    socket = tree.out("ShaderNodeValue")
    socket.node.label = path.rpartition(".")[2].replace("_", " ").title()
    return drive(socket, path, owner)


def drive(socket: Any, path: str, owner: str = "ACTIVE_SCENE") -> Any:
    curve = socket.driver_add("default_value")
    curve.keyframe_points.clear()
    curve.driver.type = "SUM"
    variable = curve.driver.variables.new()
    variable.type = "CONTEXT_PROP"
    target = variable.targets[0]
    target.context_property, target.data_path, target.use_fallback_value = owner, path, True
    return socket


def _frame(tree: Builder, values: dict[str, Any], perspective: Any) -> tuple[Any, Any, Any]:
    """At depth 1: the frame's middle, its half size, and the pixels that a unit covers."""
    tree.section("The frame, at depth 1")
    share = tree.math("DIVIDE", tree.math("ADD", values["resolution_percentage"], 1e-4), 100)
    pixels = tree.vector("FLOOR", tree.scale(tree.combine(values["resolution_x"], values["resolution_y"], 0), share))
    pixels = tree.vector("MAXIMUM", pixels, (1, 1, 1))
    size = tree.vector("MULTIPLY", pixels, tree.combine(values["pixel_aspect_x"], values["pixel_aspect_y"], 0))
    width, height, _ = tree.split(size)
    vertical = tree.math("COMPARE", values["sensor_fit"], _VERTICAL, 0.1)
    chosen = tree.switch("FLOAT", vertical, width, height)
    fitted = tree.switch("FLOAT", values["sensor_fit"], tree.math("MAXIMUM", width, height), chosen)
    sensor = tree.switch("FLOAT", vertical, values["sensor_width"], values["sensor_height"])
    span = tree.switch("FLOAT", perspective, values["ortho_scale"], tree.math("DIVIDE", sensor, values["lens"]))
    extent = tree.scale(size, tree.math("DIVIDE", span, tree.math("MULTIPLY", fitted, 2)))
    density = tree.split(tree.vector("DIVIDE", pixels, tree.scale(extent, 2)))[1]
    return tree.scale(tree.combine(values["shift_x"], values["shift_y"], 0), span), extent, density


def _planes(tree: Builder, values: dict[str, Any], perspective: Any, middle: Any, extent: Any) -> list[Any]:
    """Two matrices, each with three inward planes as its rows."""
    tree.section("Left, bottom and far; right, top and near")
    sides = []
    for sign, clip in ((1, values["clip_end"]), (-1, tree.math("MULTIPLY", values["clip_start"], -1))):
        edge = tree.vector("SUBTRACT", extent, tree.scale(middle, sign))
        slope = tree.split(tree.scale(edge, tree.math("MULTIPLY", perspective, -1)))
        offset = tree.split(tree.scale(edge, tree.math("SUBTRACT", 1, perspective)))
        columns = (sign, 0, 0, 0), (0, sign, 0, 0), (slope[0], slope[1], sign, 0), (offset[0], offset[1], clip, 1)
        sides.append(tree.out("FunctionNodeCombineMatrix", *(value for column in columns for value in column)))
    return sides


def _to_camera(tree: Builder) -> Any:
    """From the scattering object's space. Blender ignores a camera's scale."""
    camera, own = (
        tree.node("GeometryNodeObjectInfo", tree.out(kind)).outputs["Transform"]
        for kind in ("GeometryNodeInputActiveCamera", "GeometryNodeSelfObject")
    )
    scales = tree.combine(*(tree.vector("LENGTH", axis) for axis in _axes(tree, camera)))
    matrices = (
        tree.out("FunctionNodeCombineTransform", None, None, scales),
        tree.out("FunctionNodeInvertMatrix", camera),
    )
    return reduce(lambda a, b: tree.out("FunctionNodeMatrixMultiply", a, b), (*matrices, own))


def _axes(tree: Builder, matrix: Any) -> list[Any]:
    return [tree.out("FunctionNodeTransformDirection", unit, matrix) for unit in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]


def _sum_of_sizes(tree: Builder, vectors: list[Any]) -> Any:
    return reduce(lambda a, b: tree.vector("ADD", a, b), [tree.vector("ABSOLUTE", each) for each in vectors])


def _overlaps(tree: Builder, axes: list[Any]) -> Any:
    """For each axis, the sum of the sizes of its dot products with all three: its length squared, without shear."""
    dots = {(i, j): tree.vector("DOT_PRODUCT", axes[i], axes[j]) for i in range(3) for j in range(i + 1)}
    return _sum_of_sizes(tree, [tree.combine(*(dots[max(i, j), min(i, j)] for j in range(3))) for i in range(3)])
