"""Learn of the keys and clicks that would pass over held-back objects, just before Blender acts on them.

While a scene is applied, each such item of the user's keymap has a copy ahead of it, which lets the event through.
While there is a cloud, so has each item that places the 3D cursor.
"""

from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty

from ..blender import nodes, viewports
from ..clouds import display
from ..core import InputError
from ..events import live, needs, outliner, pauses
from ..events.needs import Need
from ..viewport.state import state

# How far from the pointer Blender's click reaches, in pixels: for a surface, and for an origin.
_CLICK_RADIUS, _ORIGIN_RADIUS = 20, 80
_EVENT = ("type", "value", "any", "shift", "ctrl", "alt", "oskey", "key_modifier", "direction", "repeat")
# These open a menu or a dialog before they act.
_WITH_MENU = (
    "object.select_grouped",
    "object.select_linked",
    "object.select_by_type",
    "object.select_pattern",
    "object.make_*",
    "object.select_same_collection",
    "wm.search_*",
    "wm.call_menu",
    "outliner.*operation",
    "collection.*",
    "scene.*",
    "view3d.select_menu",
)

_copies: list[tuple[Any, Any]] = []  # keymap and item
_pointer_items: list[tuple[Any, Any]] = []


class MakeWay(bpy.types.Operator):
    """Bring back the objects that Frustum LOD holds back, for the operator that has the same shortcut"""

    bl_idname = "frustum_lod.make_way"
    bl_label = "Frustum LOD: Make Way"
    bl_options = {"INTERNAL"}

    need: StringProperty()
    radius: IntProperty()
    in_menu: BoolProperty()

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(state.outcomes)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        need = Need[self.need]
        if need not in (Need.POINTER, Need.VIEW):
            pauses.begin(need, self.in_menu)
        elif context.region_data and (context.mode in ("OBJECT", "POSE") or need is Need.POINTER):
            reach = viewports.from_region(context.region, context.space_data)
            if need is Need.POINTER:
                radius = self.radius * context.preferences.system.ui_scale
                reach = reach.around(event.mouse_region_x, event.mouse_region_y, radius)
            with suppress(InputError):
                pauses.reveal(reach, context.scene, self.in_menu)
        return {"PASS_THROUGH"}


class SelectInOutliner(bpy.types.Operator):
    """Let a click in the Outliner select an object that Frustum LOD holds back"""

    bl_idname = "frustum_lod.select_in_outliner"
    bl_label = "Frustum LOD: Select in Outliner"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(state.outcomes)

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        outliner.notice_click(context.view_layer)
        return {"PASS_THROUGH"}


class NoticePointer(bpy.types.Operator):
    """Tell Frustum LOD that no menu is open any more"""

    bl_idname = "frustum_lod.notice_pointer"
    bl_label = "Frustum LOD: Resume"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return state.pause.awaits_pointer

    def invoke(self, _context: Any, _event: Any) -> set[Any]:
        pauses.notice_pointer()
        return {"PASS_THROUGH"}


def follow_state() -> None:
    """Call as a viewport is drawn. The copies are made anew for each run of Live, from the keymap as it then is."""
    if _is_wanted() != bool(_copies) and not bpy.app.timers.is_registered(_renew):
        bpy.app.timers.register(_renew)


def register() -> None:
    if keys := bpy.context.window_manager.keyconfigs.addon:
        keymap = keys.keymaps.new("Window")
        _pointer_items.append((keymap, keymap.keymap_items.new(NoticePointer.bl_idname, "MOUSEMOVE", "ANY", any=True)))


def unregister() -> None:
    if bpy.app.timers.is_registered(_renew):
        bpy.app.timers.unregister(_renew)
    _remove(_copies)
    _remove(_pointer_items)


def _is_wanted() -> bool:
    return bool(state.outcomes or state.pause.scenes or live.state.running or nodes.find(display.ROLE))


def _remove(items: list[tuple[Any, Any]]) -> None:
    while items:
        keymap, item = items.pop()
        keymap.keymap_items.remove(item)


def _renew() -> None:
    _remove(_copies)
    if not _is_wanted():
        return
    keyconfigs: Any = bpy.context.window_manager.keyconfigs
    for keymap in (keymap for keymap in keyconfigs.user.keymaps if not keymap.is_modal):
        for item in (item for item in keymap.keymap_items if item.active):
            option = partial(_option_of, item)
            if item.idname == "view3d.cursor3d":
                _add_copy(keymap, item, "frustum_lod.place_cursor")
            if need := needs.of(item.idname, option):
                copy = _add_copy(keymap, item, MakeWay.bl_idname).properties
                copy.need, copy.radius = need.name, _ORIGIN_RADIUS if option("center") else _CLICK_RADIUS
                copy.in_menu = bool(option("enumerate")) or any(fnmatchcase(item.idname, each) for each in _WITH_MENU)
            elif item.idname == "outliner.item_activate":
                _add_copy(keymap, item, SelectInOutliner.bl_idname)


def _option_of(item: Any, name: str) -> Any:
    return getattr(item.properties, name, None)


def _add_copy(keymap: Any, item: Any, operator: str) -> Any:
    """Blender puts an add-on's items ahead of its own."""
    keys: Any = bpy.context.window_manager.keyconfigs.addon
    ours = keys.keymaps.new(keymap.name, space_type=keymap.space_type, region_type=keymap.region_type)
    copy = ours.keymap_items.new(operator, **{name: getattr(item, name) for name in _EVENT})
    _copies.append((ours, copy))
    return copy


CLASSES = (MakeWay, SelectInOutliner, NoticePointer)
