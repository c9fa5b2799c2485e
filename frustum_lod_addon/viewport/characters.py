"""The level of each character, by the errors in its pose."""

from typing import Any

import numpy as np
from bpy.types import ViewLayer

from ..blender import bulk, subdivisions
from ..blender.measure import TRIANGLES
from ..core import levels
from ..core.arrays import Array
from ..levels.posed_levels import PosedLevels
from .inventory.reader import Inventory


class Characters:
    def __init__(self) -> None:
        self.levels_of: dict[int, PosedLevels] = {}  # by session uid
        self.unread: list[int] = []  # the rows whose cages the last `choose` wanted, but could not read
        self._shared: dict[tuple[Any, ...], PosedLevels] = {}
        self._noted: dict[int, tuple[object, int]] = {}  # by session uid: for what it was last measured, and when
        self._catalogue: object = None

    def choose(
        self, inventory: Inventory, layer: ViewLayer, rows: Array, scales: Array, pixel_error: float, attributes: bool
    ) -> tuple[Array, Array]:
        """The levels and their triangles, for viewports that show `attributes` or do not."""
        chosen, triangles = np.zeros(len(rows), np.int8), inventory.measures.counts[rows, TRIANGLES]
        if self._catalogue is not inventory.finder.catalogue:
            self._catalogue, in_use = inventory.finder.catalogue, set(self.levels_of.values())
            self._shared = {key: each for key, each in self._shared.items() if each in in_use}
            # Versions begin anew with each inventory.
            self._noted = {uid: (key, -1) for uid, (key, _) in self._noted.items()}
        found = [self._in_pose(inventory, layer, row) for row in rows.tolist()]
        for shared in filter(None, set(found)):
            own = np.flatnonzero([each is shared for each in found])
            errors = levels.in_pixels(shared.errors(attributes, pixel_error)[None], scales[own])
            chosen[own] = levels.by_error(errors, pixel_error, inventory.table.tags[rows[own]])
            triangles[own] = np.take(shared.triangles, chosen[own])
            inventory.measures.counts[rows[own], TRIANGLES] = shared.triangles[0]
        return chosen, triangles

    def _in_pose(self, inventory: Inventory, view_layer: ViewLayer, row: int) -> PosedLevels | None:
        table, measures, in_motion = inventory.table, inventory.measures, inventory.versions.in_motion
        obj, uid, character = table.objects[row], int(table.uids[row]), measures.characters[row]
        chain = inventory.finder.catalogue.chains[character.chain] if character.chain >= 0 else None
        key, (noted, version) = (character.key, character.stack, chain), self._noted.get(uid, (None, -1))
        known = self.levels_of.get(uid) if noted == key else None
        if noted == key and version == measures.changed_at[row]:
            return known
        last = subdivisions.last_of(obj)
        if character.stack.subdivisions and not last:
            # Its modifiers have changed, and are read again at the next rest.
            return None
        if character.stack.subdivisions and last.levels:
            # Between the cage and full detail, a new pose is measured at the next rest.
            if noted != key or (subdivisions.is_lowered(obj) and not in_motion):
                self.unread.append(row)
            return known
        evaluated = obj.evaluated_get(view_layer.depsgraph)
        if not len((cage := bulk.mesh_of(evaluated)).polygons):
            return None
        # A modifier such as Build gives another mesh on each frame.
        if key not in self._shared or not (in_motion or self._shared[key].fits(cage)):
            with inventory.own_writes(view_layer):
                self._shared[key] = PosedLevels(character.stack, obj, evaluated, chain)
            cage = bulk.mesh_of(obj.evaluated_get(view_layer.depsgraph))
        self._noted[uid] = key, measures.changed_at[row]
        if (shared := self._shared[key]).fits(cage):
            shared.note_pose(cage)
            self.levels_of[uid] = shared
        else:
            self.levels_of.pop(uid, None)
        return self.levels_of.get(uid)
