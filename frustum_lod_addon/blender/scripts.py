"""The Python that a render of the open file would run, and what it may move."""

import os
from collections.abc import Collection
from fnmatch import fnmatch
from typing import Any

import bpy
from bpy.types import ID, Scene

from . import drivers
from .relations import Relations, reached

_PACKAGE = __name__.rsplit(".", 2)[0]
_EVENTS = ("frame_change_pre", "frame_change_post", "render_init", "render_pre")


def are_trusted() -> bool:
    """Whether this Blender's preferences let the open file's scripts run."""
    preferences, path = bpy.context.preferences, os.path.normcase(bpy.data.filepath)
    excluded = (
        fnmatch(path, each.path) if each.use_glob else path.startswith(os.path.normcase(each.path))
        for each in preferences.autoexec_paths
        if each.path
    )
    is_refused = bpy.app.autoexec_fail or getattr(bpy.app, "autoexec_override", None) is False
    return preferences.filepaths.use_scripts_auto_execute and not (is_refused or any(excluded))


def frame_handlers() -> list[str]:
    return handlers(_EVENTS[:2])


def handlers(events: Collection[str] = _EVENTS) -> list[str]:
    """The names of the handlers that a render calls, but for ours."""
    found = [each for event in events for each in getattr(bpy.app.handlers, event)]
    names = (f"{getattr(each, '__module__', '')}.{getattr(each, '__name__', type(each).__name__)}" for each in found)
    return sorted({name for name in names if not name.startswith(f"{_PACKAGE}.")})


def handlers_not_run(expected: Collection[str]) -> list[str]:
    """Those of the user's Blender that this one lacks, and the file's own scripts that may add some."""
    has_blocked = bpy.app.autoexec_fail and any(text.use_module for text in bpy.data.texts)
    texts = [text.name for text in bpy.data.texts if has_blocked and "handlers" in text.as_string()]
    return [*sorted(set(expected) - set(handlers())), *texts]


def moved_by_drivers_not_run(relations: Relations, needed: set[ID]) -> set[ID]:
    """The data-blocks with such drivers, all that follow those, and what they instance."""
    found = {block for block in needed if _has_driver_not_run(block)}
    roots = [block for block in found if not isinstance(block, Scene)]
    found.update(reached(roots, lambda block: (u for u in relations.users.get(block, ()) if not isinstance(u, Scene))))
    return found | relations.reached_from(block for block in found if isinstance(block, bpy.types.Object))


def _has_driver_not_run(block: Any) -> bool:
    """Blender works out simple expressions without Python."""
    return any(
        each.type == "SCRIPTED" and not each.is_simple_expression and (bpy.app.autoexec_fail or not each.is_valid)
        for each in (curve.driver for curve in drivers.curves_of(block) if not curve.mute)
    )
