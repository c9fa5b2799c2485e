"""The modifier's node group."""

from typing import Any

from ..blender import attributes
from ..blender.nodes import Builder
from . import checksums, counter, ownership, view
from .library import Library

PAUSE, REMOVE_OFF_SCREEN = "Pause", "Remove Off Screen"  # the names of nodes
RENDER_SHARE = "Render Share"  # of the Render Pixel Error, which a bake lowers where its probes say so
NEEDS_UPDATE = "_frustum_lod_needs_update"  # on a group whose levels renders do not use
_VECTOR = "FLOAT_VECTOR"
# Nodes work in single precision. In doubt, the finer level is taken.
_DOUBT = 0.9999
_INPUTS: dict[str, dict[str, Any]] = {
    "Margin": {"default_value": 0.05, "description": "Keep what lies within this fraction of the frame beyond it"},
    "Pixel Error": {"default_value": 1, "description": "How many pixels a level may be off in the viewport"},
    "Render Pixel Error": {"default_value": 0.25, "description": "How many pixels a level may be off in a render"},
    "Off Screen": {"default_value": 4, "description": "What is off screen may have this many times the error"},
    "Drop Beyond": {
        "subtype": "DISTANCE",
        "description": "In a render, drop what is off screen and farther than this. Its shadows are lost. 0 is off",
    },
}


def build(keys: Any, library: Library, blur_needs_full: bool) -> Any:
    tree = Builder(ownership.NAME, ownership.GROUP)
    geometry = tree.input("Geometry", "Geometry")
    inputs = {name: tree.input(name, "Float", min_value=0, **options) for name, options in _INPUTS.items()}
    keeping = tree.input(
        "Keep Off Screen", "Bool", description="Keep what is off screen in the viewport, as in a render"
    )
    parts = tree.node("GeometryNodeSeparateComponents", geometry).outputs
    viewport = tree.out("GeometryNodeIsViewport")
    table = tree.node("GeometryNodeObjectInfo", library.table).outputs["Geometry"]

    tree.section("What does each instance show?")
    instances, row, centre, half, full = tree.call(_build_lookup(keys), parts["Instances"], table)

    tree.section("How does the camera see it?")
    outside, scale, distance, usable = tree.call(view.build(), centre, half, inputs["Margin"])
    rendered = tree.math("MULTIPLY", inputs["Render Pixel Error"], 1)
    rendered.node.name = rendered.node.label = RENDER_SHARE
    limit = tree.switch("FLOAT", viewport, rendered, inputs["Pixel Error"])
    limit = tree.math("MULTIPLY", limit, tree.switch("FLOAT", outside, 1, inputs["Off Screen"]))
    allowed = tree.math("DIVIDE", tree.math("MULTIPLY", limit, _DOUBT), scale)
    originals = tree.all(tree.no(viewport), _render_needs_originals(tree, blur_needs_full))
    allowed = tree.switch("FLOAT", originals, allowed, 0)
    level, pick, triangles = tree.call(_build_choice(library.depth), table, row, allowed, full)
    removing = tree.out("FunctionNodeInputBool", name=REMOVE_OFF_SCREEN, label=REMOVE_OFF_SCREEN)
    culling = tree.switch("BOOLEAN", viewport, removing, tree.no(keeping))
    dropping = tree.switch("BOOLEAN", culling, inputs["Drop Beyond"], True)
    too_far = tree.all(inputs["Drop Beyond"], tree.math("GREATER_THAN", distance, inputs["Drop Beyond"]))
    kept = tree.no(tree.all(outside, tree.switch("BOOLEAN", culling, too_far, True)))

    tree.section("Drop it, or show its level")
    identity = _steady_id(tree, dropping)
    fields = {"Kept": ("BOOLEAN", kept), "Coarse": ("BOOLEAN", level), "Level": ("INT", pick), "ID": ("INT", identity)}
    fields |= {"Triangles": ("INT", triangles), "Full": ("INT", full)}
    instances, kept, coarse, pick, identity, triangles, full = tree.capture(instances, "INSTANCE", fields)
    drawn = tree.select(instances, kept, "INSTANCE")
    swapped = tree.call(_build_swap(library.levels), tree.out("GeometryNodeSetID", drawn, None, identity), coarse, pick)
    result = tree.join(swapped[0], *(socket for socket in parts if socket.name != "Instances"))

    tree.section("Without a frustum, or with nothing to gain, nothing changes")
    paused = tree.out("FunctionNodeInputBool", name=PAUSE, label=PAUSE)
    working = tree.all(usable, tree.no(tree.all(paused, viewport)), tree.no(tree.all(originals, tree.no(dropping))))
    result = tree.switch("GEOMETRY", working, geometry, result)
    counted = tree.switch("GEOMETRY", working, instances, drawn), tree.switch("INT", working, full, triangles)
    counter.write(tree, counted, (instances, full))
    return tree.finish(result)


def _render_needs_originals(tree: Builder, blur_needs_full: bool) -> Any:
    """Levels save Cycles nothing, since its instances share a mesh. Cryptomatte would show their names."""
    # A driver cannot read the engine's name. Of Blender's engines, only Cycles can render spherical stereo.
    signs = [view.driven(tree, "render.use_spherical_stereo")]
    signs += [view.driven(tree, f"use_pass_cryptomatte_{kind}", "ACTIVE_VIEW_LAYER") for kind in ("object", "asset")]
    if blur_needs_full:
        signs.append(view.driven(tree, "render.use_motion_blur"))
    return tree.no(tree.all(*map(tree.no, signs)))


def _steady_id(tree: Builder, dropping: Any) -> Any:
    """An id that stays the same as other instances are dropped. Blender renumbers a repeated one by its rank."""
    identity = tree.out("GeometryNodeInputID")
    rank = tree.sums("INT", 1, identity, "INSTANCE")["Trailing"]
    other = tree.out("FunctionNodeRandomValue", -(10**9), 10**9, identity, rank, data_type="INT")
    return tree.switch("INT", dropping, identity, tree.switch("INT", rank, identity, other))


def _build_lookup(keys: Any) -> Any:
    tree = ownership.builder("Look Up Instances")
    instances, table = tree.input("Instances", "Geometry"), tree.input("Table", "Geometry")
    index, position = tree.out("GeometryNodeInputIndex"), tree.out("GeometryNodeInputPosition")
    tree.section("Find each checksum in the table")
    samples, number = checksums.samples(tree, instances)
    nearest = tree.out("GeometryNodeSampleNearest", table)
    unknown = tree.vector("DISTANCE", position, tree.sample(table, _VECTOR, position, nearest))
    points = tree.store(tree.call(keys, samples)[0], "row", "INT", tree.switch("INT", unknown, nearest, 0))
    tree.section("Measure those that are not in it")
    row = tree.attribute("row", "INT")
    strangers = tree.select(samples, tree.no(tree.sample(points, "INT", row, index)), "INSTANCE")
    measured, rank = (
        tree.call(checksums.build_bounds(), strangers)[0],
        tree.sums("INT", tree.no(row), 0, "POINT")["Trailing"],
    )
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


def _build_choice(depth: int) -> Any:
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
