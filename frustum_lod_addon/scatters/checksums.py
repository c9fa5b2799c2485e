"""Nodes that find out what each instance shows, without realizing its geometry.

Nodes work once on each distinct geometry, however many instances show it. So each is boiled down to a few points, and
only those are realized, and summed for the instance that they came from.
"""

from collections.abc import Iterable
from typing import Any

from ..blender import versions
from ..blender.nodes import Builder
from . import ownership

# The half size of what has no known bounds.
ENDLESS = 1e12
_VECTOR = "FLOAT_VECTOR"


def samples(tree: Builder, instances: Any) -> tuple[Any, Any]:
    """Enough instances to show each geometry once, and for every instance the index of its sample."""
    index = tree.index()
    if not versions.HAS_INSTANCE_REFERENCES:
        return instances, index
    reference = tree.out("GeometryNodeInputInstanceReference")
    first = tree.no(tree.sums("INT", 1, reference, "INSTANCE")["Trailing"])
    number = tree.switch("INT", first, 0, tree.sums("INT", first, 0, "INSTANCE")["Trailing"])
    return tree.select(instances, first, "INSTANCE"), tree.sums("INT", number, reference, "INSTANCE")["Total"]


def at_origin(tree: Builder, instances: Any) -> Any:
    return tree.out("GeometryNodeSetInstanceTransform", instances, None, tree.out("FunctionNodeCombineTransform"))


def build_keys(materials: Iterable[Any], names: Iterable[str]) -> Any:
    """A point for each instance, with its `triangles`.

    Its position is a checksum of the shape, these materials, and the attributes of these names.
    """
    tree, instances = _start("Recognise Instances")
    tree.section("One point for each mesh")
    used: Any = tree.math("MULTIPLY", tree.out("GeometryNodeInputShadeSmooth"), 0.5)
    for number, material in enumerate(materials, 1):
        used = tree.math("MULTIPLY_ADD", tree.out("GeometryNodeMaterialSelection", material), number, used)
    corners = tree.out("GeometryNodeInputMeshFaceNeighbors")
    triangles = tree.sums("INT", tree.math("SUBTRACT", corners, 2), 0, "FACE")["Total"]
    paint = tree.sums("FLOAT", tree.math("MULTIPLY", used, tree.math("SINE", tree.index())), 0, "FACE")["Total"]
    totals = tree.combine(tree.at("FLOAT", triangles, 0, "FACE"), tree.at("FLOAT", paint, 0, "FACE"), 0)
    look = tree.position()
    for name in names:
        look = tree.vector("ADD", _noise(tree, look), tree.attribute(name, _VECTOR))
    meshes = tree.store(tree.store(instances, "key", _VECTOR, _checksum(tree, look)), "totals", _VECTOR, totals)
    tree.section("And one for each box: curves, points and volumes have those too")
    boxes = tree.store(tree.out("GeometryNodeBoundBox", instances), "key", _VECTOR, _checksum(tree, tree.position()))
    # Off the origin, the point also tells how a nested instance is turned.
    points = tree.out(
        "GeometryNodeMeshToPoints", tree.join(meshes, boxes), tree.no(tree.index()), tree.combine(3, 5, 7)
    )
    points, total = _realized(tree, instances, points)
    tree.section("Summed for each instance")
    totals, key = tree.attribute("totals", _VECTOR), tree.attribute("key", _VECTOR)
    noise = _noise(tree, tree.vector("ADD", _noise(tree, tree.vector("ADD", key, totals)), tree.position()))
    points = tree.store(points, "triangles", "INT", total("INT", tree.split(totals)[0]))
    points = tree.out("GeometryNodeSetPosition", points, None, total(_VECTOR, noise))
    return tree.finish(tree.select(points, tree.attribute("anchor", "BOOLEAN"), "POINT"))


def build_bounds() -> Any:
    """A point for each instance, with the `centre` and the `half` size of a box around all that it shows."""
    tree, instances = _start("Measure Instances")
    corners = tree.out("GeometryNodeMeshToPoints", tree.out("GeometryNodeBoundBox", instances))
    points, total = _realized(tree, instances, corners)
    tree.section("Nodes have sums by group, but no maximum: the 8-norm is a little over it")
    real = tree.no(tree.attribute("anchor", "BOOLEAN"))
    count = total("FLOAT", real)
    centre = tree.scale(total(_VECTOR, tree.scale(tree.position(), real)), tree.math("DIVIDE", 1, count))
    offset = tree.scale(tree.vector("SUBTRACT", tree.position(), centre), real)
    unit = total("FLOAT", tree.vector("LENGTH", offset))
    unit = tree.math("DIVIDE", unit, count)
    power = tree.scale(offset, tree.math("DIVIDE", 1, unit))
    for _ in range(3):
        power = tree.vector("MULTIPLY", power, power)
    half = tree.scale(
        tree.combine(*(tree.math("POWER", each, 1 / 8) for each in tree.split(total(_VECTOR, power)))), unit
    )
    points = tree.store(points, "half", _VECTOR, tree.switch("VECTOR", count, (ENDLESS,) * 3, half))
    points = tree.store(points, "centre", _VECTOR, centre)
    return tree.finish(tree.select(points, tree.attribute("anchor", "BOOLEAN"), "POINT"))


def _start(name: str) -> tuple[Builder, Any]:
    tree = ownership.builder(name)
    instances = at_origin(tree, tree.input("Instances", "Geometry"))
    return tree, tree.store(instances, "owner", "INT", tree.index(), "INSTANCE")


def _realized(tree: Builder, instances: Any, points: Any) -> tuple[Any, Any]:
    """The points, with an anchor for each instance, even an empty one. And a function that sums by instance."""
    anchors = tree.store(tree.out("GeometryNodeInstancesToPoints", instances), "anchor", "BOOLEAN", True)
    owner = tree.attribute("owner", "INT")
    joined = tree.join(anchors, tree.out("GeometryNodeRealizeInstances", points))
    return joined, lambda kind, value: tree.sums(kind, value, owner, "POINT")["Total"]


def _checksum(tree: Builder, vector: Any) -> Any:
    return tree.sums(_VECTOR, _noise(tree, vector), 0, "POINT")["Total"]


def _noise(tree: Builder, vector: Any) -> Any:
    return tree.node("ShaderNodeTexWhiteNoise", vector).outputs["Color"]
