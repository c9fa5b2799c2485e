"""What the user has open, and what Blender's interface is doing."""

from typing import Any

import bpy
from bpy.types import Scene

from .relations import own_scenes

_ANIMATION_EDITORS = ("DOPESHEET_EDITOR", "GRAPH_EDITOR", "NLA_EDITOR")


def windows() -> list[Any]:
    """In the background a file has windows too, but they do not count."""
    return [] if bpy.app.background else list(bpy.context.window_manager.windows)


def python_name(operator: Any) -> str:
    """As in `bpy.ops`, such as "object.select_all"."""
    return operator.bl_idname.replace("_OT_", ".").lower()


def running_operators() -> list[str]:
    return [python_name(operator) for window in windows() for operator in window.modal_operators]


def file_dialog_operators() -> list[Any]:
    """The operators that wait for the user to choose a file."""
    spaces = (area.spaces.active for window in windows() for area in window.screen.areas if area.type == "FILE_BROWSER")
    return [space.active_operator for space in spaces if space.active_operator]


def open_images() -> set[Any]:
    """Those that an Image Editor shows, where they may be painted."""
    areas = (area for window in windows() for area in window.screen.areas if area.type == "IMAGE_EDITOR")
    return {area.spaces.active.image for area in areas} - {None}


def lists_unselected_animation(scene: Scene) -> bool:
    """Whether an editor shows the keys of unselected objects, but not those of hidden ones."""
    areas = (area for window in windows() if window.scene == scene for area in window.screen.areas)
    for area in (area for area in areas if area.type in _ANIMATION_EDITORS):
        filters = area.spaces.active.dopesheet
        only_selected = scene.show_keys_from_selected_only if area.ui_type == "TIMELINE" else filters.show_only_selected
        if not (only_selected or filters.show_hidden):
            return True
    return False


def is_shown_as_background(scene: Scene) -> bool:
    return any(scene in own_scenes(window.scene.background_set) for window in windows())
