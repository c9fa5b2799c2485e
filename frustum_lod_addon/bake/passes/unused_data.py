"""Drop the frames, scenes and meshes that the render does not use, our records of levels, and what nothing holds."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Collection, Object

from ...blender import stored
from ...blender.relations import Relations
from ...levels import chains
from .. import frame_range
from ..open_copy import OpenCopy
from ..study import Study
from .base import Summary
from .removed_objects import empty


class UnusedData:
    """It comes after the probes, so the written file is checked."""

    def __init__(self, study: Study, summary: Summary) -> None:
        frames, self._scenes = study.frames, {scene.name_full for scene in study.scenes}
        self._frames, summary.entry["frames"] = frames, {"start": frames[0], "end": frames[-1], "step": frames.step}
        # A farm may switch on a view layer that is off now.
        layers = (layer for layer in study.scene.view_layers if not layer.use)
        needed = study.used | study.relations.reached_from(obj for layer in layers for obj in layer.objects)
        unused = (obj for obj in study.shot.objects if obj.type == "MESH" and obj not in needed)
        self._objects = [
            obj.name_full for obj in unused if stored.is_local(obj) and not study.dependencies.all_scripted
        ]

    def empty_objects(self, copy: OpenCopy, undo: ExitStack | None = None) -> None:
        empty((copy.objects[name] for name in self._objects), undo)

    def apply(self, copy: OpenCopy, is_tidy: bool) -> None:
        """Unless it `is_tidy`, only the frames and the records go."""
        frame_range.narrow(copy, self._frames)
        blocks: list[Any] = [*bpy.data.meshes, *bpy.data.scenes]
        for block in blocks:
            block.pop(chains.RECORD, None)
        if is_tidy:
            self.empty_objects(copy)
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
