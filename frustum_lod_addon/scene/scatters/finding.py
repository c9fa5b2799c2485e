"""What a scatter's instances show. Only one instance of each prototype is looked at."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.arrays import Array
from .. import bulk, measure
from ..levels.bench import Bench
from . import probing, roles

_NO_ID = 2**31 - 1
_KEYS = _NO_ID - 1  # the id of the instance that carries the keys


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


def prototypes(obj: Any, view_layer: Any, keys: Any, bench: Bench) -> list[Prototype]:
    """`keys` is from `probing.build_keys`. Our own groups must be paused."""
    active, modifier = obj.modifiers.active, obj.modifiers.new(roles.NAME, "NODES")
    try:
        modifier.node_group = bench.own(_build(keys))
        view_layer.update()
        return _read(obj, view_layer.depsgraph, bench)
    finally:
        obj.modifiers.remove(modifier)
        obj.modifiers.active = active


def _build(keys: Any) -> Any:
    tree = roles.builder("Frustum LOD Scratch")
    parts = tree.node("GeometryNodeSeparateComponents", tree.input("Geometry", "Geometry"))
    samples, _ = probing.samples(tree, parts.outputs["Instances"])
    points, index = tree.call(keys, samples)[0], tree.out("GeometryNodeInputIndex")
    kind = tree.math("MULTIPLY", tree.out("ShaderNodeTexWhiteNoise", tree.out("GeometryNodeInputPosition")), 2**30)
    first = tree.no(tree.sums("INT", 1, kind, "POINT")["Trailing"])
    distinct = tree.select(samples, tree.sample(points, "BOOLEAN", first, index), "INSTANCE")
    distinct = tree.out("GeometryNodeSetID", probing.at_origin(tree, distinct), None, index)
    carrier = tree.out("GeometryNodeGeometryToInstance", tree.out("GeometryNodePointsToVertices", points, first))
    return tree.finish(tree.join(distinct, tree.with_id(carrier, _KEYS)))


def _read(obj: Any, depsgraph: Any, bench: Bench) -> list[Prototype]:
    to_local = np.array(obj.evaluated_get(depsgraph).matrix_world.inverted_safe(), np.float64)
    keys: Array = np.empty((0, 3))
    leaves = []
    for each in depsgraph.object_instances:
        if not each.is_instance or each.parent.original != obj:
            continue
        number, *path = [step for step in reversed(each.persistent_id) if step != _NO_ID]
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
            bench.own(bulk.plain_copy_of(drawn)) if is_mesh else None,
            tuple(material and material.original for material in drawn.data.materials) if is_mesh else (),
        )
        leaves.append((number, leaf))
    found = [Prototype(key) for key in keys]
    for number, leaf in leaves:
        if number < len(found):
            found[number].leaves.append(leaf)
    return [prototype for prototype in found if prototype.leaves]
