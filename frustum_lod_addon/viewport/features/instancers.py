"""The objects that draw a scene's stand-ins. Each data-block carries a role, by which it is found and removed again.

An instancer has a vertex for each part, with its matrix and the number of its prototype. An instance takes its
colour from its instancer, so there is one for each object colour.
"""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Scene

from ...blender import attributes, marks, nodes, versions
from ...core.arrays import Array
from . import light_materials
from .prototypes import delete, marked

_NAME = "Frustum LOD Stand-ins"


class Instancers:
    def __init__(self, scene: Scene, prototypes: Collection) -> None:
        self._scene, self._prototypes = scene, prototypes
        self._groups: Array = np.empty(0)  # of each part, or -1
        # By group
        self._objects: dict[int, Any] = {}
        self._members: dict[int, Array] = {}
        self._drawn: dict[int, Array] = {}
        self._placed_at: Array = np.empty(0)

    def set_members(self, groups: Array, owners: Array, colours: Array, are_other_parts: bool) -> None:
        """Each part has a group, or -1, and an owner, which is a row of `colours`."""
        if are_other_parts or not np.array_equal(groups, self._groups):
            self._groups, self._drawn, self._placed_at = groups, {}, np.full(groups.max() + 1, -1)
            self._members = {n: np.flatnonzero(groups == n) for n in np.unique(groups).tolist() if n >= 0}
            for group in self._members.keys() | self._objects.keys():
                mesh = self._instancer(group).data
                mesh.clear_geometry()
                mesh.vertices.add(len(self._members.get(group, ())))
                mesh.update_tag()
        for group, members in self._members.items():
            if self._objects[group].color[:] != (colour := tuple(colours[owners[members[0]]].tolist())):
                self._objects[group].color = colour

    def place(self, matrices: Array, drawn: Array, changed_at: Array, version: int) -> None:
        """Write the places of each group in which a drawn part has moved. `changed_at` has a version for each."""
        groups = self._groups[drawn]
        for group in set(groups[changed_at > self._placed_at[groups]].tolist()):
            self._write(group, "matrix", "FLOAT4X4", matrices[self._members[group]].transpose(0, 2, 1))
            self._placed_at[group] = version

    def draw(self, numbers: Array) -> None:
        """Show the prototype of this number for each part, or nothing for -1."""
        for group, indices in self._members.items():
            if not np.array_equal(wanted := numbers[indices], self._drawn.get(group, ())):
                self._drawn[group] = wanted
                self._write(group, "prototype", "INT", wanted)

    def is_intact(self) -> bool:
        top = self._scene.collection.objects
        return all(
            top.get(obj.name) == obj and obj.matrix_basis.is_identity and not (obj.hide_viewport or obj.parent)
            for obj in self._objects.values()
        )

    def _write(self, group: int, name: str, data_type: str, values: Array) -> None:
        mesh = self._objects[group].data
        attributes.write(mesh, name, data_type, values)
        mesh.update_tag()

    def _instancer(self, group: int) -> Any:
        if group not in self._objects:
            obj = self._objects[group] = marked(bpy.data.objects.new(_NAME, marked(bpy.data.meshes.new(f".{_NAME}"))))
            obj.hide_render = obj.hide_select = True
            modifier = nodes.add_modifier(obj, _NAME, nodes.find(marks.STAND_IN) or _build())
            versions.set_input(modifier, "Prototypes", self._prototypes)
            self._scene.collection.objects.link(obj)
        return self._objects[group]


def remove(scenes: Sequence[Scene]) -> None:
    """Delete the stand-ins of these scenes, and those of no scene. They are found by their role alone."""
    groups = [collection for collection in bpy.data.collections if marks.is_stand_in(collection)]
    if not (groups or nodes.find(marks.STAND_IN)):
        return
    ours = list(marks.with_role(bpy.data.objects, marks.STAND_IN))
    instancers = [obj for obj in ours if nodes.modifier_of(obj, marks.STAND_IN) or obj.users_scene]
    staying = [obj for obj in instancers if obj.users_scene and not set(obj.users_scene) & set(scenes)]
    in_use = {versions.get_input(obj.modifiers[0], "Prototypes") for obj in staying if obj.modifiers}
    prototypes = list(set(ours).difference(instancers))
    bpy.data.batch_remove([*set(instancers).difference(staying), *set(groups).difference(in_use)])
    delete([obj for obj in prototypes if marks.is_unused(obj)])
    marks.delete_unused(marks.STAND_INS, bpy.data.meshes)
    light_materials.delete_unused()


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
