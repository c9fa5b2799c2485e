"""Objects that we hold back can still be selected: by a click on their stand-in, or in the Outliner.

Blender's own click selects the instancer, whatever the keymap. We then trade it for the original.
"""

from collections.abc import Callable

import bpy
from bpy.types import Object, Scene, ViewLayer, Window

from ..blender import hiding, marks, viewports
from ..viewport import updates
from ..viewport.state import state
from . import live

# Only an operator can learn where the pointer is, so `ui` puts a function here that calls one, given the window.
click_listeners: list[Callable[[Window], None]] = []


def notice(scene: Scene, view_layer: ViewLayer) -> None:
    """Call when the selection may have changed."""
    active = view_layer.objects.active
    uid = active.session_uid if active else 0
    is_new = state.last_active.setdefault(scene.session_uid, uid) != uid
    state.last_active[scene.session_uid] = uid
    wanted = active and (marks.is_stand_in(active) or (is_new and _is_held(view_layer, active)))
    if (wanted or any(map(marks.is_stand_in, view_layer.objects.selected))) and not bpy.app.timers.is_registered(
        _select_originals
    ):
        bpy.app.timers.register(_select_originals)


def select(view_layer: ViewLayer, obj: Object) -> None:
    inventory = state.inventory_of(view_layer, defer_measuring=True)
    # As our own write, it sets off no new reading of every object.
    with inventory.own_writes(view_layer):
        hiding.set_disabled([], [obj] if hiding.is_disabled_by_us(obj) else [])
        hiding.set_hidden(view_layer, [], [obj] if obj in hiding.hidden_objects(view_layer) else [])
    obj.select_set(True, view_layer=view_layer)
    view_layer.objects.active = obj
    inventory.note_visibility_changed()
    updates.apply(viewports.scene_of(view_layer), defer_measuring=True, limit_loading=live.state.running)


def _is_held(view_layer: ViewLayer, obj: Object) -> bool:
    return hiding.is_disabled_by_us(obj) or obj in hiding.hidden_objects(view_layer)


@live.guarded
def _select_originals() -> None:
    for window in {window for window, _ in viewports.areas() if window.scene.session_uid in state.outcomes}:
        view_layer = window.view_layer
        for obj in [obj for obj in view_layer.objects.selected if marks.is_stand_in(obj)]:
            obj.select_set(False, view_layer=view_layer)
        active = view_layer.objects.active
        if active and marks.is_stand_in(active):
            view_layer.objects.active = None
            for listener in click_listeners:
                listener(window)
        elif active and _is_held(view_layer, active):
            select(view_layer, active)
