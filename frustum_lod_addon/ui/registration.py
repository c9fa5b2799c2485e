"""The one place that adds things to Blender, and takes them away."""

from typing import Any

import bpy
from bpy.types import Scene

from .. import cli
from ..blender import settings
from ..events import guards, handlers, live, pauses, scripted_operators
from . import (
    cloud_operators,
    cloud_panel,
    column_dialog,
    f12,
    level_operators,
    menus,
    operators,
    overlay,
    panels,
    render_operators,
    scatter_operators,
    shortcuts,
    survey_operators,
)

_CLASSES = (
    *settings.CLASSES,
    *operators.CLASSES,
    *cloud_operators.CLASSES,
    *column_dialog.CLASSES,
    *survey_operators.CLASSES,
    *level_operators.CLASSES,
    *shortcuts.CLASSES,
    *f12.CLASSES,
    *panels.FIRST,
    *render_operators.CLASSES,
    *panels.CLASSES,
    *cloud_panel.CLASSES,
    *scatter_operators.CLASSES,
    *panels.LAST,
)
_command: list[Any] = []


def register() -> None:
    if hasattr(Scene, "frustum_lod"):
        return
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    settings.attach()
    handlers.register()
    guards.register(scripted_operators.GUARD, shortcuts.GUARD, menus.GUARD, f12.GUARD)
    overlay.register()
    bpy.types.TOPBAR_MT_file_import.append(cloud_operators.import_menu)
    bpy.types.TOPBAR_MT_file_export.append(survey_operators.export_menu)
    _command.append(bpy.utils.register_cli_command("frustum_lod", cli.run_in_blender))


def unregister() -> None:
    if not _command:
        return
    live.stop()
    pauses.stop()
    bpy.utils.unregister_cli_command(_command.pop())
    bpy.types.TOPBAR_MT_file_import.remove(cloud_operators.import_menu)
    bpy.types.TOPBAR_MT_file_export.remove(survey_operators.export_menu)
    overlay.unregister()
    guards.unregister()
    handlers.unregister()
    settings.detach()
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
