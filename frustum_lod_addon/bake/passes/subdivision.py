"""Lower Subdivision and Multires on objects that deform. Those of still objects are applied, and get a mesh level."""

from contextlib import closing
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...blender import bulk, versions
from ...blender.scratch import Scratch
from ...jobs.progress import Progress
from ...levels import eligibility
from ...levels.blender_tools import BlenderTools
from .. import subdivision_error
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary

# These move each vertex on its own, so they do the same to a coarser mesh.
_POSING = {"ARMATURE", "LATTICE", "CURVE", "SIMPLE_DEFORM"}


class Subdivision(Pass):
    effort = 1

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        self._levels: list[dict[tuple[str, str], int]] = [{} for _ in study.shots]  # by object and modifier
        found = [(row, obj, each) for row, obj in enumerate(study.reader.objects) if (each := _modifier(study, obj))]
        with closing(Scratch()) as scratch:
            tools = BlenderTools(scratch)
            for done, (row, obj, modifier) in enumerate(found):
                progress(done / len(found), f"Measuring {obj.name}")
                cage, top = study.poses.cages.get(obj, obj.data), _top(study.scene, modifier)
                if not (top and cage.polygons):
                    continue
                if modifier.type == "SUBSURF":
                    errors = subdivision_error.of_subdivision(cage, modifier, top, scratch, tools)
                else:
                    errors = subdivision_error.of_multires(obj, modifier, top, scratch, tools)
                radiant = study.shading.needs(bulk.materials_of(obj)).radiant
                chunks = zip(study.shots, self._levels, summary.memory, summary.emptied, strict=True)
                for shot, levels, memory, emptied in chunks:
                    if obj.name_full in emptied:
                        continue
                    scale = shot.scale_of([row], radiant)
                    level = int(np.count_nonzero(errors > study.settings.render_pixel_error / max(scale, 1e-12)))
                    summary.full_detail.pop(obj.name_full, None)
                    if level < top:
                        levels[obj.name_full, modifier.name] = level
                    memory.note_mesh(obj, _triangles(cage, top), _triangles(cage, level))
        for entry, levels in zip(summary.chunks, self._levels, strict=True):
            entry["simplified"] = sorted({*entry["simplified"], *(name for name, _ in levels)})
        bpy.data.batch_remove(list(study.poses.cages.values()))

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        copy.make_local([copy.objects[name] for name, _ in self._levels[chunk]])
        for (name, modifier_name), level in self._levels[chunk].items():
            obj = copy.objects[name]
            modifier = obj.modifiers[modifier_name]
            modifier.render_levels, modifier.levels = level, min(modifier.levels, level)
            # Subdivision ignores these, so at level 0 they would come back and change the shading.
            if not level and obj.data.has_custom_normals and not modifier.use_custom_normals:
                obj.data = obj.data.copy()
                versions.clear_custom_normals(obj)


def _modifier(study: Study, obj: Object) -> Any:
    """The one whose level may be lowered, or None."""
    if obj in study.poses.cages:
        return study.poses.modifiers[obj]
    shown = [each for each in obj.modifiers if each.show_render] if obj in study.reader.needed else []
    if len(shown) < 2 or shown[0].type != "MULTIRES" or any(each.type not in _POSING for each in shown[1:]):
        return None
    needs = study.shading.needs(bulk.materials_of(obj))
    reason = eligibility.for_changing_in_bake(obj, study.dependencies) or eligibility.for_less_subdivision(
        obj, shown[0], needs
    )
    return shown[0] if eligibility.of_object(obj) and not reason else None


def _top(scene: Scene, modifier: Any) -> int:
    render = scene.render
    return (
        min(modifier.render_levels, render.simplify_subdivision_render)
        if render.use_simplify
        else modifier.render_levels
    )


def _triangles(cage: Any, level: int) -> int:
    return 2 * len(cage.loops) * 4 ** (level - 1) if level else bulk.triangle_count(cage)
