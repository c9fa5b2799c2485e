"""Which chain each object of an inventory has, if any."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from .. import bulk
from ..survey import Survey
from . import chains, fingerprint, simplifying, suitability


class Tracker:
    catalogue: chains.Catalogue
    rows: Array  # in the catalogue, or -1
    objections: dict[int, str]  # by object row

    def __init__(self) -> None:
        self._keys: dict[int, str] = {}  # by the session uid of a mesh, or of an object with modifiers

    def reset(self, found: Survey) -> None:
        self.catalogue, self.rows, self.objections = chains.Catalogue(), np.full(len(found.uids), -1), {}

    def drop(self, found: Survey, row: int) -> None:
        """The object's geometry has changed."""
        self._keys.pop(found.uids[row], None)
        self._keys.pop(found.meshes[row], None)
        self.rows[row] = -1

    def doubt(self, meshes: Array) -> None:
        for uid in meshes.tolist():
            self._keys.pop(uid, None)

    def find_plain(self, found: Survey, rows: Array) -> None:
        """For objects that draw their mesh as it is."""
        renewed = set(rows.tolist()) if self.objections else ()
        self.objections = {row: why for row, why in self.objections.items() if row not in renewed}
        meshes, first, inverse = np.unique(found.meshes[rows], return_index=True, return_inverse=True)
        for index, (uid, row) in enumerate(zip(meshes.tolist(), rows[first].tolist(), strict=True)):
            obj = found.objects[row]
            first[index] = self._find(uid, obj.data) if not obj.data.is_editmode else -1
            if first[index] < 0 and (why := self._objection(obj, obj.data)):
                self.objections |= dict.fromkeys(rows[inverse == index].tolist(), why)
        self.rows[rows] = first[inverse]

    def find(self, found: Survey, row: int, mesh: Any, has_instances: bool) -> None:
        """For any other object, from its evaluated mesh."""
        obj = found.objects[row]
        self.objections.pop(row, None)
        if obj.type != "MESH" or not self.catalogue.chains:
            return
        usable = not (has_instances or obj.data.is_editmode or suitability.objection(obj))
        self.rows[row] = self._find(found.uids[row] if obj.modifiers else found.meshes[row], mesh) if usable else -1
        if self.rows[row] < 0 and (why := self._objection(obj, mesh)):
            self.objections[row] = why

    def _find(self, uid: int, mesh: Any) -> int:
        if not self.catalogue.may_have(mesh):
            return -1
        if uid not in self._keys:
            self._keys[uid] = fingerprint.of(mesh)
        return self.catalogue.row_of(self._keys[uid])

    def _objection(self, obj: Any, mesh: Any) -> str:
        """Only worth saying in a file that uses levels, and of a mesh that would gain by them."""
        if (
            not self.catalogue.chains
            or obj.data.is_editmode
            or bulk.triangle_count(mesh) <= simplifying.FEWEST_TRIANGLES
        ):
            return ""
        was_edited = "it has changed since its levels were made" if chains.keys_on(obj.data) else ""
        return suitability.objection(obj) or was_edited
