"""The level of each character, by the errors in its present pose."""

from typing import Any

import numpy as np

from ..blender import bulk, marks
from ..blender.measure import TRIANGLES
from ..blender.viewports import Modes
from ..core import levels
from ..core.arrays import Array
from ..levels.posed_levels import PosedLevels
from .inventory.reader import Inventory


class Characters:
    def __init__(self) -> None:
        # By session uid. A subdivided one has a copy without that modifier, which is made with the stand-ins.
        self.cages: dict[int, tuple[object, Any]] = {}  # each with the stack that it was copied from
        self.levels_of: dict[int, PosedLevels] = {}
        self.lacking_cages: list[int] = []  # rows that the last `choose` had to leave at full detail
        self._shared: dict[tuple[Any, ...], PosedLevels] = {}
        self._noted: dict[int, tuple[PosedLevels, int]] = {}  # with the version of the last pose that was measured
        self._catalogue: object = None

    def choose(self, inventory: Inventory, rows: Array, limits: Array, modes: Modes) -> tuple[Array, Array]:
        """The levels and their triangles. `limits` has the error that each may have, in its own units."""
        chosen, triangles = np.zeros(len(rows), np.int8), inventory.measures.counts[rows, TRIANGLES]
        if self._catalogue is not inventory.finder.catalogue:
            self._catalogue, self._noted = inventory.finder.catalogue, {}
            in_use = set(self.levels_of.values())
            self._shared = {key: each for key, each in self._shared.items() if each in in_use}
        self.lacking_cages.clear()
        found = [self._in_pose(inventory, row) for row in rows.tolist()]
        for shared in set(found) - {None}:
            own = np.flatnonzero([each is shared for each in found])
            errors = shared.errors(modes.attributes) / limits[own, None]
            chosen[own] = levels.by_error(errors, 1, inventory.table.tags[rows[own]])
            triangles[own] = np.take(shared.triangles, chosen[own])
            inventory.measures.counts[rows[own], TRIANGLES] = shared.triangles[0]
        return chosen, triangles

    def cage_of(self, inventory: Inventory, row: int) -> Any:
        """The object that has it, if there is one yet."""
        obj, stack = inventory.table.objects[row], inventory.measures.characters[row].stack
        if not stack.subdivisions:
            return obj
        copied, copy = self.cages.get(obj.session_uid, (None, None))
        return copy if copied == stack and marks.exists(copy) else None

    def _in_pose(self, inventory: Inventory, row: int) -> PosedLevels | None:
        uid, character = int(inventory.table.uids[row]), inventory.measures.characters[row]
        if not (holder := self.cage_of(inventory, row)):
            self.lacking_cages.append(row)
            return None
        shared, version = self._noted.get(uid, (None, -1))
        if version == inventory.measures.changed_at[row]:
            return shared
        if not (holder := holder.evaluated_get(inventory.depsgraph)).is_evaluated or holder.data.is_editmode:
            return None
        chain = inventory.finder.catalogue.chains[character.chain] if character.chain >= 0 else None
        cage, key = holder.data, (character.key, character.stack.kind, chain)
        if key not in self._shared:
            self._shared[key] = PosedLevels(character.stack, bulk.mesh_of(inventory.table.objects[row]), cage, chain)
        # A modifier such as Build gives another mesh on each frame.
        if not (shared := self._shared[key]).fits(cage):
            return None
        shared.note_pose(cage)
        self.levels_of[uid], self._noted[uid] = shared, (shared, inventory.measures.changed_at[row])
        return shared
