"""What is slow to find out about each object's geometry: its weight, its instances and its chain of levels."""

import numpy as np
from bpy.types import Material, ViewLayer

from ...blender import measure, render_only
from ...core.arrays import Array
from ...scatters import counter
from . import parts
from .chain_index import ChainIndex
from .changes import Changes
from .contents import Contents
from .object_table import ObjectTable, carried
from .occluders import NONE, Occluders
from .parts import Parts
from .placements import Placements
from .visibility import Visibility


class Measures:
    def __init__(self) -> None:
        self.chains, self._contents = ChainIndex(), Contents()
        self._displacing: set[Material] = set()
        self._materials_edited = self._materials_reassigned = self._parts_due = False
        self._occluders: Occluders | None = None

    @property
    def pending(self) -> bool:
        uses_materials = bool(self.chains.catalogue.chains or self.parts.shapes)
        restyled = self._materials_edited or self._materials_reassigned
        return bool(self.due.any()) or self._parts_due or (uses_materials and restyled)

    def occluders(self, table: ObjectTable) -> Occluders:
        self._occluders = self._occluders or Occluders(table, self.parts, self.chains.catalogue)
        return self._occluders

    def reset(self, table: ObjectTable) -> None:
        count = len(table.uids)
        self.counts: Array = np.zeros((count, 2), np.int64)
        self.due: Array = table.has_geometry & ~table.is_line  # the rows to measure
        self.render_only: Array = np.zeros(count, bool)  # a render may show more of it than the viewport does
        self.parts, self._occluders = Parts(count, [], [], {}), None
        self._contents.drop(self._contents.measures.keys() - table.contents.tolist())
        self.chains.reset(table)

    def carry(self, table: ObjectTable, stay: Array, added: int, reread: Array | None) -> None:
        """Follow the table, as it loses and gains rows. Unless `reread` is None, any materials may have changed."""
        self.counts, self.render_only = (
            carried(self.counts, stay, added, 0),
            carried(self.render_only, stay, added, False),
        )
        self.due, self._occluders = carried(self.due, stay, added, True), None
        if reread is not None:
            self.due |= reread | bool(self._displacing)
            self._materials_reassigned = True
        self.due &= table.has_geometry & ~table.is_line
        self.chains.carry(stay, added)
        self.parts.carry(stay, added)

    def follow_materials(self) -> bool:
        """Look for materials that displace. Returns whether they are others than before."""
        self._materials_edited, self._occluders = True, None
        before, self._displacing = self._displacing, render_only.displacing_materials()
        if before != self._displacing:
            self._drop_contents(list(self._contents.measures))
        return before != self._displacing

    def follow_sources(self, view_layer: ViewLayer, table: ObjectTable, changes: Changes, doubt_all: bool) -> Array:
        """Forget the assemblies whose sources have changed. Returns the rows that have them."""
        if self._contents.watches(changes.touched | changes.moved):
            self._parts_due, self._occluders = True, None
        keys = self._contents.outdated(view_layer, table, changes, doubt_all)
        self._drop_contents(keys)
        return np.flatnonzero(np.isin(table.contents, keys)) if keys else np.empty(0, np.int64)

    def follow_modifiers(self, table: ObjectTable, rows: Array) -> None:
        """Switching a modifier on for renders alone has nothing evaluated again."""
        for row in np.flatnonzero(rows & ~table.plain).tolist():
            self.render_only[row] = render_only.has_more(table.objects[row], self._displacing)

    def forget(self, table: ObjectTable, reshaped: Array) -> None:
        self.due |= reshaped
        self.parts.ready[reshaped] = False
        if self._occluders and (self._occluders.of_rows[reshaped] > NONE).any():
            self._occluders = None
        rows = np.flatnonzero(reshaped & (table.collections == 0))
        self._drop_contents(table.uids[rows].tolist())
        for row in rows.tolist():
            self.chains.drop(table, row)

    def doubt_meshes(self, table: ObjectTable, dormant: Array) -> None:
        """Some mesh has changed, and the depsgraph has not said which."""
        self.chains.forget_fingerprints(np.unique(table.meshes).tolist())
        self.due |= dormant & table.plain
        if dormant.any():
            self._occluders = None

    def take(self, view_layer: ViewLayer, table: ObjectTable, visibility: Visibility, placements: Placements) -> None:
        """Measure the rows that are due, and give the scatters among them their bounds."""
        due = np.flatnonzero(self.due)
        self.due[:] = False
        self.counts = self.counts.copy()  # reports share the old counts
        plain = due[table.plain[due]]
        _, first, inverse = np.unique(table.meshes[plain], return_index=True, return_inverse=True)
        counts = [measure.counts_of(table.objects[row].data) for row in plain[first].tolist()]
        self.counts[plain] = np.array(counts).reshape(-1, 2)[inverse]
        self.chains.find_plain(table, plain)
        for row in due[(table.collections[due] == 0) & (bool(self._displacing) | ~table.plain[due])].tolist():
            self.render_only[row] = render_only.has_more(table.objects[row], self._displacing)
        self._take_others(view_layer, table, visibility, placements, due[~table.plain[due] & visibility.enabled[due]])

        edited, reassigned = self._materials_edited, self._materials_reassigned
        self._materials_edited = self._materials_reassigned = False
        depsgraph, catalogue = view_layer.depsgraph, self.chains.catalogue
        self.chains.check_materials(table, due, depsgraph, edited=edited, reassigned=reassigned)
        has_tiles = any(catalogue.chains[n].tiles for n in np.unique(self.chains.rows[due]).tolist() if n >= 0)
        has_parts = has_tiles or (table.collections[due].any() or table.emits[due].any())
        if has_parts or self._parts_due or (self.parts.shapes and (edited or reassigned)):
            self.parts = parts.read(table, self._contents, self.chains, depsgraph, self._displacing)
            self._parts_due, self._occluders = False, None

    def _take_others(
        self, view_layer: ViewLayer, table: ObjectTable, visibility: Visibility, placements: Placements, rows: Array
    ) -> None:
        # The modifier has counted these, and there may be millions of instances.
        counted = [row for row in rows[table.culls_itself[rows]].tolist() if counter.read(table.objects[row])]
        scatters = np.setdiff1d(rows[table.scatters[rows] & visibility.shown[rows]], counted).astype(np.int64)
        self._contents.read(view_layer, table, visibility, scatters, self._displacing)
        found, placing = self._contents.measures, rows[table.collections[rows] != 0]
        keys, inverse = np.unique(table.contents[placing], return_inverse=True)
        shared = [found.get(key) or measure.Measure(measure.UNKNOWN, np.zeros(2)) for key in keys.tolist()]
        placements.bounds[placing] = np.array([each.bounds for each in shared]).reshape(-1, 2, 3)[inverse]
        self.counts[placing] = np.array([each.counts for each in shared]).reshape(-1, 2)[inverse]
        for row in rows[table.collections[rows] == 0].tolist():
            data, known = table.objects[row].evaluated_get(view_layer.depsgraph).data, found.get(table.uids[row])
            if not table.scatters[row] or row in counted:
                self.counts[row] = measure.counts_of(data)
            elif known:
                placements.bounds[row], self.counts[row] = known.bounds, known.counts
            else:
                placements.bounds[row] = np.nan
            self.chains.find(table, row, data, table.scatters[row] and (not known or known.has_instances))
        placements.place(rows)

    def _drop_contents(self, keys: list[int]) -> None:
        for known in filter(None, map(self._contents.assemblies.get, keys)):
            self.chains.forget_fingerprints(known.depends_on)
            self._parts_due, self._occluders = True, None
        self._contents.drop(keys)
