"""Which chain each object of an inventory has, if any."""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ...blender import bulk, shading
from ...blender.shading import Needs, Shading
from ...core.arrays import Array
from ...levels import chains, eligibility, fingerprint
from ...levels.reasons import Reason
from .object_table import ObjectTable, carried


class ChainIndex:
    catalogue: chains.Catalogue
    rows: Array  # in the catalogue, or -1 if there is none or it is set aside
    reasons: dict[int, Reason]  # by object row: why it has no chain

    def __init__(self) -> None:
        self._keys: dict[int, str] = {}  # by the session uid of a mesh, or of an object with modifiers

    def reset(self, table: ObjectTable) -> None:
        self.catalogue, self.rows, self.reasons = chains.Catalogue(), np.full(len(table.uids), -1), {}
        self._meshes = bulk.uids(bpy.data.meshes)
        self._found: Array = self.rows.copy()  # whatever the materials
        self._needs: dict[int, Needs] = {}  # by the session uid of a material, or 0 for what is asked of every mesh

    def is_current(self) -> bool:
        """Whether the catalogue still holds: no level was deleted, and no mesh has brought a chain along."""
        meshes = bulk.uids(bpy.data.meshes)
        if np.array_equal(meshes, self._meshes):
            return True
        new = np.flatnonzero(~np.isin(meshes, self._meshes)).tolist()
        present: list[Any] = bpy.data.meshes.values()
        self._meshes = meshes
        brought = (key for index in new for key in chains.keys_on(present[index]))
        return all(map(self.catalogue.get, brought)) and bool(np.isin(self.catalogue.level_uids, meshes).all())

    def carry(self, stay: Array, added: int) -> None:
        """Follow the table, as it loses and gains rows."""
        self.rows, self._found = (carried(each, stay, added, -1) for each in (self.rows, self._found))
        if self.reasons and not stay.all():
            new_rows = (np.cumsum(stay) - 1).tolist()
            self.reasons = {new_rows[row]: why for row, why in self.reasons.items() if stay[row]}

    def drop(self, table: ObjectTable, row: int) -> None:
        """Forget the chain of an object whose geometry has changed."""
        self._keys.pop(table.uids[row], None)
        self._keys.pop(table.meshes[row], None)
        self.rows[row] = self._found[row] = -1

    def forget_fingerprints(self, uids: Iterable[int]) -> None:
        for uid in uids:
            self._keys.pop(uid, None)

    def find_plain(self, table: ObjectTable, rows: Array) -> None:
        """Look up the chains of objects that draw their mesh as it is."""
        if not self.catalogue.chains:
            return
        meshes, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
        found, reasons = np.empty(len(meshes), np.int64), []
        for index, (uid, row) in enumerate(zip(meshes.tolist(), rows[first].tolist(), strict=True)):
            mesh = bulk.mesh_of(table.objects[row])
            found[index] = -1 if mesh.is_editmode else self._find(uid, mesh)
            reasons.append(eligibility.for_missing_levels(table.objects[row], mesh) if found[index] < 0 else None)
        self.rows[rows] = self._found[rows] = found[inverse]
        renewed = self.reasons | dict(zip(rows.tolist(), (reasons[index] for index in inverse.tolist()), strict=True))
        self.reasons = {row: why for row, why in renewed.items() if why}

    def find(self, table: ObjectTable, row: int, mesh: Mesh, has_instances: bool) -> None:
        """Look up the chain of any other object, by its evaluated mesh."""
        obj = table.objects[row]
        self.reasons.pop(row, None)
        if obj.type != "MESH" or not self.catalogue.chains:
            return
        usable = not (has_instances or obj.data.is_editmode or eligibility.of_object(obj))
        self.rows[row] = (
            self._find(table.uids[row] if bulk.is_reshaped(obj) else table.meshes[row], mesh) if usable else -1
        )
        self._found[row] = self.rows[row]
        if self.rows[row] < 0 and (why := eligibility.for_missing_levels(obj, mesh)):
            self.reasons[row] = why

    def look_up(
        self, obj: Object, mesh: Mesh, materials: tuple[Any, ...], depsgraph: Depsgraph
    ) -> tuple[int, Reason | None]:
        """The chain of a mesh that is drawn as a part, or -1 and why it has none."""
        usable = not (bulk.mesh_of(obj).is_editmode or eligibility.of_surface(obj))
        number = self._find((obj if bulk.is_reshaped(obj) else obj.data).session_uid, mesh) if usable else -1
        if number < 0:
            return -1, eligibility.for_missing_levels(obj, mesh) or Reason.NO_LEVELS
        needs = Shading(shading.overrides_in(depsgraph.scene.original)).needs(materials)
        why = eligibility.for_chain(self.catalogue.chains[number], mesh, needs)
        return -1 if why else number, why

    def check_materials(
        self, table: ObjectTable, rows: Array, depsgraph: Depsgraph, *, edited: bool, reassigned: bool
    ) -> None:
        """Set aside the chains that do not hold for what the materials read, and take up those that do again.

        It looks beyond these rows if materials were `reassigned`, or `edited` so that they read something else.
        """
        if not self.catalogue.chains:
            return
        materials = Shading(shading.overrides_in(depsgraph.scene.original))
        if edited or reassigned or not self._needs:
            before = self._needs
            self._needs = {0: materials.needs(())} | {m.session_uid: materials.needs([m]) for m in bpy.data.materials}
            if reassigned or before != self._needs:
                rows = np.arange(len(self.rows))
        rows = rows[self._found[rows] >= 0]
        self.rows[rows], verdicts = self._found[rows], {}
        has_materials = len(bpy.data.materials) > 0
        for row, number in zip(rows.tolist(), self._found[rows].tolist(), strict=True):
            obj = table.objects[row]
            if not table.plain[row]:
                obj = obj.evaluated_get(depsgraph)
            key = number, bulk.materials_of(obj) if has_materials else (), table.meshes[row]
            if key not in verdicts:
                verdicts[key] = eligibility.for_chain(self.catalogue.chains[number], obj.data, materials.needs(key[1]))
            if why := verdicts[key]:
                self.rows[row], self.reasons[row] = -1, why
            else:
                self.reasons.pop(row, None)

    def _find(self, uid: int, mesh: Mesh) -> int:
        if not self.catalogue.may_have(mesh):
            return -1
        if uid not in self._keys:
            self._keys[uid] = fingerprint.of(mesh)
        return self.catalogue.row_of(self._keys[uid])
