"""What stand-ins are instances of: objects in no scene, each with one level of a mesh and one set of materials."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...blender import marks, nodes, versions
from ...core import palette
from ...core.arrays import Array
from ...levels import chains
from ...levels.posed_levels import FOLLOWS, Follower
from ...simplify.triangles import NORMALS
from ..inventory.characters import Character
from ..inventory.layouts import Shape

# Blender walks all objects for each one that it deletes. Past this many steps, the rest are only left unused.
_MOST_DELETION_STEPS = 10_000_000
_FOLLOWER, _NAME = "follower", ".Stand-in"


@dataclass
class Prototype:
    obj: Any
    stands_for: int  # the session uid of its full mesh, or of its object
    materials: tuple[Any, ...]  # the user's


class Prototypes:
    """They are made as they are first drawn, and numbered in that order. Spare ones would slow each evaluation."""

    def __init__(self, is_tinted: bool) -> None:
        self.is_tinted, self.made = is_tinted, 0
        self.collection: Any = marked(bpy.data.collections.new(".Frustum LOD Stand-ins"))
        self._all: list[Prototype] = []
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._tints: dict[int, Any] = {}
        self._followers: dict[int, tuple[Follower, Any]] = {}  # with their meshes, by id

    def number_of(
        self, shape: Shape, level: int, mesh: Mesh | None, has_own_slots: bool = False, ignores_normals: bool = False
    ) -> int:
        """That of a level of a shape. Without a mesh, it shows the source itself, as Blender evaluates that."""
        source, materials = shape.source, shape.materials
        if mesh is None:
            materials = materials if has_own_slots else ()
            if (key := (source.session_uid, shape.is_surface, ignores_normals, *_uids(materials))) not in self._numbers:
                slots = marked(bpy.data.meshes.new(".Frustum LOD Link"))
                for _ in materials:
                    slots.materials.append(None)
                obj = self._add(key, slots, materials)
                modifier = nodes.add_modifier(obj, "Link", nodes.find(marks.STAND_IN_LINK) or _build_link())
                versions.set_input(modifier, "Object", source)
                versions.set_input(modifier, "As Instance", not (shape.is_surface or materials or ignores_normals))
                versions.set_input(modifier, "Ignore Normals", ignores_normals)
            return self._numbers[key]
        if level and self.is_tinted:
            materials = (self._tint(level),) * len(mesh.materials)
        elif level or shape.tile:
            materials = chains.materials_for(mesh, source, materials)
        if (look := (source.data.session_uid, mesh.session_uid, *_uids(materials))) not in self._numbers:
            self._add(look, mesh, materials)
        return self._numbers[look]

    def of_character(
        self, obj: Object, character: Character, level: int, follower: Follower | None, has_own_slots: bool
    ) -> int:
        """Without a simpler mesh that follows it, it shows the character, whose subdivision has been lowered."""
        materials, ignores_normals = character.materials, character.stack.ignores_normals
        materials = (self._tint(level),) * max(len(materials), 1) if self.is_tinted else materials
        if not follower:
            has_own_slots |= self.is_tinted or ignores_normals
            return self.number_of(Shape(obj, None, materials), 0, None, has_own_slots, ignores_normals)
        if (key := (obj.session_uid, _FOLLOWER, id(follower), *_uids(materials))) not in self._numbers:
            if not marks.exists(mesh := self._followers.get(id(follower), (None, None))[1]):
                self._followers[id(follower)] = follower, (mesh := marked(follower.to_mesh()))
            holder = self._add(key, mesh, materials)
            modifier = nodes.add_modifier(holder, "Follow", nodes.find(marks.STAND_IN_POSE) or _build_follower())
            versions.set_input(modifier, "Cage", obj)
        return self._numbers[key]

    def of_empty(self, display_type: str, size: float) -> int:
        if (key := (0, display_type, size)) not in self._numbers:
            obj = self._add(key, None, ())
            obj.empty_display_type, obj.empty_display_size = key[1:]
        return self._numbers[key]

    def show_materials(self, shown: dict[Any, Any]) -> None:
        """Those in this dictionary are replaced, and the rest are the user's."""
        for each in self._all:
            _assign(each.obj, [shown.get(material, material) for material in each.materials])

    def keep_only(self, full_meshes: Array) -> bool:
        """Delete the prototypes of other meshes. Returns whether there were any, which changes the numbers.

        One that stayed would count as a user of its mesh, and stop the user from applying a transform.
        """
        return self._keep(np.isin([each.stands_for for each in self._all], full_meshes).tolist())

    def keep_followers(self, numbers: set[int]) -> bool:
        """The same for all followers but these, once they are many. Blender would pose each on every frame."""
        stay = [key[1] != _FOLLOWER or number in numbers for key, number in self._numbers.items()]
        return stay.count(False) > len(numbers) and self._keep(stay)

    def is_intact(self) -> bool:
        """Whether all are still there, under names that keep their order. Deleting a mesh deletes its objects too."""
        names = self.collection.objects.keys()
        return len(names) == len(self._all) and all(name.startswith(_NAME) for name in names)

    def _keep(self, stay: list[bool]) -> bool:
        if all(stay):
            return False
        gone = [each.obj for each, stays in zip(self._all, stay, strict=True) if not stays]
        for obj in gone:
            self.collection.objects.unlink(obj)
        delete(gone)
        self._all = list(compress(self._all, stay))
        self._numbers = {key: number for number, key in enumerate(compress(self._numbers, stay))}
        return True

    def _add(self, key: tuple[Any, ...], mesh: Mesh | None, materials: tuple[Any, ...]) -> Any:
        # Collection Info lists them by name, so the names keep them in the order in which they were made.
        self.made += 1
        obj = marked(bpy.data.objects.new(f"{_NAME} {self.made:09}", mesh))
        self.collection.objects.link(obj)
        self._numbers[key] = len(self._all)
        self._all.append(Prototype(obj, key[0], materials))
        _assign(obj, materials)
        return obj

    def _tint(self, level: int) -> Material:
        if not marks.exists(self._tints.get(level)):
            material = self._tints[level] = marked(bpy.data.materials.new(f".Frustum LOD Level {level}"))
            material.diffuse_color = (*palette.to_linear(palette.of_levels(np.array([level])))[0], 1)
            shader = versions.node_tree(material).nodes["Principled BSDF"]
            shader.inputs["Base Color"].default_value = material.diffuse_color
        return self._tints[level]


def _uids(materials: tuple[Any, ...]) -> list[int | None]:
    return [each and each.session_uid for each in materials]


def _assign(obj: Object, materials: Sequence[Any]) -> None:
    for slot, material in zip(obj.material_slots, materials, strict=False):
        if (material is None or marks.exists(material)) and slot.material != material:
            slot.link = "OBJECT"
            slot.material = material


def marked(block: Any) -> Any:
    return marks.give_role(block, marks.STAND_IN)


def delete(unused: list[Object]) -> None:
    """Delete prototypes that nothing holds. Those left over get an empty mesh, and Blender does not save them."""
    count = _MOST_DELETION_STEPS // max(len(bpy.data.objects), 1)
    if len(unused) > count:
        nothing = marked(bpy.data.meshes.new(".Frustum LOD Nothing"))
        for obj in unused[count:]:
            obj.data = obj.data and nothing
            obj.modifiers.clear()
    bpy.data.batch_remove(unused[:count])


def _build_link() -> Any:
    tree = nodes.Builder(".Frustum LOD Link", marks.STAND_IN_LINK)
    tree.input("Geometry", "Geometry")
    whole = tree.geometry_of(tree.input("Object", "Object"), tree.input("As Instance", "Bool"))
    plain = tree.out("GeometryNodeRemoveAttribute", whole, named={"Name": NORMALS})
    if not versions.HAS_FREE_NORMALS:
        # They are no attribute there, and realizing leaves them behind.
        plain = tree.out("GeometryNodeRealizeInstances", tree.out("GeometryNodeGeometryToInstance", plain))
    return tree.finish(tree.switch("GEOMETRY", tree.input("Ignore Normals", "Bool"), whole, plain))


def _build_follower() -> Any:
    tree = nodes.Builder(".Frustum LOD Follow", marks.STAND_IN_POSE)
    level = tree.input("Geometry", "Geometry")
    cage = tree.geometry_of(tree.input("Cage", "Object"))
    places = tree.sample(cage, "FLOAT_VECTOR", tree.position(), tree.attribute(FOLLOWS, "INT"))
    return tree.finish(tree.out("GeometryNodeSetPosition", level, None, places))
