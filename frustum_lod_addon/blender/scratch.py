"""A scratch scene, in which Blender's modifiers and nodes do the heavy work on meshes of ours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import ID, Mesh, Object

from ..core.arrays import Array
from . import attributes, bulk, marks, nodes

SCRATCH_ROLE = "scratch"


class Scratch:
    def __init__(self) -> None:
        self._scene: Any = bpy.data.scenes.new(".Frustum LOD Scratch")
        marks.give_role(self._scene, SCRATCH_ROLE)
        self._groups: dict[Callable[[], Any], Any] = {}
        self._blocks: list[Any] = []

    def own(self, block: ID) -> Any:
        """Have the next `clear` delete this data-block, unless `keep` is called for it."""
        self._blocks.append(block)
        return block

    def owns(self, block: ID) -> bool:
        return block in self._blocks

    def keep(self, block: ID) -> None:
        self._blocks.remove(block)

    def holder(self, mesh: Mesh) -> Any:
        return self.own(bpy.data.objects.new(".Frustum LOD Scratch", mesh))

    def points(self, positions: Array) -> Any:
        mesh = self.own(bpy.data.meshes.new(".Frustum LOD Scratch"))
        mesh.vertices.add(len(positions))
        attributes.write(mesh, "position", "FLOAT_VECTOR", positions)
        return mesh

    def add_nodes(self, obj: Object, build: Callable[[], Any]) -> Any:
        if build not in self._groups:
            self._groups[build] = build()
        return nodes.add_modifier(obj, "Nodes", self._groups[build])

    @contextmanager
    def evaluated(self, obj: Object) -> Iterator[Any]:
        layer = self._scene.view_layers[0]
        self._scene.collection.objects.link(obj)
        try:
            layer.update()
            yield obj.evaluated_get(layer.depsgraph)
        finally:
            self._scene.collection.objects.unlink(obj)

    def result(self, obj: Object) -> Any:
        """A new mesh of what the object's modifiers give."""
        with self.evaluated(obj) as evaluated:
            return self.own(bulk.copy_of(evaluated, self._scene.view_layers[0].depsgraph))

    def clear(self) -> None:
        bpy.data.batch_remove(self._blocks)
        self._blocks.clear()

    def close(self) -> None:
        self._blocks += [self._scene, *self._groups.values()]
        self.clear()
