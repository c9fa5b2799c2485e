"""Objects that we hold back can still be selected: by a click on their stand-in, or in the Outliner.

Blender's own click selects the instancer, whatever the keymap. We then trade it for the original.
"""

from typing import Any

import bpy

from . import hiding, inventory, live, updating, viewports
from .standins import layer

_last_active: dict[int, int] = {}  # session uids, by scene


def notice(scene: Any, view_layer: Any) -> None:
    """Call when the selection may have changed."""
    active = view_layer.objects.active
    uid = active.session_uid if active else 0
    is_new = _last_active.setdefault(scene.session_uid, uid) != uid
    _last_active[scene.session_uid] = uid
    wanted = active and (layer.is_ours(active) or (is_new and _is_held(view_layer, active)))
    if (wanted or any(map(layer.is_ours, view_layer.objects.selected))) and not bpy.app.timers.is_registered(_trade):
        bpy.app.timers.register(_trade)


def select(view_layer: Any, obj: Any) -> None:
    current = inventory.of(view_layer.id_data, view_layer, hurry=True)
    # As our own write, it sets off no new survey.
    with current.own_writes(view_layer):
        hiding.set_disabled([], [obj] if hiding.is_disabled_by_us(obj) else [])
        hiding.set_hidden(view_layer, [], [obj] if obj in hiding.hidden_objects(view_layer) else [])
    obj.select_set(True, view_layer=view_layer)
    view_layer.objects.active = obj
    current.changes.visibility = True
    updating.apply(view_layer.id_data, hurry=True, rationed=live.state.running)


def _is_held(view_layer: Any, obj: Any) -> bool:
    return hiding.is_disabled_by_us(obj) or obj in hiding.hidden_objects(view_layer)


@live.guarded
def _trade() -> None:
    for window in {window for window, _ in viewports.areas() if window.scene.session_uid in updating.outcomes}:
        view_layer = window.view_layer
        for obj in [obj for obj in view_layer.objects.selected if layer.is_ours(obj)]:
            obj.select_set(False, view_layer=view_layer)
        active = view_layer.objects.active
        if active and layer.is_ours(active):
            view_layer.objects.active = None
            # Only an operator can learn where the pointer is.
            operators: Any = bpy.ops
            with bpy.context.temp_override(window=window):
                operators.frustum_lod.pick_original("INVOKE_DEFAULT", True)
        elif active and _is_held(view_layer, active):
            select(view_layer, active)
