"""Notice when a script disables an object that we have disabled already. Nothing in the data shows that."""

from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array
from . import hiding, inventory

# Blender walks every subscription at each redraw.
MAX_WATCHED = 20_000

_owner = object()
_watched: Array = np.empty(0, np.int32)


def watch(current: inventory.Inventory) -> None:
    """Blender delivers these messages only where it has a window."""
    global _watched
    rows = np.flatnonzero(current.visibility.disabled)[:MAX_WATCHED]
    if bpy.app.background or np.array_equal(current.survey.uids[rows], _watched):
        return
    stop()
    _watched = current.survey.uids[rows]
    for row, uid in zip(rows.tolist(), _watched.tolist(), strict=True):
        key = current.survey.objects[row].path_resolve("hide_viewport", False)
        bpy.msgbus.subscribe_rna(key=key, owner=_owner, args=(uid,), notify=_written)


def stop() -> None:
    global _watched
    _watched = np.empty(0, np.int32)
    hiding.announced.clear()
    bpy.msgbus.clear_by_owner(_owner)


def _written(uid: int) -> None:
    if uid in hiding.announced:
        hiding.announced.remove(uid)
        return
    obj: Any = next((obj for obj in bpy.data.objects if obj.session_uid == uid), None)
    if obj and obj.hide_viewport:
        hiding.hand_over(obj)
        inventory.resurvey()
        bpy.context.scene.update_tag()
