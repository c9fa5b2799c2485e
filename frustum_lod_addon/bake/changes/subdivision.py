"""Less Subdivision or Multires, on objects that deform. Those of still objects are applied, and get a mesh level."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from bpy.types import Object

from ...blender import bulk, versions
from ...blender.scratch import Scratch
from ...blender.undoable import put
from ...core.arrays import Array
from ...levels import eligibility
from ...levels.blender_tools import BlenderTools
from ...levels.workers import Workers
from .. import memory, subdivision_error
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

# These move each vertex on its own, so they do the same to a coarser mesh.
_POSING = {"ARMATURE", "LATTICE", "CURVE", "SIMPLE_DEFORM"}


class SubdivisionChange(Change):
    """Each step takes one level off."""

    kind = "subdivision"

    def __init__(self, row: int, obj: Object, modifier: Any, cage: Any, counts: list[int]) -> None:
        super().__init__(obj.name_full, [row], 0, memory.per_triangle(obj, cage))
        self._modifier, self._modifier_name, self._cage = modifier, modifier.name, cage
        self.counts, self._top = np.array(counts, np.float64), len(counts) - 1

    def measure(self, limit: float, workers: Workers) -> None:
        self.errors = np.r_[0, workers.ask(self._errors_by_level)[::-1]]

    def blocks(self, copy: OpenCopy) -> list[Any]:
        return [copy.objects[self.name]]

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        obj, level = copy.objects[self.name], self._top - self.step
        modifier = obj.modifiers[self._modifier_name]
        put(undo, modifier, render_levels=level, levels=min(modifier.levels, level))
        # Subdivision ignores these, so at level 0 they would come back and change the shading.
        if not level and obj.data.has_custom_normals and not modifier.use_custom_normals:
            copy.give_own_mesh(obj, undo)
            versions.clear_custom_normals(obj)

    def _errors_by_level(self) -> Array:
        with closing(Scratch()) as scratch:
            given = self._modifier, self._top, scratch, BlenderTools(scratch)
            if self._modifier.type == "SUBSURF":
                return subdivision_error.of_subdivision(self._cage, *given)
            return subdivision_error.of_multires(self._modifier.id_data, *given)


def find(study: Study) -> Iterator[Change]:
    for row, obj in enumerate(study.shot.objects):
        if obj in study.shot.needed and (modifier := _modifier(study, obj)):
            cage = study.poses.cages.get(obj, obj.data)
            if cage.polygons and len(counts := study.subdivided_triangles(cage, modifier)) > 1:
                yield SubdivisionChange(row, obj, modifier, cage, counts)


def _modifier(study: Study, obj: Object) -> Any:
    """The one whose level may be lowered, or None."""
    if obj in study.poses.cages:
        return None if eligibility.for_changing_in_bake(obj, study.dependencies) else study.poses.modifiers[obj]
    shown = [each for each in obj.modifiers if each.show_render]
    if len(shown) < 2 or shown[0].type != "MULTIRES" or any(each.type not in _POSING for each in shown[1:]):
        return None
    needs = study.shading.needs(bulk.materials_of(obj))
    reason = eligibility.for_changing_in_bake(obj, study.dependencies) or eligibility.for_less_subdivision(
        obj, shown[0], needs
    )
    return shown[0] if eligibility.of_object(obj) and not reason else None
