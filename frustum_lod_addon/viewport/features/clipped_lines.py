"""Clip the marked lines to the view."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

import bpy
from bpy.types import Scene

from ... import lines
from ...blender import camera, viewports
from ...core import InputError
from ..report import Report
from ..situation import Kept, Situation
from .base import Feature


class ClippedLines(Feature):
    def present(self, now: Situation, report: Report) -> None:
        marked = now.inventory.table.objects_where(now.inventory.table.is_line)
        if Kept.PAUSED in report.kept:
            lines.restore(marked)
        elif marked:
            lines.clip(marked, now.context, now.view_layer.depsgraph, write=True)

    def restore(self, scenes: Sequence[Scene]) -> None:
        """Give the lines their original ends, and turn their ribbons to the scene camera."""
        for scene in scenes:
            marked = lines.marked_objects(scene)
            lines.restore(marked)
            depsgraph = viewports.view_layer_of(scene).depsgraph
            if marked and depsgraph:
                with suppress(InputError):
                    lines.face(marked, camera.from_scene(scene, depsgraph))

    def suspend(self, blend: str, resuming: ExitStack) -> None:
        lines.restore(bpy.data.objects)
