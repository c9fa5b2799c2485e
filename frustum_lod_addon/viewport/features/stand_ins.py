"""Stand-ins: static objects drawn as instances, so that a change of view costs one array write."""

from collections.abc import Callable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene, ViewLayer

from ...blender.settings import settings_of
from ...core.arrays import Array
from ...levels import chains
from ..inventory.reader import Inventory
from . import instancers
from .base import Feature, Update
from .instancers import Instancers, Materials, Members, Prototype


class StandIns(Feature):
    def __init__(self) -> None:
        self.by_scene: dict[int, Instancers] = {}  # by session uid

    def present(self, update: Update) -> None:
        scene, inventory, detail = update.scene, update.inventory, update.report.detail
        uid, rows, tinted = scene.session_uid, np.flatnonzero(detail.members), settings_of(scene).tint_levels
        current = self.by_scene.setdefault(uid, Instancers(scene))
        made_for = (inventory.revision, detail.many, tinted)
        if current.made_for != made_for or not np.array_equal(rows, current.members.rows):
            if not current.is_intact():
                current = self.by_scene[uid] = Instancers(scene)
            current.set_members(_members(update.view_layer, inventory, rows, detail.many, tinted))
            current.made_for = made_for
        elif inventory.moved_since(current.placed_at, rows):
            current.place(inventory.matrices[rows])
        current.placed_at = inventory.move_count
        current.draw(detail.stand_in_levels[rows])

    def restore(self, scenes: Sequence[Scene]) -> None:
        instancers.remove(scenes)
        for scene in scenes:
            self.by_scene.pop(scene.session_uid, None)

    def suspend(self, blend: str) -> Callable[[], None]:
        instancers.remove(list(bpy.data.scenes))
        return self._rebuild

    def forget(self) -> None:
        self.by_scene.clear()

    def _rebuild(self) -> None:
        for each in self.by_scene.values():
            each.rebuild()


def _members(view_layer: ViewLayer, inventory: Inventory, rows: Array, many: bool, tinted: bool) -> Members:
    table, index = inventory.table, inventory.chains
    if not len(rows):
        return Members(rows, rows, np.empty((0, 4, 4)), rows, np.empty((0, 4)), rows, [])
    variants: dict[tuple[int, int, Materials], int] = {}
    numbers: list[int] = []
    prototypes: list[list[Prototype | None]] = []
    full_meshes = np.where(table.plain[rows] & many, table.meshes[rows], 0)
    columns = (rows.tolist(), full_meshes.tolist(), index.rows[rows].tolist(), inventory.materials_of(rows, view_layer))
    for row, mesh, chain, materials in zip(*columns, strict=True):
        key = (mesh, chain, materials)
        if key not in variants:
            variants[key] = len(prototypes)
            coarser = index.catalogue.chains[chain].meshes if chain >= 0 else []
            prototypes.append(_prototypes(table.objects[row], bool(mesh), coarser, materials, tinted))
        numbers.append(variants[key])
    looks = inventory.appearance(view_layer)
    return Members(
        rows=rows,
        uids=table.uids[rows],
        matrices=inventory.matrices[rows],
        groups=looks.groups[rows],
        colours=looks.colours,
        variants=np.array(numbers),
        prototypes=prototypes,
    )


def _prototypes(
    obj: Object, with_full: bool, coarser: list[Any], materials: Materials, tinted: bool
) -> list[Prototype | None]:
    found: list[Prototype | None] = [(obj.data, materials) if with_full else None]
    for level, mesh in enumerate(coarser, 1):
        found.append((mesh, level if tinted else chains.materials_for(mesh, obj, materials)))
    return found
