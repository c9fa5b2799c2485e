"""The one place that adds things to Blender, and takes them away."""

from typing import Any

import bpy

from .. import cli
from ..scene import handlers, live
from . import (
    cloud_operators,
    cloud_panel,
    level_operators,
    operators,
    overlay,
    panels,
    properties,
    render_operators,
    scatter_operators,
)

_CLASSES = (
    *properties.CLASSES,
    *operators.CLASSES,
    *cloud_operators.CLASSES,
    *level_operators.CLASSES,
    *panels.CLASSES,
    *cloud_panel.CLASSES,
    *scatter_operators.CLASSES,
    *render_operators.CLASSES,
)
_command: list[Any] = []


def register() -> None:
    if hasattr(bpy.types.Scene, "frustum_lod"):
        return
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    properties.attach()
    handlers.register()
    overlay.register()
    bpy.types.TOPBAR_MT_file_import.append(cloud_operators.import_menu)
    _command.append(bpy.utils.register_cli_command("frustum_lod", cli.run_in_blender))


def unregister() -> None:
    if not _command:
        return
    live.stop()
    bpy.utils.unregister_cli_command(_command.pop())
    bpy.types.TOPBAR_MT_file_import.remove(cloud_operators.import_menu)
    overlay.unregister()
    handlers.unregister()
    properties.detach()
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
