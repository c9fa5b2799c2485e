"""Drop the frames and scenes that the render does not use, our records of levels, and all that nothing holds."""

from typing import Any

import bpy
from bpy.types import Collection, Object

from ...blender.relations import Relations
from ...levels import chains
from .. import frame_range
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class UnusedData(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        frames, self._scenes = study.frames, {scene.name_full for scene in study.scenes}
        self._frames, summary.entry["frames"] = frames, {"start": frames[0], "end": frames[-1], "step": frames.step}

    def apply(self, copy: OpenCopy) -> None:
        frame_range.narrow(copy, self._frames)
        blocks: list[Any] = [*bpy.data.meshes, *bpy.data.scenes]
        for block in blocks:
            block.pop(chains.RECORD, None)
        _hold_helpers(kept := {copy.scenes[name] for name in self._scenes})
        bpy.data.batch_remove(set(bpy.data.scenes) - kept)
        for block in (*bpy.data.meshes, *bpy.data.objects):
            block.use_fake_user = False
        bpy.data.orphans_purge(do_recursive=True)  # type: ignore[call-arg]
        for block, name in copy.final_names.items():
            block.name = name


def _hold_helpers(scenes: set[Any]) -> None:
    """A parent, a cutter or a target gets no user from what points to it. In no scene, it would not be saved."""
    used = Relations().reached_from(scenes)
    objects, collections = (set[Any](b for b in used if isinstance(b, kind)) for kind in (Object, Collection))
    holders = {each.collection for each in scenes} | {obj.instance_collection for obj in objects} - {None}
    collections -= holders | {child for each in holders | collections for child in each.children}
    objects -= {obj for each in holders | collections for obj in each.all_objects}
    if objects or collections:
        helpers = bpy.data.collections.new("Used from Outside the Scene")
        helpers.use_fake_user = True
        for each in collections:
            helpers.children.link(each)
        for obj in objects:
            helpers.objects.link(obj)
