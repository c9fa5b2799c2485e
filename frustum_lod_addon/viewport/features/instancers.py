"""The data-blocks that draw stand-ins. Each carries a role, by which it is table and removed again.

An instancer has a vertex for each object, with its matrix and the number of the prototype to draw there.
A prototype is an object, in no scene, with one level of a mesh and one set of materials.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Scene

from ...blender import marks, nodes, versions
from ...core import palette
from ...core.arrays import Array

_NAME = "Frustum LOD Stand-ins"

Materials = tuple[Any, ...]
Prototype = tuple[Any, Materials | int]  # a mesh, with its materials or the level to tint it as


@dataclass(frozen=True)
class Members:
    """One row for each object that may be stood in for."""

    rows: Array  # in the object table
    uids: Array
    matrices: Array
    groups: Array
    colours: Array  # of each group
    variants: Array
    prototypes: list[list[Prototype | None]]  # of each variant, by level


class Instancers:
    """The stand-ins of one scene: an instancer for each object colour, and the prototypes that they share."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.members: Members | None = None
        self.made_for: object = None  # the inventory's revision and the settings behind the members
        self.placed_at = 0  # the inventory's move count when the matrices were written
        self.levels: Array = np.empty(0, np.int8)  # of each member, or -1
        self._forget_blocks()

    def _forget_blocks(self) -> None:
        self._collection: Any = None
        self._instancers: dict[tuple[float, ...], Any] = {}
        self._by_colour: dict[tuple[float, ...], Array] = {}
        self._written: dict[tuple[float, ...], Array] = {}
        self._prototypes: dict[Prototype, Any] = {}
        self._tints: dict[int, Any] = {}
        self._made = 0

    def set_members(self, members: Members) -> None:
        self.members = members
        if self._collection is None:
            remove([self.scene])
            if not len(members.rows):
                return
            self._collection = _marked(bpy.data.collections.new(f".{_NAME}"))
        self._make_prototypes(members)
        colours = [tuple(colour) for colour in members.colours.tolist()]
        self._by_colour = {
            colours[group]: np.flatnonzero(members.groups == group) for group in np.unique(members.groups)
        }
        # An instancer outlives its members: a transform that began with a click on it may still hold it.
        for colour in self._by_colour.keys() | self._instancers.keys():
            mesh = self._instancer(colour).data
            mesh.clear_geometry()
            mesh.vertices.add(len(self._by_colour.get(colour, ())))
            mesh.attributes.new("matrix", "FLOAT4X4", "POINT")
            mesh.attributes.new("prototype", "INT", "POINT")
            mesh.update_tag()
        self._written = {}
        self.place(members.matrices)

    def place(self, matrices: Array) -> None:
        self.members = replace(self.members, matrices=matrices)
        for colour, indices in self._by_colour.items():
            self._write(colour, "matrix", matrices[indices].transpose(0, 2, 1).astype(np.float32, order="C"))

    def draw(self, levels: Array) -> None:
        self.levels = levels
        numbers = self._numbers[self.members.variants, levels] if self._by_colour else levels
        for colour, indices in self._by_colour.items():
            wanted = numbers[indices] if len(self._by_colour) > 1 else numbers
            if colour not in self._written or not np.array_equal(wanted, self._written[colour]):
                self._written[colour] = wanted
                self._write(colour, "prototype", wanted)

    def rebuild(self) -> None:
        """Make the data-blocks again, after `remove` has deleted them."""
        self._forget_blocks()
        if self.members is not None:
            self.set_members(self.members)
            self.draw(self.levels)

    def is_intact(self) -> bool:
        """Whether all our data-blocks are still in place. The user may have deleted or moved one."""
        try:
            in_place = all(obj.users_collection == (self.scene.collection,) for obj in self._instancers.values())
            return in_place and (self._collection is None or len(self._collection.objects) == len(self._prototypes))
        except ReferenceError:
            return False

    def _write(self, colour: tuple[float, ...], name: str, values: Array) -> None:
        mesh = self._instancers[colour].data
        mesh.attributes[name].data.foreach_set("value", values.ravel())
        mesh.update_tag()

    def _make_prototypes(self, members: Members) -> None:
        wanted = dict.fromkeys(each for variant in members.prototypes for each in variant if each)
        # One that stayed would count as a user of its mesh, and stop the user from applying a transform.
        if unwanted := [self._prototypes.pop(each) for each in list(self._prototypes) if each not in wanted]:
            bpy.data.batch_remove(unwanted)
        for mesh, look in (each for each in wanted if each not in self._prototypes):
            # Collection Info lists them by name, so the names keep them in the order in which they were made.
            self._made += 1
            obj = self._prototypes[mesh, look] = _marked(bpy.data.objects.new(f".Stand-in {self._made:09}", mesh))
            materials = [self._tint(look)] * len(mesh.materials) if isinstance(look, int) else look
            for slot, material in zip(obj.material_slots, materials, strict=False):
                if slot.material != material:
                    slot.link = "OBJECT"
                    slot.material = material
            self._collection.objects.link(obj)
        numbers = {each: number for number, each in enumerate(self._prototypes)}
        # The last column is for level -1.
        self._numbers = np.full(
            (len(members.prototypes), max(map(len, members.prototypes), default=0) + 1), -1, np.int32
        )
        for row, variant in enumerate(members.prototypes):
            self._numbers[row, : len(variant)] = [numbers[each] if each else -1 for each in variant]

    def _tint(self, level: int) -> Any:
        if level not in self._tints:
            material = self._tints[level] = _marked(bpy.data.materials.new(f".Frustum LOD Level {level}"))
            material.diffuse_color = (*palette.to_linear(palette.of_levels(np.array([level])))[0], 1)
            versions.node_tree(material).nodes["Principled BSDF"].inputs[
                "Base Color"
            ].default_value = material.diffuse_color
        return self._tints[level]

    def _instancer(self, colour: tuple[float, ...]) -> Any:
        if colour not in self._instancers:
            obj = self._instancers[colour] = _marked(
                bpy.data.objects.new(_NAME, _marked(bpy.data.meshes.new(f".{_NAME}")))
            )
            obj.color, obj.hide_render = colour, True
            obj.lock_location = obj.lock_rotation = obj.lock_scale = (True,) * 3
            modifier = obj.modifiers.new(_NAME, "NODES")
            modifier.node_group = nodes.find(marks.STAND_IN) or _build()
            versions.set_input(modifier, "Prototypes", self._collection)
            self.scene.collection.objects.link(obj)
        return self._instancers[colour]


def remove(scenes: Sequence[Scene]) -> None:
    """Delete the stand-ins of these scenes, and those of no scene. They are found by their role alone."""
    group = nodes.find(marks.STAND_IN)
    groups = [collection for collection in bpy.data.collections if marks.is_stand_in(collection)]
    if not (group or groups):
        return
    instancers = [obj for obj in bpy.data.objects if marks.is_stand_in(obj) and obj.modifiers]
    staying = [obj for obj in instancers if obj.users_scene and not set(obj.users_scene) & set(scenes)]
    in_use = {versions.get_input(obj.modifiers[0], "Prototypes") for obj in staying}
    groups = [collection for collection in groups if collection not in in_use]
    prototypes = [obj for collection in groups for obj in collection.objects]
    bpy.data.batch_remove([*set(instancers).difference(staying), *groups, *prototypes])
    kinds = (bpy.data.meshes, bpy.data.materials, bpy.data.node_groups)
    bpy.data.batch_remove([block for kind in kinds for block in kind if not block.users and marks.is_stand_in(block)])


def _marked(block: ID) -> Any:
    marks.give_role(block, marks.STAND_IN)
    return block


def _build() -> Any:
    tree = nodes.Builder(f".{_NAME}", marks.STAND_IN)
    points = tree.input("Geometry", "Geometry")
    prototypes = tree.out("GeometryNodeCollectionInfo", tree.input("Prototypes", "Collection"), True, True)
    number = tree.attribute("prototype", "INT")
    drawn = tree.math("GREATER_THAN", number, -0.5)
    instances = tree.out("GeometryNodeInstanceOnPoints", points, drawn, prototypes, True, number)
    return tree.finish(
        tree.out("GeometryNodeSetInstanceTransform", instances, None, tree.attribute("matrix", "FLOAT4X4"))
    )
