"""The one place that adds things to Blender, and takes them away."""

from contextlib import ExitStack

import bpy
from bpy.types import Scene

from .. import cli
from ..blender import settings, undoable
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
_undo = ExitStack()


def register() -> None:
    if hasattr(Scene, "frustum_lod"):
        return
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
        _undo.callback(bpy.utils.unregister_class, cls)
    settings.attach()
    _undo.callback(settings.detach)
    handlers.register()
    _undo.callback(handlers.unregister)
    guards.register(scripted_operators.GUARD, shortcuts.GUARD, menus.GUARD, f12.GUARD)
    _undo.callback(guards.unregister)
    overlay.register(_undo)
    undoable.draw_in_menu(_undo, bpy.types.TOPBAR_MT_file_import, cloud_operators.import_menu)
    undoable.draw_in_menu(_undo, bpy.types.TOPBAR_MT_file_export, survey_operators.export_menu)
    _undo.callback(bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("frustum_lod", cli.run_in_blender))
    # The scenes are restored first, while all of the above is still there.
    _undo.callback(pauses.stop)
    _undo.callback(live.stop)


def unregister() -> None:
    _undo.close()
