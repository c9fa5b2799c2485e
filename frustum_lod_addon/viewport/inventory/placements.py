"""Where each object is, and how large.

Blender does not evaluate a disabled object, so its `matrix_world` and `bound_box` go stale. For those *dormant* rows
both are worked out from the stored values.
"""

import numpy as np
from bpy.types import ViewLayer

from ...blender import bulk, measure
from ...core.arrays import Array, extent
from .object_table import Columns, ObjectTable
from .versions import Input

# Past this share of the objects, reading them all in one call is faster than reading each.
_BULK_SHARE = 0.02


class Placements(Columns):
    def __init__(self, count: int) -> None:
        self.matrices: Array = np.full((count, 4, 4), np.nan)
        self.bounds: Array = np.full((count, 2, 3), np.nan)  # in each object's own space
        self.changed_at: Array = np.zeros(count, np.int64)  # a version of PLACES
        # As Blender stores them, columns first.
        self._bases: Array = np.full((count, 4, 4), np.nan, np.float32)
        self._parent_inverses: Array = self._bases.copy()

    def note_moved(self, table: ObjectTable, rows: Array) -> None:
        if rows.any():
            self.changed_at[rows] = table.versions.touch(Input.PLACES)

    def read(self, view_layer: ViewLayer, table: ObjectTable, rows: Array) -> None:
        """Take what Blender has evaluated. A scatter keeps its bounds, which hold its instances too."""
        if len(rows) > _BULK_SHARE * len(table.uids):
            matrices, bounds = (values[rows] for values in _read_all(view_layer, table))
        else:
            matrices = np.array([table.objects[row].matrix_world for row in rows]).reshape(-1, 4, 4)
            bounds = np.array([measure.own_bounds(table.objects[row]) for row in rows]).reshape(-1, 2, 3)
        self.matrices[rows] = matrices
        self.bounds[rows] = np.where(table.scatters[rows, None, None], self.bounds[rows], bounds)

    def differences(self, view_layer: ViewLayer, table: ObjectTable, among: Array) -> tuple[Array, Array]:
        """Which of these evaluated objects have another matrix than we hold, and which other bounds."""
        matrices, bounds = _read_all(view_layer, table)
        moved = bulk.differing_rows(matrices, self.matrices) & among
        return moved, bulk.differing_rows(bounds, self.bounds) & among & ~table.scatters

    def stale(self, view_layer: ViewLayer, table: ObjectTable, among: Array) -> Array:
        """Which of these disabled objects have another matrix or other bounds in Blender than we have worked out."""
        if not among.any():
            return among
        rows, stale = np.flatnonzero(among), np.zeros(len(among), bool)
        matrices, bounds = _read_all(view_layer, table)
        # The bounds of a collection instance are not Blender's.
        bounds[table.scatters] = self.bounds[table.scatters]
        for ours, blenders in ((self.matrices, matrices), (self.bounds, bounds)):
            is_same = np.isclose(ours[rows], blenders[rows], rtol=1e-5, atol=1e-5, equal_nan=True)
            stale[rows] |= ~is_same.all(axis=(1, 2))
        return stale

    def follow_stored_transforms(self, view_layer: ViewLayer, table: ObjectTable, dormant: Array) -> Array:
        """Work out the matrices of the dormant rows that have moved, or whose ancestors have. Returns those rows."""
        bases = table.read(view_layer, "matrix_basis", np.float32, 4, 4)
        moved = bulk.differing_rows(bases, self._bases)
        self._bases = bases
        if table.depths.any():
            inverses = table.read(view_layer, "matrix_parent_inverse", np.float32, 4, 4)
            moved = table.with_descendants(moved | bulk.differing_rows(inverses, self._parent_inverses))
            self._parent_inverses = inverses
        # The ancestors are worked out too, since they may be read only later.
        for depth in range(table.depths.max(initial=0) + 1):
            rows = np.flatnonzero(moved & table.has_stored_transform & (table.depths == depth))
            own = bases[rows].transpose(0, 2, 1)
            if depth:
                own = self.matrices[table.parents[rows]] @ self._parent_inverses[rows].transpose(0, 2, 1) @ own
            self.matrices[rows] = own
        return moved & dormant

    def follow_meshes(self, table: ObjectTable, among: Array) -> Array:
        """Take the bounds of these still rows from their meshes. Returns the rows whose bounds have changed."""
        rows, changed = np.flatnonzero(among), np.zeros(len(among), bool)
        _, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
        bounds = np.array([extent(bulk.positions(table.objects[row].data)) for row in rows[first].tolist()])
        bounds = bounds.reshape(-1, 2, 3)[inverse]
        changed[rows] = bulk.differing_rows(bounds, self.bounds[rows])
        self.bounds[rows] = bounds
        return changed


def _read_all(view_layer: ViewLayer, table: ObjectTable) -> tuple[Array, Array]:
    matrices = table.read(view_layer, "matrix_world", np.float32, 4, 4).transpose(0, 2, 1).astype(np.float64, order="C")
    return matrices, measure.bounds_from_corners(table.read(view_layer, "bound_box", np.float32, 8, 3))
