"""What is slow to find out about each object's geometry: its weight, its instances and its chain of levels."""

from functools import cache

import bpy
import numpy as np
from bpy.types import Depsgraph, ViewLayer

from ...blender import bulk, measure, render_only
from ...core.arrays import Array
from ...levels import eligibility
from ...scatters import counter
from .chain_finder import ChainFinder
from .contents import Contents
from .object_table import Columns, ObjectTable
from .visibility import Visibility


class Measures(Columns):
    def __init__(self, count: int) -> None:
        self.is_due: Array = np.ones(count, bool)
        self.changed_at: Array = np.zeros(count, np.int64)  # a version of GEOMETRY
        self.counts: Array = np.zeros((count, 2), np.int64)
        self.render_only: Array = np.zeros(count, bool)  # a render may show more of it than the viewport does
        self.chains: Array = np.full(count, -1)  # rows of the catalogue
        self.reasons: Array = np.full(count, None)  # why it has no chain
        self.is_known: Array = np.zeros(count, bool)  # it has been measured once, so it may be held back
        self.is_settled: Array = np.zeros(count, bool)  # it has not changed since the last rest, so it may be disabled

    def take(
        self,
        due: Array,
        view_layer: ViewLayer,
        table: ObjectTable,
        visibility: Visibility,
        contents: Contents,
        finder: ChainFinder,
        bounds: Array,
    ) -> None:
        """Measure the objects in this mask. The scatters among them get their `bounds`."""
        self.counts, self.reasons = self.counts.copy(), self.reasons.copy()  # reports share the old ones
        self._take_still_meshes(np.flatnonzero(due & table.is_still_mesh), table, finder)
        rows = np.flatnonzero(due & ~table.is_still_mesh & visibility.enabled)
        # The modifier has counted these, and there may be millions of instances.
        counted = [row for row in rows[table.culls_itself[rows]].tolist() if counter.read(table.objects[row])]
        scatters = np.setdiff1d(rows[table.scatters[rows] & visibility.shown[rows]], counted).astype(np.int64)
        contents.read(view_layer, table, visibility, scatters)
        found, placing = contents.measures, rows[table.collections[rows] != 0]
        keys, inverse = np.unique(table.contents[placing], return_inverse=True)
        shared = [found.get(key) or measure.Measure(measure.UNKNOWN, np.zeros(2)) for key in keys.tolist()]
        bounds[placing] = np.array([each.bounds for each in shared]).reshape(-1, 2, 3)[inverse]
        self.counts[placing] = np.array([each.counts for each in shared]).reshape(-1, 2)[inverse]
        for row in rows[table.collections[rows] == 0].tolist():
            obj, known = table.objects[row], found.get(table.uids[row])
            data = obj.evaluated_get(view_layer.depsgraph).data
            if not table.scatters[row] or row in counted:
                self.counts[row] = measure.counts_of(data)
            elif known:
                bounds[row], self.counts[row] = known.bounds, known.counts
            else:
                bounds[row] = np.nan
            if obj.type == "MESH" and finder.catalogue.chains:
                has_instances = table.scatters[row] and (not known or known.has_instances)
                self.chains[row], self.reasons[row] = finder.find(
                    obj, data, has_instances or eligibility.of_object(obj)
                )
        self.check_renders(np.flatnonzero(due), table, contents)
        self._check_materials(np.flatnonzero(due & (self.chains >= 0)), table, finder, view_layer.depsgraph)

    def _take_still_meshes(self, rows: Array, table: ObjectTable, finder: ChainFinder) -> None:
        """One object stands for all that share its mesh."""
        _, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
        objects = [table.objects[row] for row in rows[first].tolist()]
        self.counts[rows] = np.array([measure.counts_of(obj.data) for obj in objects]).reshape(-1, 2)[inverse]
        if objects and finder.catalogue.chains:
            found = np.array([finder.find(obj, bulk.mesh_of(obj)) for obj in objects], object)
            self.chains[rows], self.reasons[rows] = found[inverse].T

    def _check_materials(self, rows: Array, table: ObjectTable, finder: ChainFinder, depsgraph: Depsgraph) -> None:
        """Set aside the chains that do not hold for what the materials read."""
        verdict, has_materials = cache(finder.for_materials), bool(bpy.data.materials)
        for row, number in zip(rows.tolist(), self.chains[rows].tolist(), strict=True):
            obj = table.objects[row] if table.is_still[row] else table.objects[row].evaluated_get(depsgraph)
            if why := verdict(number, obj.data, bulk.materials_of(obj) if has_materials else ())[1]:
                self.chains[row], self.reasons[row] = -1, why

    def check_renders(self, rows: Array, table: ObjectTable, contents: Contents) -> None:
        rows = rows[(table.collections[rows] == 0) & (bool(contents.displacing) | ~table.is_still[rows])]
        self.render_only[rows] = [render_only.has_more(table.objects[n], contents.displacing) for n in rows.tolist()]
