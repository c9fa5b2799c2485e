"""The objects that draw a scene's stand-ins. Each data-block carries a role, by which it is found and removed again.

An instancer has a vertex for each object or part, with its matrix and the number of its prototype. An instance
takes its colour from its instancer, so there is one for each object colour.
"""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ...blender import attributes, marks, nodes, versions
from ...core.arrays import Array
from .prototypes import Prototypes, delete, marked

_NAME = "Frustum LOD Stand-ins"
Colour = tuple[float, ...]


class Instancers:
    def __init__(self, scene: Scene) -> None:
        self._scene, self.prototypes = scene, Prototypes()
        self._objects: dict[Colour, Any] = {}
        self._members: dict[Colour, Array] = {}
        self._written: dict[Colour, Array] = {}

    def set_members(self, groups: Array, colours: Array) -> None:
        """`groups` has a row of `colours` for each object that may be stood in for."""
        self._members = {tuple(colours[group].tolist()): np.flatnonzero(groups == group) for group in np.unique(groups)}
        self._written = {}
        for colour in self._members.keys() | self._objects.keys():
            mesh = self._instancer(colour).data
            mesh.clear_geometry()
            mesh.vertices.add(len(self._members.get(colour, ())))
            mesh.update_tag()

    def place(self, matrices: Array) -> None:
        for colour, indices in self._members.items():
            self._write(colour, "matrix", "FLOAT4X4", matrices[indices].transpose(0, 2, 1))

    def draw(self, numbers: Array) -> None:
        """Show the prototype of this number for each member, or nothing for -1."""
        for colour, indices in self._members.items():
            wanted = numbers[indices] if len(self._members) > 1 else numbers
            if colour not in self._written or not np.array_equal(wanted, self._written[colour]):
                self._written[colour] = wanted
                self._write(colour, "prototype", "INT", wanted)

    def is_intact(self) -> bool:
        """Whether all our data-blocks are still in place. The user may have deleted, moved or hidden one."""
        try:
            top = self._scene.collection.objects
            in_place = all(top.get(obj.name) == obj and not obj.hide_viewport for obj in self._objects.values())
            return in_place and self.prototypes.is_intact()
        except ReferenceError:
            return False

    def _write(self, colour: Colour, name: str, data_type: str, values: Array) -> None:
        mesh = self._objects[colour].data
        attributes.write(mesh, name, data_type, values)
        mesh.update_tag()

    def _instancer(self, colour: Colour) -> Any:
        if colour not in self._objects:
            obj = self._objects[colour] = marked(bpy.data.objects.new(_NAME, marked(bpy.data.meshes.new(f".{_NAME}"))))
            obj.color, obj.hide_render, obj.hide_select = colour, True, True
            modifier = nodes.add_modifier(obj, _NAME, nodes.find(marks.STAND_IN) or _build())
            versions.set_input(modifier, "Prototypes", self.prototypes.collection)
            self._scene.collection.objects.link(obj)
        return self._objects[colour]


def remove(scenes: Sequence[Scene]) -> None:
    """Delete the stand-ins of these scenes, and those of no scene. They are found by their role alone."""
    groups = [collection for collection in bpy.data.collections if marks.is_stand_in(collection)]
    if not (groups or nodes.find(marks.STAND_IN)):
        return
    ours = [obj for obj in bpy.data.objects if marks.is_stand_in(obj)]
    instancers = [obj for obj in ours if nodes.modifier_of(obj, marks.STAND_IN) or obj.users_scene]
    staying = [obj for obj in instancers if obj.users_scene and not set(obj.users_scene) & set(scenes)]
    in_use = {versions.get_input(obj.modifiers[0], "Prototypes") for obj in staying if obj.modifiers}
    prototypes = list(set(ours).difference(instancers))
    bpy.data.batch_remove([*set(instancers).difference(staying), *set(groups).difference(in_use)])
    delete([obj for obj in prototypes if not obj.users])
    kinds = (bpy.data.meshes, bpy.data.materials, bpy.data.node_groups)
    bpy.data.batch_remove([block for kind in kinds for block in kind if not block.users and marks.is_stand_in(block)])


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
