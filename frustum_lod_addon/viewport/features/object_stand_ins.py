"""The stand-ins of whole objects."""

from typing import Any, cast

import numpy as np

from ...blender import bulk
from ...core.arrays import Array
from .base import Update
from .instancers import Instancers

_UNKNOWN = -2


class ObjectStandIns:
    """The arrays have a row for each member: an object that may be stood in for."""

    def __init__(self, instancers: Instancers, is_tinted: bool) -> None:
        self._instancers, self._is_tinted = instancers, is_tinted
        self._drawn: Array = np.empty(0, np.int32)
        self._placements = self._appearance = self._chains = cast(Any, None)
        self._uids: Array = np.empty(0, np.int32)
        self._meshes: Array = self._uids
        self._groups: Array = self._uids
        self._colours: Array = self._uids
        self._numbers: Array = np.empty((0, 0), np.int32)  # of each level's prototype
        self._placed_at = self._styled_at = 0

    def withdraw(self, changed: set[int]) -> Array:
        """Stop drawing these objects. Returns the session uids of those that were drawn."""
        gone = np.isin(self._uids, list(changed)) & (self._drawn >= 0)
        if gone.any():
            self._drawn = np.where(gone, -1, self._drawn)
            self._instancers.draw(self._drawn)
        return self._uids[gone]

    def show(self, update: Update) -> None:
        inventory, detail = update.inventory, update.report.detail
        rows, placements = np.flatnonzero(detail.members), inventory.placements
        if self._follow_members(update, rows) or placements is not self._placements:
            self._placements, self._placed_at = placements, -1
        if self._placed_at < placements.clock and (placements.placed_at[rows] > self._placed_at).any():
            self._instancers.place(placements.matrices[rows])
        if self._styled_at != inventory.style_clock:
            self._numbers[inventory.styled_at[rows] > self._styled_at] = _UNKNOWN
        self._placed_at, self._styled_at = placements.clock, inventory.style_clock

        levels = detail.stand_in_levels[rows]
        drawn = np.flatnonzero(levels >= 0)
        new = drawn[self._numbers[drawn, levels[drawn]] == _UNKNOWN]
        self._numbers[new, levels[new]] = self._numbers_of(update, rows[new], levels[new])
        numbers = self._drawn = np.full(len(rows), -1, np.int32)
        numbers[drawn] = self._numbers[drawn, levels[drawn]]
        self._instancers.draw(numbers)

    def _follow_members(self, update: Update, rows: Array) -> bool:
        """Give the instancers a vertex for each member. Returns whether that has changed them."""
        table, looks = update.inventory.table, update.inventory.appearance(update.view_layer)
        uids, catalogue = table.uids[rows], update.inventory.measures.chains.catalogue
        same, meshes = np.array_equal(uids, self._uids), table.meshes[rows]
        if not same or catalogue is not self._chains or not np.array_equal(meshes, self._meshes):
            renumbered = self._instancers.prototypes.keep_only(np.r_[meshes, uids])
            numbers = np.full((len(rows), catalogue.errors.shape[1] + 1), _UNKNOWN, np.int32)
            if catalogue is self._chains and not renumbered:
                _, now, before = np.intersect1d(uids, self._uids, assume_unique=True, return_indices=True)
                numbers[now] = self._numbers[before]
            self._numbers, self._uids, self._meshes, self._chains = numbers, uids, meshes, catalogue
        if same and looks is self._appearance:
            return False
        self._appearance, groups = looks, looks.groups[rows]
        if same and np.array_equal(groups, self._groups) and np.array_equal(looks.colours, self._colours):
            return False
        self._groups, self._colours = groups, looks.colours
        self._instancers.set_members(groups, looks.colours)
        return True

    def _numbers_of(self, update: Update, rows: Array, levels: Array) -> list[int]:
        """The prototype for each of these objects at its level."""
        table, index, depsgraph = update.inventory.table, update.inventory.measures.chains, update.view_layer.depsgraph
        found: dict[tuple[Any, ...], int] = {}
        numbers, prototypes = [], self._instancers.prototypes
        columns = (rows, table.is_bare[rows], table.meshes[rows], index.rows[rows], levels)
        for row, is_bare, mesh, chain, level in zip(*(column.tolist() for column in columns), strict=True):
            obj = table.objects[row]
            if not (level or is_bare):
                numbers.append(prototypes.number_of_link(obj, as_instance=True))
                continue
            materials = bulk.materials_of(obj if is_bare else obj.evaluated_get(depsgraph))
            if (key := (mesh, chain, level, materials)) not in found:
                shown = index.catalogue.chains[chain].meshes[level - 1] if level else bulk.mesh_of(obj)
                look = prototypes.look_of(shown, level, obj, materials, self._is_tinted)
                found[key] = prototypes.number_of(shown, look, mesh)
            numbers.append(found[key])
        return numbers
