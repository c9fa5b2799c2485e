"""Pause while a menu or a file dialog is open whose operators would pass over held-back objects."""

from contextlib import ExitStack
from typing import Any

import bpy

from ..blender import editors, undoable
from ..events import guards, needs, pauses
from ..events.needs import Need
from ..events.timers import Timer
from ..viewport.state import state

_MENUS = (
    *("VIEW3D_MT_select_object", "VIEW3D_MT_object_showhide", "VIEW3D_MT_view", "VIEW3D_MT_view_align"),
    *("VIEW3D_MT_make_single_user", "OUTLINER_MT_object", "OUTLINER_MT_collection", "OUTLINER_MT_context_menu"),
    "TOPBAR_MT_file_external_data",
)
# Data must not change while Blender draws.
_pause = Timer(pauses.begin, waits_for_render=False)
_undo = ExitStack()


def _install() -> None:
    for name, hook in _HOOKS.items():
        undoable.draw_in_menu(_undo, getattr(bpy.types, name), hook)
    undoable.draw_in_editor(_undo, bpy.types.SpaceFileBrowser, _dialog_drawn)


def _menu_opened(_menu: Any, _context: Any) -> None:
    if state.outcomes or state.pause.for_interface:
        _pause.start(Need.SCENE, True)


def _file_menu_opened(_menu: Any, _context: Any) -> None:
    """Export All Collections opens no dialog."""
    if any(collection.exporters for collection in bpy.data.collections):
        _pause.start(Need.EXPORT, True)


def _realizing_menu_opened(_menu: Any, _context: Any) -> None:
    if need := needs.at_present(Need.INSTANCES):
        _pause.start(need, True)


def _dialog_drawn() -> None:
    if not state.pause.scatters and any(map(needs.is_export, editors.file_dialog_operators())):
        _pause.start(Need.EXPORT)


_HOOKS = dict.fromkeys(_MENUS, _menu_opened) | {"TOPBAR_MT_file": _file_menu_opened}
_HOOKS |= dict.fromkeys(("VIEW3D_MT_object_apply", "VIEW3D_MT_object_convert"), _realizing_menu_opened)
GUARD = guards.Guard(guards.holds_back_or_scatters, _install, _undo.close)
