"""The one place that adds things to Blender, and takes them away."""

import pkgutil
from contextlib import ExitStack
from importlib import import_module
from inspect import isclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from .. import cli
from ..blender import settings, undoable
from ..events import guards, handlers, live, pauses, scripted_operators
from . import cloud_operators, f12, menus, overlay, shortcuts, survey_operators

_undo = ExitStack()


def register() -> None:
    if hasattr(Scene, "frustum_lod"):
        return
    for cls in _classes():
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


def _classes() -> list[Any]:
    """The groups of properties, and each class in this folder that has a label of its own. Panels come in order."""
    ours = (import_module(f".{each.name}", __package__) for each in pkgutil.iter_modules([str(Path(__file__).parent)]))
    found = dict.fromkeys(each for module in (settings, *ours) for each in vars(module).values() if isclass(each))
    wanted = (each for each in found if "bl_label" in vars(each) or issubclass(each, bpy.types.PropertyGroup))
    return sorted(wanted, key=lambda each: getattr(each, "bl_order", 0))
