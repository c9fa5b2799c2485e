"""What is slow to find out about each object's geometry: its weight, its instances and its chain of levels."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import Depsgraph, Material, Object, ViewLayer

from ...blender import hiding, marks, measure, render_only
from ...clouds import record
from ...core.arrays import Array
from ...scatters import counter
from .chain_index import ChainIndex
from .object_table import ObjectTable, carried
from .placements import Placements
from .visibility import Visibility


class Measures:
    def __init__(self) -> None:
        self.chains = ChainIndex()
        self._scattered: dict[int, measure.Measure] = {}  # by session uid
        self._displacing: set[Material] = set()
        self._materials_edited = self._materials_reassigned = False

    @property
    def pending(self) -> bool:
        has_levels = bool(self.chains.catalogue.chains)
        return bool(self.due.any()) or (has_levels and (self._materials_edited or self._materials_reassigned))

    def reset(self, table: ObjectTable) -> None:
        count = len(table.uids)
        self.counts: Array = np.zeros((count, 2), np.int64)
        self.due: Array = table.has_geometry & ~table.is_line  # the rows to measure
        self.render_only: Array = np.zeros(count, bool)  # a render may show more of it than the viewport does
        self._scattered = {uid: known for uid, known in self._scattered.items() if table.rows_of(uid) >= 0}
        self.chains.reset(table)

    def carry(self, table: ObjectTable, stay: Array, added: int, reread: Array | None) -> None:
        """Follow the table, as it loses and gains rows. Unless `reread` is None, any materials may have changed."""
        self.counts, self.render_only = (
            carried(self.counts, stay, added, 0),
            carried(self.render_only, stay, added, False),
        )
        self.due = carried(self.due, stay, added, True)
        if reread is not None:
            self.due |= reread | bool(self._displacing)
            self._materials_reassigned = True
        self.due &= table.has_geometry & ~table.is_line
        self.chains.carry(stay, added)

    def follow_materials(self) -> bool:
        """Look for materials that displace. Returns whether they are others than before."""
        self._materials_edited = True
        before, self._displacing = self._displacing, render_only.displacing_materials()
        if before != self._displacing:
            self._scattered = {}
        return before != self._displacing

    def follow_modifiers(self, table: ObjectTable, rows: Array) -> None:
        """Switching a modifier on for renders alone has nothing evaluated again."""
        for row in np.flatnonzero(rows & ~table.plain).tolist():
            self.render_only[row] = render_only.has_more(table.objects[row], self._displacing)

    def forget(self, table: ObjectTable, reshaped: Array) -> None:
        self.due |= reshaped
        for row in np.flatnonzero(reshaped).tolist():
            self._scattered.pop(table.uids[row], None)
            self.chains.drop(table, row)

    def doubt_meshes(self, table: ObjectTable, dormant: Array) -> None:
        """Some mesh has changed, and the depsgraph has not said which."""
        self.chains.forget_fingerprints(np.unique(table.meshes))
        self.due |= dormant & table.plain

    def take(self, view_layer: ViewLayer, table: ObjectTable, visibility: Visibility, placements: Placements) -> None:
        """Measure the rows that are due, and give the scatters among them their bounds."""
        rows = due = np.flatnonzero(self.due)
        self.due[:] = False
        self.counts = self.counts.copy()  # reports share the old counts
        plain = rows[table.plain[rows]]
        _, first, inverse = np.unique(table.meshes[plain], return_index=True, return_inverse=True)
        counts = [measure.counts_of(table.objects[row].data) for row in plain[first].tolist()]
        self.counts[plain] = np.array(counts).reshape(-1, 2)[inverse]
        self.chains.find_plain(table, plain)
        for row in (rows if self._displacing else rows[~table.plain[rows]]).tolist():
            self.render_only[row] = render_only.has_more(table.objects[row], self._displacing)

        rows = rows[~table.plain[rows] & visibility.enabled[rows]]
        # The modifier has counted these, and there may be millions of instances.
        counted = {row for row in rows[table.culls_itself[rows]].tolist() if counter.read(table.objects[row])}
        scatters = rows[table.scatters[rows] & visibility.shown[rows]].tolist()
        unknown = [row for row in scatters if table.uids[row] not in self._scattered and row not in counted]
        depsgraph = view_layer.depsgraph
        if unknown:
            with _shown(view_layer, [table.objects[row] for row in unknown if visibility.hidden[row]]):
                objects = [table.objects[row] for row in unknown]
                self._scattered |= _measure_scatters(objects, depsgraph, self._displacing)
        for row in rows.tolist():
            data, known = table.objects[row].evaluated_get(depsgraph).data, self._scattered.get(table.uids[row])
            if not table.scatters[row] or row in counted:
                self.counts[row] = measure.counts_of(data)
            elif known:
                placements.bounds[row], self.counts[row] = known.bounds, known.counts
            else:
                placements.bounds[row] = np.nan
            self.chains.find(table, row, data, table.scatters[row] and (not known or known.has_instances))
        placements.place(rows)
        edited, reassigned = self._materials_edited, self._materials_reassigned
        self._materials_edited = self._materials_reassigned = False
        self.chains.check_materials(table, due, depsgraph, edited=edited, reassigned=reassigned)


@contextmanager
def _shown(view_layer: ViewLayer, hidden: list[Object]) -> Iterator[None]:
    """Show objects that we hid for the length of this block: Blender lists no instances of a hidden one."""
    hiding.set_hidden(view_layer, [], hidden)
    view_layer.update()
    try:
        yield
    finally:
        hiding.set_hidden(view_layer, hidden, [])


def _measure_scatters(
    objects: list[Object], depsgraph: Depsgraph, displacing: set[Material]
) -> dict[int, measure.Measure]:
    clouds = {obj.session_uid: record.measure_whole(obj) for obj in objects if marks.is_cloud(obj)}
    return clouds | measure.with_instances([obj for obj in objects if not marks.is_cloud(obj)], depsgraph, displacing)
