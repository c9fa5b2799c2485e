"""What stand-ins are instances of: objects in no scene, each with one level of a mesh and one set of materials."""

from itertools import compress
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...blender import marks, nodes, versions
from ...core import palette
from ...core.arrays import Array
from ...levels import chains
from ..inventory.layouts import Shape

# Blender walks all objects for each one that it deletes. Past this many steps, the rest are only left unused.
_MOST_DELETION_STEPS = 10_000_000


class Prototypes:
    """They are made as they are first drawn, and numbered in that order. Spare ones would slow each evaluation."""

    def __init__(self, is_tinted: bool) -> None:
        self.is_tinted = is_tinted
        self.collection: Any = marked(bpy.data.collections.new(".Frustum LOD Stand-ins"))
        self._objects: list[Any] = []
        self._stand_for: list[int] = []  # the session uid of each one's full mesh, or of its object
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._tints: dict[int, Any] = {}
        self._made = 0

    def number_of(self, shape: Shape, level: int, mesh: Mesh | None) -> int:
        """That of a level of a shape. Without a mesh, it shows the source itself, as Blender evaluates that."""
        source, materials = shape.source, shape.materials
        if mesh is None:
            if (key := (source.session_uid, shape.is_surface)) not in self._numbers:
                obj = self._add(key, marked(bpy.data.meshes.new(".Frustum LOD Link")))
                modifier = nodes.add_modifier(obj, "Link", nodes.find(marks.STAND_IN_LINK) or _build_link())
                versions.set_input(modifier, "Object", source)
                versions.set_input(modifier, "As Instance", not shape.is_surface)
            return self._numbers[key]
        if level and self.is_tinted:
            materials = (self._tint(level),) * len(mesh.materials)
        elif level or shape.tile:
            materials = chains.materials_for(mesh, source, materials)
        look = (source.data.session_uid, mesh.session_uid, *(each and each.session_uid for each in materials))
        if look not in self._numbers:
            for slot, material in zip(self._add(look, mesh).material_slots, materials, strict=False):
                if slot.material != material:
                    slot.link = "OBJECT"
                    slot.material = material
        return self._numbers[look]

    def keep_only(self, full_meshes: Array) -> bool:
        """Delete the prototypes of other meshes. Returns whether there were any, which changes the numbers.

        One that stayed would count as a user of its mesh, and stop the user from applying a transform.
        """
        stay = np.isin(self._stand_for, full_meshes).tolist()
        if all(stay):
            return False
        gone = [obj for obj, stays in zip(self._objects, stay, strict=True) if not stays]
        for obj in gone:
            self.collection.objects.unlink(obj)
        delete(gone)
        self._objects, self._stand_for = list(compress(self._objects, stay)), list(compress(self._stand_for, stay))
        self._numbers = {key: number for number, key in enumerate(compress(self._numbers, stay))}
        return True

    def is_intact(self) -> bool:
        """Whether all are still there. Deleting a mesh deletes its objects too."""
        return len(self.collection.objects) == len(self._objects)

    def _add(self, key: tuple[Any, ...], mesh: Mesh) -> Any:
        # Collection Info lists them by name, so the names keep them in the order in which they were made.
        self._made += 1
        obj = marked(bpy.data.objects.new(f".Stand-in {self._made:09}", mesh))
        self.collection.objects.link(obj)
        self._numbers[key] = len(self._objects)
        self._objects.append(obj)
        self._stand_for.append(key[0])
        return obj

    def _tint(self, level: int) -> Material:
        if level not in self._tints:
            material = self._tints[level] = marked(bpy.data.materials.new(f".Frustum LOD Level {level}"))
            material.diffuse_color = (*palette.to_linear(palette.of_levels(np.array([level])))[0], 1)
            shader = versions.node_tree(material).nodes["Principled BSDF"]
            shader.inputs["Base Color"].default_value = material.diffuse_color
        return self._tints[level]


def marked(block: Any) -> Any:
    marks.give_role(block, marks.STAND_IN)
    return block


def delete(unused: list[Object]) -> None:
    """Delete prototypes that nothing holds. Those left over get an empty mesh, and Blender does not save them."""
    count = _MOST_DELETION_STEPS // max(len(bpy.data.objects), 1)
    if len(unused) > count:
        nothing = marked(bpy.data.meshes.new(".Frustum LOD Nothing"))
        for obj in unused[count:]:
            obj.data = nothing
            obj.modifiers.clear()
    bpy.data.batch_remove(unused[:count])


def _build_link() -> Any:
    tree = nodes.Builder(".Frustum LOD Link", marks.STAND_IN_LINK)
    tree.input("Geometry", "Geometry")
    source = tree.node("GeometryNodeObjectInfo", tree.input("Object", "Object"), tree.input("As Instance", "Bool"))
    return tree.finish(source.outputs["Geometry"])
