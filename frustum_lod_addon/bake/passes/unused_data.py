"""Drop the frames and scenes that the render does not use, our records of levels, and all that nothing holds."""

from typing import Any

import bpy

from ...levels import chains
from .. import frame_range
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class UnusedData(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        frames, self._scenes = study.frames, {scene.name_full for scene in study.scenes}
        self._frames, summary.entry["frames"] = frames, {"start": frames[0], "end": frames[-1], "step": frames.step}
        # Particles do not count as users of their object, so it may hang by its fake user alone.
        self._held = {obj.name for obj in bpy.data.objects if obj.use_fake_user and obj in study.used}

    def apply(self, copy: OpenCopy) -> None:
        frame_range.narrow(copy, self._frames)
        bpy.data.batch_remove(set(bpy.data.scenes) - {copy.scenes[name] for name in self._scenes})
        blocks: list[Any] = [*bpy.data.meshes, *bpy.data.scenes]
        for block in blocks:
            block.pop(chains.RECORD, None)
        for block in (*bpy.data.meshes, *(obj for obj in bpy.data.objects if obj.name not in self._held)):
            block.use_fake_user = False
        bpy.data.orphans_purge(do_recursive=True)  # type: ignore[call-arg]
        for block, name in copy.final_names.items():
            block.name = name
