"""Pause while a menu or a file dialog is open whose operators would pass over held-back objects."""

from functools import partial
from typing import Any, cast

import bpy

from ..blender import editors
from ..events import live, needs, pauses
from ..events.needs import Need
from ..viewport.state import state

_MENUS = (
    *("VIEW3D_MT_select_object", "VIEW3D_MT_object_showhide", "VIEW3D_MT_view", "VIEW3D_MT_view_align"),
    *("VIEW3D_MT_make_single_user", "OUTLINER_MT_object", "OUTLINER_MT_collection", "OUTLINER_MT_context_menu"),
)
_ANIMATION_EDITORS = (bpy.types.SpaceDopeSheetEditor, bpy.types.SpaceGraphEditor, bpy.types.SpaceNLA)

_handles: list[tuple[Any, Any]] = []  # the type of editor, and its draw handler


def register() -> None:
    for name in _MENUS:
        getattr(bpy.types, name).append(_menu_opened)
    bpy.types.TOPBAR_MT_file.append(_file_menu_opened)
    handlers = {bpy.types.SpaceFileBrowser: _dialog_drawn} | dict.fromkeys(_ANIMATION_EDITORS, live.notice_editors)
    for editor, handler in cast(dict[Any, Any], handlers).items():
        _handles.append((editor, editor.draw_handler_add(handler, (), "WINDOW", "POST_PIXEL")))


def unregister() -> None:
    for name in _MENUS:
        getattr(bpy.types, name).remove(_menu_opened)
    bpy.types.TOPBAR_MT_file.remove(_file_menu_opened)
    while _handles:
        editor, handle = _handles.pop()
        editor.draw_handler_remove(handle, "WINDOW")


def _pause_soon(need: Need, in_menu: bool) -> None:
    """Data must not change while Blender draws."""
    bpy.app.timers.register(live.guarded(partial(pauses.begin, need, in_menu)))


def _menu_opened(_menu: Any, _context: Any) -> None:
    if state.outcomes or state.pause.for_interface:
        _pause_soon(Need.SCENE, in_menu=True)


def _file_menu_opened(_menu: Any, _context: Any) -> None:
    """Export All Collections opens no dialog."""
    if any(collection.exporters for collection in bpy.data.collections):
        _pause_soon(Need.EXPORT, in_menu=True)


def _dialog_drawn() -> None:
    if not state.pause.scatters and any(map(needs.is_export, editors.file_dialog_operators())):
        _pause_soon(Need.EXPORT, in_menu=False)
