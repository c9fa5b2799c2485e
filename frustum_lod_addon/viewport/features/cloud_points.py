"""Fill the streamed clouds with the points that the view needs."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

import bpy
from bpy.types import Mesh, Scene

from ...blender import viewports
from ...clouds import display, record, streaming
from ...points import stream, unpacking
from ..report import Report
from ..situation import Kept, Situation
from .base import Feature


class CloudPoints(Feature):
    def __init__(self) -> None:
        self.shown: streaming.Shown = {}
        self.flying: streaming.Shown = {}  # what the overlay draws node by node, in place of an empty mesh
        self._scenes: set[int] = set()  # the session uids of those that are presented

    def present(self, now: Situation, report: Report) -> None:
        self._scenes.add(now.scene.session_uid)
        for obj in (clouds := now.inventory.table.objects_where(now.inventory.table.is_cloud)):
            display.follow_material(obj)
        if not now.is_live:
            self.flying.clear()
            streaming.show(report.clouds, self.shown)
        elif clouds:
            # A click, a snap and Blender's other modes need the points in the mesh.
            is_free = viewports.are_all_plain_solid(now.scene) and not (now.reach or Kept.SNAP_TARGET in report.kept)
            may_fly = {
                obj.data.session_uid for obj in clouds if is_free and display.is_plain(obj) and obj.data.users == 1
            }
            before = {uid: each.rows.tolist() for uid, each in self.flying.items()}
            is_loading = streaming.show_soon(report.clouds, self.shown, self.flying, may_fly, now.in_motion)
            now.is_loading |= is_loading or report.clouds.is_opening
            if before != {uid: each.rows.tolist() for uid, each in self.flying.items()}:
                viewports.redraw()

    def restore(self, scenes: Sequence[Scene]) -> None:
        self._scenes -= {scene.session_uid for scene in scenes}
        if clouds := record.meshes():
            presented = [scene for scene in bpy.data.scenes if scene.session_uid in self._scenes]
            self.release(set(clouds) - {obj.data for scene in presented for obj in scene.objects})

    def suspend(self, blend: str, resuming: ExitStack) -> None:
        streaming.suspend(blend, self.shown, resuming)

    def release(self, meshes: Iterable[Mesh]) -> None:
        """Give these clouds their previews, and free the points that are cached."""
        streaming.show_previews(meshes)
        self.shown.clear()
        self.flying.clear()
        stream.trim(0)
        unpacking.stop()
