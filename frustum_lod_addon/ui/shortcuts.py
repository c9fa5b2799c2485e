"""Learn of the keys and clicks that would pass over held-back objects, just before Blender acts on them.

While a scene is applied, each such item of the user's keymap has a copy ahead of it, which lets the event through.
While there is a cloud, so has each item that places the 3D cursor. One more item for each key tells of any input.
"""

from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty

from ..blender import nodes, viewports
from ..clouds import display
from ..core import InputError
from ..events import guards, needs, outliner, pauses, scheduler
from ..events.needs import Need
from ..viewport.state import state

# How far from the pointer Blender's click reaches, in pixels: for a surface, and for an origin.
_CLICK_RADIUS, _ORIGIN_RADIUS = 20, 80
_COLUMN_WIDTH = 20
_EVENT = ("type", "value", "any", "shift", "ctrl", "alt", "oskey", "key_modifier", "direction", "repeat")
# These open a menu or a dialog before they act.
_WITH_MENU = (
    *("object.select_grouped", "object.select_linked", "object.select_by_type", "object.select_pattern"),
    *("object.make_*", "object.select_same_collection", "wm.search_*", "wm.call_menu", "outliner.*operation"),
    *("collection.*", "scene.*", "view3d.select_menu", "object.convert"),
)

_undo = ExitStack()


class Listener(bpy.types.Operator):
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(state.outcomes)


class MakeWay(Listener):
    """Bring back the objects that Frustum LOD holds back, for the operator that has the same shortcut"""

    bl_idname = "frustum_lod.make_way"
    bl_label = "Frustum LOD: Make Way"

    need: StringProperty()
    radius: IntProperty()
    in_menu: BoolProperty()

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return guards.holds_back_or_scatters()

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if not (need := needs.at_present(Need[self.need])):
            return {"PASS_THROUGH"}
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


class SelectInOutliner(Listener):
    """Let a click in the Outliner select an object that Frustum LOD holds back"""

    bl_idname = "frustum_lod.select_in_outliner"
    bl_label = "Frustum LOD: Select in Outliner"

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        outliner.notice_click(context.view_layer)
        return {"PASS_THROUGH"}


class BeforeEye(Listener):
    """Let a click on an eye or a monitor in the Outliner do what it would with Frustum LOD off"""

    bl_idname = "frustum_lod.before_eye"
    bl_label = "Frustum LOD: Before a Click on an Eye"

    def invoke(self, context: Any, event: Any) -> set[Any]:
        space, region = context.space_data, context.region
        if space and space.type == "OUTLINER" and region and region.type == "WINDOW":
            columns = sum(getattr(space, name) for name in dir(space) if name.startswith("show_restrict_column"))
            reach = (columns + 1) * _COLUMN_WIDTH * context.preferences.system.ui_scale
            if region.width - event.mouse_region_x < reach:
                pauses.begin_for_button()
        return {"PASS_THROUGH"}


class NoticeInput(Listener):
    """Tell Frustum LOD that the user is at work, and that no menu is open"""

    bl_idname = "frustum_lod.notice_input"
    bl_label = "Frustum LOD: Notice Input"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return state.pause.awaits_pointer or bool(state.outcomes)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if not _is_dragged_into_viewport(context, event):
            state.pause.awaits_pointer &= event.type != "MOUSEMOVE"
        elif not state.pause.awaits_pointer:
            with suppress(InputError):
                pauses.reveal(viewports.from_region(context.region, context.space_data), context.scene, in_menu=True)
        scheduler.notice_input(may_open_menu=event.value == "PRESS" and "WHEEL" not in event.type)
        return {"PASS_THROUGH"}


def _is_dragged_into_viewport(context: Any, event: Any) -> bool:
    """As a material is, to be dropped on an object. No keymap hears of the drop itself."""
    if (event.type, event.type_prev, event.value_prev) != ("MOUSEMOVE", "LEFTMOUSE", "PRESS"):
        return False
    if not (context.region_data and (region := context.region).type == "WINDOW"):
        return False
    x, y = event.mouse_prev_press_x, event.mouse_prev_press_y
    began = [each for each in context.area.regions if 0 <= x - each.x < each.width and 0 <= y - each.y < each.height]
    return began != [region]


def _install() -> None:
    """The copies are made anew for each run of Live, from the keymap as it then is."""
    keyconfigs: Any = bpy.context.window_manager.keyconfigs
    # Blender asks this keymap before those of any editor.
    first = keyconfigs.addon.keymaps.new("Screen Editing").keymap_items
    for kind in {"MOUSEMOVE", *(item.type for keymap in keyconfigs.user.keymaps for item in keymap.keymap_items)}:
        if kind and not kind.startswith(("NONE", "TIMER", "TEXTINPUT", "INBETWEEN")):
            _undo.callback(first.remove, first.new(NoticeInput.bl_idname, kind, "ANY", any=True))
    _undo.callback(first.remove, first.new(BeforeEye.bl_idname, "LEFTMOUSE", "PRESS", any=True))
    for keymap in (keymap for keymap in keyconfigs.user.keymaps if not keymap.is_modal):
        for item in (item for item in keymap.keymap_items if item.active):
            option = partial(_option_of, item)
            if item.idname == "view3d.cursor3d":
                add_copy(_undo, keymap, item, "frustum_lod.place_cursor")
            if need := needs.of(item.idname, option):
                copy = add_copy(_undo, keymap, item, MakeWay.bl_idname).properties
                copy.need, copy.radius = need.name, _ORIGIN_RADIUS if option("center") else _CLICK_RADIUS
                copy.in_menu = bool(option("enumerate")) or any(fnmatchcase(item.idname, each) for each in _WITH_MENU)
            elif item.idname == "outliner.item_activate":
                add_copy(_undo, keymap, item, SelectInOutliner.bl_idname)


def _option_of(item: Any, name: str) -> Any:
    return getattr(item.properties, name, None)


def add_copy(undo: ExitStack, keymap: Any, item: Any, operator: str) -> Any:
    """An item for the same keys, until `undo` closes. Blender puts an add-on's items ahead of its own."""
    keys: Any = bpy.context.window_manager.keyconfigs.addon
    ours = keys.keymaps.new(keymap.name, space_type=keymap.space_type, region_type=keymap.region_type).keymap_items
    copy = ours.new(operator, **{name: getattr(item, name) for name in _EVENT})
    undo.callback(ours.remove, copy)
    return copy


GUARD = guards.Guard(lambda: guards.holds_back_or_scatters() or bool(nodes.find(display.ROLE)), _install, _undo.close)
