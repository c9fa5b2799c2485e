"""Turn streamed clouds into plain points: those that the chunk's frames need."""

from dataclasses import replace

import bpy
import numpy as np

from ...blender import marks
from ...clouds import display, record, streaming
from ...core import InputError
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary

_BUDGET = "The render point budget is spent, so clouds are coarser than asked: raise it, or bake in chunks"


class CloudPoints(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        off_screen = np.inf if study.settings.remove_off_screen else None
        names = {mesh.session_uid: mesh.name_full for mesh in record.meshes()}
        plan = streaming.for_render(study.scene, study.shot.clouds, off_screen)
        if plan.problems:
            raise InputError(plan.problems[0])
        self._choices = {names[choice.mesh]: choice for choice in plan.choices}
        summary.entry["points"] = sum(choice.count for choice in plan.choices)
        for name, choice in self._choices.items():
            summary.memory.note_cloud(name, choice.stream.survey.count, choice.count)
        if summary.entry["points"] > 0.95 * study.settings.render_point_budget:
            summary.warnings.append(_BUDGET)

    def apply(self, copy: OpenCopy) -> None:
        copy.make_local([copy.meshes[name] for name in self._choices])
        choices = {copy.meshes[name]: choice for name, choice in self._choices.items()}
        filled = [replace(choice, mesh=mesh.session_uid) for mesh, choice in choices.items()]
        streaming.show(streaming.Plan(filled, [], 0), {}, renders=True)
        for obj in bpy.data.objects:
            if obj.data in choices:
                display.follow_material(obj)
        for mesh in choices:
            del mesh[marks.CLOUD]
