"""What a scatter's instances show. Only one instance of each prototype is looked at."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object, ViewLayer

from ..blender import bulk, instances, measure, nodes
from ..blender.scratch import Scratch
from ..core.arrays import Array
from . import checksums, ownership

_KEYS = instances.NO_ID - 1  # the id of the instance that carries the keys


@dataclass
class Leaf:
    """One thing that Blender draws. Object Info's Random comes from its path and its object's name."""

    path: tuple[int, ...]  # the ids of the instances that it is nested in, below the prototype
    source: Any  # the object that is instanced, or None for bare geometry
    matrix: Array
    bounds: Array
    mesh: Any  # a copy, or None if it is something else
    materials: tuple[Any, ...]  # those of the mesh, not of the object


@dataclass
class Prototype:
    key: Array
    leaves: list[Leaf] = field(default_factory=list)


def find(obj: Object, view_layer: ViewLayer, keys: Any, scratch: Scratch) -> list[Prototype]:
    """The distinct things that a scatter shows. `keys` is from `checksums.build_keys`. Pause our groups first."""
    active = obj.modifiers.active
    modifier = nodes.add_modifier(obj, ownership.NAME, scratch.own(_build(keys)))
    try:
        view_layer.update()
        return _read(obj, view_layer.depsgraph, scratch)
    finally:
        obj.modifiers.remove(modifier)
        obj.modifiers.active = active


def _build(keys: Any) -> Any:
    tree = ownership.builder("Frustum LOD Scratch")
    parts = tree.node("GeometryNodeSeparateComponents", tree.input("Geometry", "Geometry"))
    samples, _ = checksums.samples(tree, parts.outputs["Instances"])
    points, index = tree.call(keys, samples)[0], tree.out("GeometryNodeInputIndex")
    kind = tree.math("MULTIPLY", tree.out("ShaderNodeTexWhiteNoise", tree.out("GeometryNodeInputPosition")), 2**30)
    first = tree.no(tree.sums("INT", 1, kind, "POINT")["Trailing"])
    distinct = tree.select(samples, tree.sample(points, "BOOLEAN", first, index), "INSTANCE")
    distinct = tree.out("GeometryNodeSetID", checksums.at_origin(tree, distinct), None, index)
    carrier = tree.out("GeometryNodeGeometryToInstance", tree.out("GeometryNodePointsToVertices", points, first))
    return tree.finish(tree.join(distinct, tree.with_id(carrier, _KEYS)))


def _read(obj: Object, depsgraph: Depsgraph, scratch: Scratch) -> list[Prototype]:
    to_local = np.array(obj.evaluated_get(depsgraph).matrix_world.inverted_safe(), np.float64)
    keys: Array = np.empty((0, 3))
    leaves = []
    for _, each in instances.generated_by({obj}, depsgraph):
        number, *path = [step for step in reversed(each.persistent_id) if step != instances.NO_ID]
        drawn, source = each.object, each.instance_object.original
        if number == _KEYS:
            keys = bulk.positions(drawn.data)
            continue
        is_mesh = drawn.type == "MESH"
        leaf = Leaf(
            tuple(path),
            None if source == obj else source,
            to_local @ np.array(each.matrix_world),
            measure.instance_bounds(drawn),
            scratch.own(bulk.plain_copy_of(drawn)) if is_mesh else None,
            tuple(material and material.original for material in drawn.data.materials) if is_mesh else (),
        )
        leaves.append((number, leaf))
    found = [Prototype(key) for key in keys]
    for number, leaf in leaves:
        if number < len(found):
            found[number].leaves.append(leaf)
    return [prototype for prototype in found if prototype.leaves]
