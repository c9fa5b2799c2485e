"""Which chain each object of an inventory has, if any."""

import numpy as np
from bpy.types import Mesh, Object

from ...core.arrays import Array
from ...levels import chains, eligibility, fingerprint
from ...levels.reasons import Reason
from .object_table import ObjectTable


class ChainIndex:
    catalogue: chains.Catalogue
    rows: Array  # in the catalogue, or -1
    reasons: dict[int, Reason]  # by object row: why it has no chain

    def __init__(self) -> None:
        self._keys: dict[int, str] = {}  # by the session uid of a mesh, or of an object with modifiers

    def reset(self, table: ObjectTable) -> None:
        self.catalogue, self.rows, self.reasons = chains.Catalogue(), np.full(len(table.uids), -1), {}

    def drop(self, table: ObjectTable, row: int) -> None:
        """Forget the chain of an object whose geometry has changed."""
        self._keys.pop(table.uids[row], None)
        self._keys.pop(table.meshes[row], None)
        self.rows[row] = -1

    def forget_fingerprints(self, meshes: Array) -> None:
        for uid in meshes.tolist():
            self._keys.pop(uid, None)

    def find_plain(self, table: ObjectTable, rows: Array) -> None:
        """Look up the chains of objects that draw their mesh as it is."""
        renewed = set(rows.tolist()) if self.reasons else ()
        self.reasons = {row: why for row, why in self.reasons.items() if row not in renewed}
        meshes, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
        found = np.empty(len(meshes), np.int64)
        for index, (uid, row) in enumerate(zip(meshes.tolist(), rows[first].tolist(), strict=True)):
            obj = table.objects[row]
            found[index] = self._find(uid, obj.data) if not obj.data.is_editmode else -1
            if found[index] < 0 and (why := self._reason(obj, obj.data)):
                self.reasons |= dict.fromkeys(rows[inverse == index].tolist(), why)
        self.rows[rows] = found[inverse]

    def find(self, table: ObjectTable, row: int, mesh: Mesh, has_instances: bool) -> None:
        """Look up the chain of any other object, by its evaluated mesh."""
        obj = table.objects[row]
        self.reasons.pop(row, None)
        if obj.type != "MESH" or not self.catalogue.chains:
            return
        usable = not (has_instances or obj.data.is_editmode or eligibility.of_object(obj))
        self.rows[row] = self._find(table.uids[row] if obj.modifiers else table.meshes[row], mesh) if usable else -1
        if self.rows[row] < 0 and (why := self._reason(obj, mesh)):
            self.reasons[row] = why

    def _find(self, uid: int, mesh: Mesh) -> int:
        if not self.catalogue.may_have(mesh):
            return -1
        if uid not in self._keys:
            self._keys[uid] = fingerprint.of(mesh)
        return self.catalogue.row_of(self._keys[uid])

    def _reason(self, obj: Object, mesh: Mesh) -> Reason | None:
        """A reason is only worth giving in a file that uses levels."""
        return eligibility.for_missing_levels(obj, mesh) if self.catalogue.chains else None
