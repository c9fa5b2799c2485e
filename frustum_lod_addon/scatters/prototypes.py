"""What a scatter's instances show. Only one instance of each prototype is looked at."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object, ViewLayer

from ..blender import bulk, instances, marks, measure, nodes, viewports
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


def find(keys: dict[Object, Any], view_layer: ViewLayer, scratch: Scratch) -> dict[Object, list[Prototype]]:
    """The distinct things that each scatter shows, by its group from `checksums.build_keys`. Pause our groups first."""
    readers, top = {}, viewports.scene_of(view_layer).collection.objects
    try:
        for obj, own in keys.items():
            reader = scratch.holder(scratch.own(bpy.data.meshes.new(".Frustum LOD Scratch")))
            marks.give_role(reader, marks.SCATTER_STAND_IN)
            nodes.add_modifier(reader, ownership.NAME, scratch.own(_build(obj, own)))
            top.link(reader)
            readers[reader] = obj
        view_layer.update()
        found = _read(set(readers), view_layer.depsgraph, scratch)
        return {obj: found[reader] for reader, obj in readers.items()}
    finally:
        for reader in readers:
            top.unlink(reader)
            reader.modifiers.clear()


def _build(obj: Object, keys: Any) -> Any:
    tree = ownership.builder("Frustum LOD Scratch")
    parts = tree.node("GeometryNodeSeparateComponents", tree.geometry_of(obj))
    samples, _ = checksums.samples(tree, parts.outputs["Instances"])
    points, index = tree.call(keys, samples)[0], tree.index()
    kind = tree.math("MULTIPLY", tree.out("ShaderNodeTexWhiteNoise", tree.position()), 2**30)
    first = tree.no(tree.sums("INT", 1, kind, "POINT")["Trailing"])
    distinct = tree.select(samples, tree.sample(points, "BOOLEAN", first, index), "INSTANCE")
    distinct = tree.out("GeometryNodeSetID", checksums.at_origin(tree, distinct), None, index)
    carrier = tree.out("GeometryNodeGeometryToInstance", tree.out("GeometryNodePointsToVertices", points, first))
    return tree.finish(tree.join(distinct, tree.with_id(carrier, _KEYS)))


def _read(readers: set[Object], depsgraph: Depsgraph, scratch: Scratch) -> dict[Object, list[Prototype]]:
    found: dict[Object, list[Prototype]] = {reader: [] for reader in readers}
    leaves = []
    for reader, each in instances.generated_by(readers, depsgraph):
        number, *path = [step for step in reversed(each.persistent_id) if step != instances.NO_ID]
        drawn, source = each.object, each.instance_object.original
        if number == _KEYS:
            found[reader] = [Prototype(key) for key in bulk.positions(drawn.data)]
            continue
        is_mesh = drawn.type == "MESH"
        leaf = Leaf(
            tuple(path),
            None if source == reader else source,
            np.array(each.matrix_world, np.float64),
            measure.instance_bounds(drawn),
            scratch.own(bulk.plain_copy_of(drawn)) if is_mesh else None,
            tuple(material and material.original for material in drawn.data.materials) if is_mesh else (),
        )
        leaves.append((reader, number, leaf))
    for reader, number, leaf in leaves:
        if number < len(found[reader]):
            found[reader][number].leaves.append(leaf)
    return {reader: [prototype for prototype in each if prototype.leaves] for reader, each in found.items()}
