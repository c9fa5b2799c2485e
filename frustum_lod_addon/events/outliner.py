"""A click in the Outliner makes a hidden object active, but cannot select it. That is made up for afterwards.

A pause would do it too, but would cost every click the whole scene.
"""

from bpy.types import Object, ViewLayer

from ..blender import editors, hiding, viewports
from ..viewport import updates
from ..viewport.inventory.reader import key_of
from ..viewport.inventory.versions import Input
from ..viewport.state import state
from .timers import Timer


def notice_click(view_layer: ViewLayer) -> None:
    """Call just before the Outliner handles a click."""
    active = view_layer.objects.active
    _after_click.start(key_of(view_layer), active.session_uid if active else 0)


def select(view_layer: ViewLayer, obj: Object) -> None:
    """Bring an object back, and make it selected and active."""
    inventory = state.inventory_of(view_layer, defer_measuring=True)
    with inventory.own_writes(view_layer):
        hiding.bring_back(view_layer, [obj])
    obj.select_set(True, view_layer=view_layer)
    view_layer.objects.active = obj
    state.read_again(Input.VISIBILITY)
    updates.apply(viewports.scene_of(view_layer), defer_measuring=True, limit_loading=state.is_live)


def _select_new_active(key: tuple[int, str], before: int) -> None:
    for view_layer in {window.view_layer for window in editors.windows() if key_of(window.view_layer) == key}:
        active = view_layer.objects.active
        if active and active.session_uid != before and not active.select_get(view_layer=view_layer):
            select(view_layer, active)


_after_click = Timer(_select_new_active, waits_for_render=False)
