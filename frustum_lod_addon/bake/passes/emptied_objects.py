"""Empty the objects that nothing needs, and those that the user has asked to remove."""

import bpy

from ...blender import stored
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary

_REMOVAL = "What is off screen was removed: its shadows, reflections and bounced light are gone"


class EmptiedObjects(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        # A farm may switch on a view layer that is off now.
        layers = (layer for layer in study.scene.view_layers if not layer.use)
        needed = study.used | study.relations.reached_from(obj for layer in layers for obj in layer.objects)
        unused = (obj for obj in study.shot.objects if obj.type == "MESH" and obj not in needed)
        self._names = summary.removed | {obj.name_full for obj in unused if not study.dependencies.all_scripted}
        summary.entry["removed"] = sorted(summary.removed)
        if study.settings.remove_off_screen:
            summary.warnings.append(_REMOVAL)

    def apply(self, copy: OpenCopy) -> None:
        # They stay, since they may be parents, and since an instance's Random depends on its place in its collection.
        nothing = bpy.data.meshes.new("Nothing")
        for obj in filter(stored.is_local, (copy.objects[name] for name in self._names)):
            obj.modifiers.clear()
            obj.data = nothing
