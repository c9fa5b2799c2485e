"""Fill the streamed clouds with the points that the view needs."""

from collections.abc import Callable, Iterable, Sequence

import bpy
from bpy.types import Mesh, Scene

from ...clouds import display, record, streaming
from ...points import stream
from ..report import Report
from ..situation import Situation
from .base import Feature


class CloudPoints(Feature):
    def __init__(self) -> None:
        self.shown: streaming.Shown = {}
        self._scenes: set[int] = set()  # the session uids of those that are presented

    def present(self, now: Situation, report: Report) -> None:
        self._scenes.add(now.scene.session_uid)
        for obj in now.inventory.table.objects_where(now.inventory.table.is_cloud):
            display.follow_material(obj)
        now.is_loading |= streaming.show(report.clouds, self.shown, now.is_live and not now.modes.full_render)

    def restore(self, scenes: Sequence[Scene]) -> None:
        self._scenes -= {scene.session_uid for scene in scenes}
        if clouds := record.meshes():
            presented = [scene for scene in bpy.data.scenes if scene.session_uid in self._scenes]
            self.release(set(clouds) - {obj.data for scene in presented for obj in scene.objects})

    def suspend(self, blend: str) -> Callable[[], None]:
        return streaming.suspend(blend, self.shown)

    def release(self, meshes: Iterable[Mesh]) -> None:
        """Give these clouds their previews, and free the points that are cached."""
        streaming.show_previews(meshes)
        self.shown.clear()
        stream.trim(0)
