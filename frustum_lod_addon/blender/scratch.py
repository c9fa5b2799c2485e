"""A scratch scene, in which Blender's modifiers and nodes do the heavy work on meshes of ours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import bpy
from bpy.types import ID, Mesh, NodeTree, Object

from . import marks, nodes

SCRATCH_ROLE = "scratch"


class Scratch:
    def __init__(self) -> None:
        self._residents: list[Any] = []
        self._blocks: list[Any] = []

    @cached_property
    def _scene(self) -> Any:
        self._residents.append(scene := bpy.data.scenes.new(".Frustum LOD Scratch"))
        return marks.give_role(scene, SCRATCH_ROLE)

    def own(self, block: ID) -> Any:
        """Have the next `clear` delete this data-block."""
        self._blocks.append(block)
        return block

    def holder(self, mesh: Mesh) -> Any:
        return self.own(bpy.data.objects.new(".Frustum LOD Scratch", mesh))

    def resident(self, build: Callable[[], NodeTree]) -> Any:
        """An object with an empty mesh and these nodes, which stays in the scene until `close`."""
        obj = bpy.data.objects.new(".Frustum LOD Scratch", bpy.data.meshes.new(".Frustum LOD Scratch"))
        self._residents += [obj, obj.data, nodes.add_modifier(obj, "Nodes", build()).node_group]
        self._scene.collection.objects.link(obj)
        return obj

    @property
    def depsgraph(self) -> Any:
        return self._scene.view_layers[0].depsgraph

    def update(self, obj: Object) -> Any:
        """Evaluate the scene, and return this object of it as evaluated."""
        layer = self._scene.view_layers[0]
        layer.update()
        return obj.evaluated_get(layer.depsgraph)

    @contextmanager
    def evaluated(self, obj: Object) -> Iterator[Any]:
        self._scene.collection.objects.link(obj)
        try:
            yield self.update(obj)
        finally:
            self._scene.collection.objects.unlink(obj)

    def clear(self) -> None:
        if self._blocks:
            # Blender crashes on one that is gone already, as after a purge or with its mesh.
            bpy.data.batch_remove(list(filter(marks.exists, self._blocks)))
        self._blocks.clear()

    def close(self) -> None:
        self._blocks += self._residents
        self.clear()
