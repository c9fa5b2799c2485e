"""The nodes that the modifier and a stand-in share: look an instance up, choose its level, and swap it."""

from typing import Any, NamedTuple

from ..blender import attributes
from ..blender.nodes import Builder
from . import checksums, ownership
from .library import Library

# Nodes work in single precision. In doubt, the finer level is taken.
DOUBT = 0.9999
_VECTOR = "FLOAT_VECTOR"


class Choice(NamedTuple):
    """Fields of the instances."""

    kept: Any
    level: Any
    pick: Any
    triangles: Any
    full: Any


def carry_out(
    tree: Builder, instances: Any, choice: Choice, dropping: Any, library: Library
) -> tuple[Any, Any, Any, Choice]:
    """All the instances, those that are kept, those at their levels, and the choice as it holds for the first two."""
    kinds = ("BOOLEAN", "BOOLEAN", "INT", "INT", "INT")
    fields = {name.title(): pair for name, pair in zip(Choice._fields, zip(kinds, choice, strict=True), strict=True)}
    instances, *captured, identity = tree.capture(
        instances, "INSTANCE", fields | {"ID": ("INT", _steady_id(tree, dropping))}
    )
    choice = Choice(*captured)
    drawn = tree.select(instances, choice.kept, "INSTANCE")
    with_ids = tree.out("GeometryNodeSetID", drawn, None, identity)
    return instances, drawn, tree.call(_build_swap(library.levels), with_ids, choice.level, choice.pick)[0], choice


def _steady_id(tree: Builder, dropping: Any) -> Any:
    """An id that stays the same as other instances are dropped. Blender renumbers a repeated one by its rank."""
    identity = tree.out("GeometryNodeInputID")
    rank = tree.sums("INT", 1, identity, "INSTANCE")["Trailing"]
    other = tree.out("FunctionNodeRandomValue", -(10**9), 10**9, identity, rank, data_type="INT")
    return tree.switch("INT", dropping, identity, tree.switch("INT", rank, identity, other))


def build_lookup(keys: Any) -> Any:
    tree = ownership.builder("Look Up Instances")
    instances, table = tree.input("Instances", "Geometry"), tree.input("Table", "Geometry")
    index, position = tree.index(), tree.position()
    tree.section("Find each checksum in the table")
    samples, number = checksums.samples(tree, instances)
    nearest = tree.out("GeometryNodeSampleNearest", table)
    unknown = tree.vector("DISTANCE", position, tree.sample(table, _VECTOR, position, nearest))
    points = tree.store(tree.call(keys, samples)[0], "row", "INT", tree.switch("INT", unknown, nearest, 0))
    tree.section("Measure those that are not in it")
    row = tree.attribute("row", "INT")
    strangers = tree.select(samples, tree.no(tree.sample(points, "INT", row, index)), "INSTANCE")
    measured = tree.call(checksums.build_bounds(), strangers)[0]
    rank = tree.sums("INT", tree.no(row), 0, "POINT")["Trailing"]
    fields = {"Row": ("INT", row)}
    for name in ("centre", "half"):
        value = tree.attribute(name, _VECTOR)
        sources = tree.sample(measured, _VECTOR, value, rank), tree.sample(table, _VECTOR, value, row)
        fields[name.title()] = _VECTOR, tree.switch("VECTOR", row, *sources)
    fields["Triangles"] = "INT", tree.attribute("triangles", "INT")
    tree.section("For every instance")
    instances, number = tree.capture(instances, "INSTANCE", {"Sample": ("INT", number)})
    outputs = {
        name: (attributes.TYPES[kind].socket, tree.sample(points, kind, value, number))
        for name, (kind, value) in fields.items()
    }
    return tree.finish(instances, outputs)


def build_choice(depth: int) -> Any:
    """The coarsest level whose error is allowed."""
    tree = ownership.builder("Choose a Level")
    table, row = tree.input("Table", "Geometry"), tree.input("Row", "Int")
    allowed, full = tree.input("Error", "Float"), tree.input("Triangles", "Int")

    def column(name: str, kind: str, level: Any) -> Any:
        return tree.sample(table, kind, tree.attribute(name, kind), tree.math("ADD", row, level))

    levels, level = column("levels", "INT", 0), tree.out("FunctionNodeInputInt")
    viewport = tree.out("GeometryNodeIsViewport")
    for number in range(1, depth + 1):
        tree.section(f"Level {number}")
        error = tree.switch("FLOAT", viewport, *(column(name, "FLOAT", number) for name in ("render_error", "error")))
        fits = tree.math("LESS_THAN", error, allowed)
        level = tree.switch("INT", tree.all(fits, tree.math("GREATER_THAN", levels, number - 1)), level, number)
    tree.section("Its place among the levels")
    triangles = tree.switch("INT", level, full, column("triangles", "INT", level))
    outputs = {"Level": level, "Pick": column("pick", "INT", level), "Triangles": triangles}
    return tree.finish(None, {name: ("Int", value) for name, value in outputs.items()})


def _build_swap(levels: Any) -> Any:
    """Nodes cannot change what an instance shows, so new ones take over its transform, attributes and place."""
    tree = ownership.builder("Swap Instances")
    instances = tree.input("Instances", "Geometry")
    coarse, pick = tree.input("Selection", "Bool"), tree.input("Pick", "Int")
    fields = {"Index": ("INT", "GeometryNodeInputIndex"), "Transform": ("FLOAT4X4", "GeometryNodeInstanceTransform")}
    fields = {name: (kind, tree.out(node)) for name, (kind, node) in fields.items()}
    instances, order, transform = tree.capture(instances, "INSTANCE", fields)
    radius = tree.attribute("radius", "FLOAT")
    points = tree.out("GeometryNodeInstancesToPoints", instances, coarse, None, radius)
    new = tree.out("GeometryNodeInstanceOnPoints", points, None, tree.call(levels)[0], True, pick)
    new = tree.out("GeometryNodeSetInstanceTransform", new, None, transform)
    joined = tree.join(tree.select(instances, tree.no(coarse), "INSTANCE"), new)
    return tree.finish(tree.out("GeometryNodeSortElements", joined, named={"Sort Weight": order}, domain="INSTANCE"))
