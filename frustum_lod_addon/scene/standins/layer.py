"""The data-blocks that draw stand-ins. Each carries a role, by which it is found and removed again.

An instancer has a vertex for each object, with its matrix and the number of the prototype to draw there.
A prototype is an object, in no scene, with one level of a mesh and one set of materials.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...core import palette
from ...core.arrays import Array
from .. import compat, nodes

ROLE = "stand-in"
_NAME = "Frustum LOD Stand-ins"

Materials = tuple[Any, ...]
Prototype = tuple[Any, Materials | int]  # a mesh, with its materials or the level to tint it as


@dataclass(frozen=True)
class Cast:
    """One row for each object that may be stood in for."""

    rows: Array  # in the survey
    uids: Array
    matrices: Array
    groups: Array
    colours: Array  # of each group
    variants: Array
    prototypes: list[list[Prototype | None]]  # of each variant, by level


class Layer:
    def __init__(self, scene: Any) -> None:
        self.scene = scene
        self.cast: Cast | None = None
        self.levels: Array = np.empty(0, np.int8)  # of each member, or -1
        self._forget_blocks()

    def _forget_blocks(self) -> None:
        self._collection: Any = None
        self._instancers: dict[tuple[float, ...], Any] = {}
        self._members: dict[tuple[float, ...], Array] = {}
        self._written: dict[tuple[float, ...], Array] = {}
        self._prototypes: dict[Prototype, Any] = {}
        self._tints: dict[int, Any] = {}
        self._made = 0

    def recast(self, cast: Cast) -> None:
        self.cast = cast
        if self._collection is None:
            remove([self.scene])
            if not len(cast.rows):
                return
            self._collection = _tagged(bpy.data.collections.new(f".{_NAME}"))
        self._make_prototypes(cast)
        colours = [tuple(colour) for colour in cast.colours.tolist()]
        self._members = {colours[group]: np.flatnonzero(cast.groups == group) for group in np.unique(cast.groups)}
        # An instancer outlives its members: a transform that began with a click on it may still hold it.
        for colour in self._members.keys() | self._instancers.keys():
            mesh = self._instancer(colour).data
            mesh.clear_geometry()
            mesh.vertices.add(len(self._members.get(colour, ())))
            mesh.attributes.new("matrix", "FLOAT4X4", "POINT")
            mesh.attributes.new("prototype", "INT", "POINT")
            mesh.update_tag()
        self._written = {}
        self.place(cast.matrices)

    def place(self, matrices: Array) -> None:
        self.cast = replace(self.cast, matrices=matrices)
        for colour, members in self._members.items():
            self._write(colour, "matrix", matrices[members].transpose(0, 2, 1).astype(np.float32, order="C"))

    def draw(self, levels: Array) -> None:
        self.levels = levels
        numbers = self._numbers[self.cast.variants, levels] if self._members else levels
        for colour, members in self._members.items():
            wanted = numbers[members] if len(self._members) > 1 else numbers
            if colour not in self._written or not np.array_equal(wanted, self._written[colour]):
                self._written[colour] = wanted
                self._write(colour, "prototype", wanted)

    def rebuild(self) -> None:
        """After `remove` has taken the blocks."""
        self._forget_blocks()
        if self.cast is not None:
            self.recast(self.cast)
            self.draw(self.levels)

    def is_intact(self) -> bool:
        """The user may have deleted a part, or moved it."""
        try:
            in_place = all(obj.users_collection == (self.scene.collection,) for obj in self._instancers.values())
            return in_place and (self._collection is None or len(self._collection.objects) == len(self._prototypes))
        except ReferenceError:
            return False

    def _write(self, colour: tuple[float, ...], name: str, values: Array) -> None:
        mesh = self._instancers[colour].data
        mesh.attributes[name].data.foreach_set("value", values.ravel())
        mesh.update_tag()

    def _make_prototypes(self, cast: Cast) -> None:
        wanted = dict.fromkeys(each for variant in cast.prototypes for each in variant if each)
        # One that stayed would count as a user of its mesh, and stop the user from applying a transform.
        if unwanted := [self._prototypes.pop(each) for each in list(self._prototypes) if each not in wanted]:
            bpy.data.batch_remove(unwanted)
        for mesh, look in (each for each in wanted if each not in self._prototypes):
            # Collection Info lists them by name, so the names keep them in the order in which they were made.
            self._made += 1
            obj = self._prototypes[mesh, look] = _tagged(bpy.data.objects.new(f".Stand-in {self._made:09}", mesh))
            materials = [self._tint(look)] * len(mesh.materials) if isinstance(look, int) else look
            for slot, material in zip(obj.material_slots, materials, strict=False):
                if slot.material != material:
                    slot.link = "OBJECT"
                    slot.material = material
            self._collection.objects.link(obj)
        numbers = {each: number for number, each in enumerate(self._prototypes)}
        # The last column is for level -1.
        self._numbers = np.full((len(cast.prototypes), max(map(len, cast.prototypes), default=0) + 1), -1, np.int32)
        for row, variant in enumerate(cast.prototypes):
            self._numbers[row, : len(variant)] = [numbers[each] if each else -1 for each in variant]

    def _tint(self, level: int) -> Any:
        if level not in self._tints:
            material = self._tints[level] = _tagged(bpy.data.materials.new(f".Frustum LOD Level {level}"))
            material.diffuse_color = (*palette.to_linear(palette.of_levels(np.array([level])))[0], 1)
            compat.node_tree(material).nodes["Principled BSDF"].inputs[
                "Base Color"
            ].default_value = material.diffuse_color
        return self._tints[level]

    def _instancer(self, colour: tuple[float, ...]) -> Any:
        if colour not in self._instancers:
            obj = self._instancers[colour] = _tagged(
                bpy.data.objects.new(_NAME, _tagged(bpy.data.meshes.new(f".{_NAME}")))
            )
            obj.color, obj.hide_render = colour, True
            obj.lock_location = obj.lock_rotation = obj.lock_scale = (True,) * 3
            modifier = obj.modifiers.new(_NAME, "NODES")
            modifier.node_group = nodes.find(ROLE) or _build()
            compat.set_input(modifier, "Prototypes", self._collection)
            self.scene.collection.objects.link(obj)
        return self._instancers[colour]


def is_ours(block: Any) -> bool:
    return nodes.role_of(block) == ROLE


def remove(scenes: Sequence[Any]) -> None:
    """The stand-ins of these scenes, and those of no scene. It works from the roles alone."""
    group = nodes.find(ROLE)
    groups = [collection for collection in bpy.data.collections if is_ours(collection)]
    if not (group or groups):
        return
    instancers = [obj for obj in bpy.data.objects if is_ours(obj) and obj.modifiers]
    staying = [obj for obj in instancers if obj.users_scene and not set(obj.users_scene) & set(scenes)]
    in_use = {compat.get_input(obj.modifiers[0], "Prototypes") for obj in staying}
    groups = [collection for collection in groups if collection not in in_use]
    prototypes = [obj for collection in groups for obj in collection.objects]
    bpy.data.batch_remove([*set(instancers).difference(staying), *groups, *prototypes])
    kinds = (bpy.data.meshes, bpy.data.materials, bpy.data.node_groups)
    bpy.data.batch_remove([block for kind in kinds for block in kind if not block.users and is_ours(block)])


def _tagged(block: Any) -> Any:
    nodes.give_role(block, ROLE)
    return block


def _build() -> Any:
    tree = nodes.Builder(f".{_NAME}", ROLE)
    points = tree.input("Geometry", "Geometry")
    prototypes = tree.out("GeometryNodeCollectionInfo", tree.input("Prototypes", "Collection"), True, True)
    number = tree.attribute("prototype", "INT")
    drawn = tree.math("GREATER_THAN", number, -0.5)
    instances = tree.out("GeometryNodeInstanceOnPoints", points, drawn, prototypes, True, number)
    return tree.finish(
        tree.out("GeometryNodeSetInstanceTransform", instances, None, tree.attribute("matrix", "FLOAT4X4"))
    )
