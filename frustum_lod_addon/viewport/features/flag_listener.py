"""Notice when a script disables an object that we have disabled already. Nothing in the data shows that."""

from typing import Any

import bpy
import numpy as np

from ...blender import hiding
from ...core.arrays import Array
from ..inventory.reader import Inventory
from ..inventory.versions import Input

# Blender walks every subscription at each redraw.
MOST_SUBSCRIPTIONS = 20_000


class FlagListener:
    def __init__(self) -> None:
        self._uids: Array = np.empty(0, np.int32)
        self._inventory: Inventory | None = None

    def listen(self, inventory: Inventory) -> None:
        """Subscribe to the flags of the disabled objects. Blender delivers messages only where it has a window."""
        self._inventory = inventory
        rows = np.flatnonzero(inventory.visibility.disabled)[:MOST_SUBSCRIPTIONS]
        if bpy.app.background or np.array_equal(inventory.table.uids[rows], self._uids):
            return
        bpy.msgbus.clear_by_owner(self)
        self._uids = inventory.table.uids[rows]
        for row, uid in zip(rows.tolist(), self._uids.tolist(), strict=True):
            key = inventory.table.objects[row].path_resolve("hide_viewport", False)
            bpy.msgbus.subscribe_rna(key=key, owner=self, args=(uid,), notify=lambda uid: self._written(uid))

    def stop(self) -> None:
        self._uids, self._inventory = np.empty(0, np.int32), None
        bpy.msgbus.clear_by_owner(self)

    def _written(self, uid: int) -> None:
        obj: Any = next((obj for obj in bpy.data.objects if obj.session_uid == uid), None)
        if obj and obj.hide_viewport:
            hiding.hand_over(obj)
            self._inventory.versions.touch(Input.EVERYTHING)
            bpy.context.scene.update_tag()
