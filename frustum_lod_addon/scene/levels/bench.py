"""A scratch scene, in which Blender's modifiers and nodes do the heavy work on meshes of ours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array
from .. import bulk, nodes

ROLE = "scratch"


class Bench:
    def __init__(self) -> None:
        self._scene: Any = bpy.data.scenes.new(".Frustum LOD Scratch")
        nodes.give_role(self._scene, ROLE)
        self._groups: dict[Callable[[], Any], Any] = {}
        self._blocks: list[Any] = []

    def own(self, block: Any) -> Any:
        """It is deleted by the next `clear`, unless it is kept."""
        self._blocks.append(block)
        return block

    def owns(self, block: Any) -> bool:
        return block in self._blocks

    def keep(self, block: Any) -> None:
        self._blocks.remove(block)

    def holder(self, mesh: Any) -> Any:
        return self.own(bpy.data.objects.new(".Frustum LOD Scratch", mesh))

    def points(self, positions: Array) -> Any:
        mesh = self.own(bpy.data.meshes.new(".Frustum LOD Scratch"))
        mesh.vertices.add(len(positions))
        mesh.attributes["position"].data.foreach_set("vector", positions.astype(np.float32).ravel())
        return mesh

    def add_nodes(self, obj: Any, build: Callable[[], Any]) -> Any:
        if build not in self._groups:
            self._groups[build] = build()
        modifier = obj.modifiers.new("Nodes", "NODES")
        modifier.node_group = self._groups[build]
        return modifier

    @contextmanager
    def evaluated(self, obj: Any) -> Iterator[Any]:
        layer = self._scene.view_layers[0]
        self._scene.collection.objects.link(obj)
        try:
            layer.update()
            yield obj.evaluated_get(layer.depsgraph)
        finally:
            self._scene.collection.objects.unlink(obj)

    def result(self, obj: Any) -> Any:
        """A new mesh of what the object's modifiers give."""
        with self.evaluated(obj) as evaluated:
            return self.own(bulk.copy_of(evaluated, self._scene.view_layers[0].depsgraph))

    def clear(self) -> None:
        bpy.data.batch_remove(self._blocks)
        self._blocks.clear()

    def close(self) -> None:
        self._blocks += [self._scene, *self._groups.values()]
        self.clear()
