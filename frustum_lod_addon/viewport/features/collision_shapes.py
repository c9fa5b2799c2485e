"""Blender outlines the collision shape of a rigid body, but not of an instance. So empties do that for stand-ins."""

import numpy as np
from bpy.types import Scene

from ...core.arrays import Array
from ..detail import Detail
from ..inventory.appearance import AS_EMPTIES
from ..situation import Situation
from .instancers import Instancers
from .prototypes import Prototypes


class CollisionShapes:
    def __init__(self, scene: Scene, prototypes: Prototypes) -> None:
        self.instancers, self._prototypes = Instancers(scene, prototypes.collection), prototypes
        self._table: object = None
        self._placed: Array = np.empty(0)
        self._version = 0

    def show(self, now: Situation, detail: Detail) -> None:
        inventory, looks = now.inventory, now.inventory.appearance(now.view_layer)
        if not (looks.outlines.any() or self._table):
            return
        objects, has_one = np.arange(len(looks.outlines)), (looks.outlines > 0) & (looks.outlines <= len(AS_EMPTIES))
        self.instancers.set_members(
            np.where(has_one, 0, -1), objects, looks.colours, inventory.table is not self._table
        )
        # A selected one is displayed as its bounds, and so has its own.
        rows = np.flatnonzero(has_one & detail.is_stood_in_for & ~inventory.visibility.selected)
        halves = np.nan_to_num(np.ptp(inventory.placements.bounds, axis=1) / 2)
        is_sphere = looks.outlines == AS_EMPTIES.index("SPHERE") + 1
        halves[is_sphere] = halves[is_sphere].max(axis=1, keepdims=True)
        matrices = inventory.placements.matrices * np.c_[halves, np.ones(len(halves))][:, None]
        self._version += not np.array_equal(matrices[has_one], self._placed)
        self._table, self._placed = inventory.table, matrices[has_one]
        self.instancers.place(matrices, rows, np.full(len(rows), self._version), self._version)
        numbers = np.full(len(objects), -1, np.int32)
        numbers[rows] = [self._prototypes.of_empty(AS_EMPTIES[kind - 1], 1) for kind in looks.outlines[rows].tolist()]
        self.instancers.draw(numbers)
