"""Empty the objects that the user has asked to remove."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import bpy

from ...blender import stored
from ...blender.undoable import put
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary

_REMOVAL = "What is off screen was removed: its shadows, reflections and bounced light are gone"


class RemovedObjects(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        self._names = summary.entry["removed"] = sorted(summary.removed)
        if study.settings.remove_off_screen:
            summary.warnings.append(_REMOVAL)

    def apply(self, copy: OpenCopy) -> None:
        empty(filter(stored.is_local, (copy.objects[name] for name in self._names)))


def empty(objects: Iterable[Any], undo: ExitStack | None = None) -> None:
    """They stay, since they may be parents, and since an instance's Random depends on its place in its collection."""
    nothing = bpy.data.meshes.new("Nothing")
    for obj in objects:
        if undo is None:
            obj.modifiers.clear()
        for modifier in obj.modifiers:
            put(undo or ExitStack(), modifier, show_viewport=False)
        put(undo or ExitStack(), obj, data=nothing)
