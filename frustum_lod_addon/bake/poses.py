"""The subdivided objects that deform, and the pose in which subdivision changes each the most."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ..blender import bulk
from ..blender.dependencies import Dependencies
from ..blender.shading import Shading
from ..core.arrays import lengths
from ..levels import eligibility


class Poses:
    def __init__(self, dependencies: Dependencies, shading: Shading) -> None:
        self.modifiers: dict[Any, Any] = {}  # by object: the Subdivision that ends its stack
        self.cages: dict[Any, Mesh] = {}  # by object: what goes into that modifier, in the most bent pose
        self._bends: dict[Any, float] = {}
        for obj in bpy.data.objects:
            if (modifier := _last_subdivision(obj)) and eligibility.of_object(obj):
                reason = eligibility.for_less_subdivision(obj, modifier, shading.needs(bulk.materials_of(obj)))
                if not (reason or eligibility.for_changing_in_bake(obj, dependencies)):
                    self.modifiers[obj] = modifier

    @contextmanager
    def without_subdivision(self) -> Iterator[None]:
        """Subdividing on every frame would cost the bake as much as it costs the render."""
        for modifier in self.modifiers.values():
            modifier.show_render = False
        try:
            yield
        finally:
            for modifier in self.modifiers.values():
                modifier.show_render = True

    def note(self, depsgraph: Depsgraph) -> None:
        for obj in self.modifiers:
            if (posed := obj.evaluated_get(depsgraph)).is_evaluated and (bend := _bend(posed.data)) > self._bends.get(
                obj, 0
            ):
                if obj in self.cages:
                    bpy.data.meshes.remove(self.cages[obj])
                self.cages[obj], self._bends[obj] = bulk.plain_copy_of(posed), bend


def _last_subdivision(obj: Object) -> Any:
    shown: list[Any] = [modifier for modifier in obj.modifiers if modifier.show_render]
    return (
        shown[-1] if obj.type == "MESH" and shown and shown[-1].type == "SUBSURF" and shown[-1].render_levels else None
    )


def _bend(mesh: Mesh) -> float:
    """Subdivision moves a vertex towards the mean of its neighbours. This is how far that is, where it is far."""
    if not mesh.polygons:
        return 0.0
    points, edges = bulk.positions(mesh), bulk.read(mesh.edges, "vertices", np.int32, 2)
    ends, others = edges.ravel(), edges[:, ::-1].ravel()
    sums = np.stack([np.bincount(ends, column[others] - column[ends]) for column in points.T], axis=1)
    return float(np.mean(np.nan_to_num(lengths(sums) / np.bincount(ends).clip(min=1)) ** 4))
