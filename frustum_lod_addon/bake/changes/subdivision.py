"""Less Subdivision or Multires, and coarser dicing, for the objects whose modifiers cannot be applied."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from bpy.types import Object

from ...blender import bulk, nodes, versions
from ...blender.scratch import Scratch
from ...blender.undoable import put
from ...core.arrays import Array
from ...levels import eligibility, subdivision_error
from ...levels.blender_tools import BlenderTools
from ...levels.workers import Workers
from .. import memory
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

# A displaced surface is off by about this share of the length of its edges.
_ROUGHNESS = 0.125
_DICING_STEPS = 12


class SubdivisionChange(Change):
    """Each step takes one level off."""

    kind = "subdivision"

    def __init__(self, row: int, obj: Object, modifier: Any, cage: Any, counts: list[int], edge: float = 0) -> None:
        """`edge` is the length of one in the render, where the surface is displaced."""
        super().__init__(obj.name_full, [row], 0, memory.per_triangle(obj, cage))
        self._modifier, self._modifier_name, self._cage = modifier, modifier.name, cage
        self.counts, self._top = np.array(counts, np.float64), len(counts) - 1
        self._edge = edge

    def measure(self, limit: float, workers: Workers) -> None:
        self.errors = np.r_[0, workers.ask(self._errors_by_level)[::-1]]
        self.errors += _ROUGHNESS * self._edge * (2.0 ** np.arange(self._top + 1) - 1)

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


class DicingChange(Change):
    """Each step halves the triangles of adaptive subdivision. Only Cycles knows how many there are."""

    kind = "subdivision"

    def __init__(self, study: Study, row: int, obj: Any, modifier: Any) -> None:
        owner, setting = versions.dicing_of(obj, modifier)
        self._modifier_name, self._size = modifier.name, getattr(owner, setting)
        shot, area = study.shot, bulk.read(obj.data.polygons, "area", np.float32).sum()
        if setting == "adaptive_object_edge_length":
            self._edge, count = self._size, 2 * area / self._size**2
        else:
            context, pixels = shot.contexts[shot.frames[0]], self._size * study.scene.cycles.dicing_rate
            self._edge = pixels / max(study.scales_in_frustum()[row], 1e-9)
            # What is near the camera is mostly off screen, where it is diced coarsely.
            count = 2 * min(area / self._edge**2, 2 * context.width * context.height / pixels**2)
        super().__init__(obj.name_full, [row], round(count) + 1, memory.TRIANGLE)

    def measure(self, limit: float, workers: Workers) -> None:
        steps = np.arange(_DICING_STEPS)
        self.counts, self.errors = self.counts[0] * 0.5**steps, _ROUGHNESS * self._edge * (2 ** (steps / 2) - 1)

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        obj = copy.objects[self.name]
        owner, setting = versions.dicing_of(obj, obj.modifiers[self._modifier_name])
        put(undo, owner, **{setting: self._size * 2 ** (self.step / 2)})


def find(study: Study, rows: list[int]) -> Iterator[Change]:
    """Among the objects in these rows."""
    for row, obj in ((row, study.shot.objects[row]) for row in rows):
        if eligibility.for_changing_in_bake(obj, study.dependencies):
            continue
        if cage := study.poses.cages.get(obj):
            if len(counts := study.subdivided_triangles(cage, study.poses.modifiers[obj])) > 1:
                yield SubdivisionChange(row, obj, study.poses.modifiers[obj], cage, counts)
        elif obj.data.polygons and obj not in study.poses.modifiers:
            yield from _anywhere_in_stack(study, row, obj)


def _anywhere_in_stack(study: Study, row: int, obj: Any) -> Iterator[Change]:
    shown = [each for each in obj.modifiers if each.show_render]
    dividing = [each for each in shown if each.type in ("SUBSURF", "MULTIRES")]
    dividing = [each for each in dividing if not eligibility.for_less_subdivision(obj, each, study.is_still)]
    if dividing and dividing[-1] == shown[-1] and versions.is_diced(study.scene, obj, shown[-1]):
        yield DicingChange(study, row, obj, shown[-1])
    elif dividing:
        modifier, triangles = max(reversed(dividing), key=lambda each: each.render_levels), study.shot.triangles[row]
        counts = study.subdivided_triangles(obj.data, modifier)
        later = set(map(nodes.kind_of, shown[shown.index(modifier) :]))
        is_rough = study.shading.needs(bulk.materials_of(obj)).displaces or later & {"DISPLACE", "NODES", "WAVE"}
        edge = study.shot.diameters[row] / math.sqrt(triangles / 2 + 1) if is_rough else 0
        if len(counts) > 1:
            yield SubdivisionChange(row, obj, modifier, obj.data, [triangles * n // counts[0] for n in counts], edge)
