"""The objects of a view layer as arrays, refreshed only for what has changed.

Blender does not evaluate a disabled object, so its `matrix_world` and `bound_box` go stale. For those
*dormant* rows the inventory works both out from the stored values.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object, ViewLayer

from ...blender import bulk, hiding, marks, measure, tags, viewports
from ...clouds import record
from ...core.arrays import Array, extent, stretches
from ...core.boxes import Boxes
from ...scatters import counter
from . import appearance, object_table, visibility
from .chain_index import ChainIndex
from .changes import Changes
from .object_table import ObjectTable
from .visibility import Visibility

# Past this share of the objects, reading them all in one call is faster than reading each.
_BULK_SHARE = 0.02


def key_of(view_layer: ViewLayer) -> tuple[int, str]:
    """What identifies a view layer, even after an undo."""
    return viewports.scene_of(view_layer).session_uid, view_layer.name


class Inventory:
    """Only its own methods change it. Others read its arrays, and tell it what they did through `note_...`."""

    table: ObjectTable
    visibility: Visibility

    def __init__(self, view_layer: ViewLayer) -> None:
        self.key = key_of(view_layer)
        self._changes = Changes(structure=True)
        self._muted = False
        self.chains = ChainIndex()
        self.move_count = 0  # rises whenever a row is placed anew
        self.revision = object()  # new whenever stand-ins may need other prototypes or colours
        self._materials: dict[int, tuple[Any, ...]] = {}  # by row, as far as stand-ins have needed them
        self._appearance: appearance.Appearance | None = None
        self._appearance_stale = True
        self._scattered: dict[int, measure.Measure] = {}
        self._mesh_bounds: dict[int, Array] = {}
        self._check_objects = self._check_meshes = False

    @property
    def pending(self) -> bool:
        """Whether a refresh has deferred some measuring."""
        return self._check_objects or self._check_meshes or bool(self._unmeasured.any())

    def refresh(self, view_layer: ViewLayer, defer_measuring: bool = False) -> None:
        """Read what has changed. An object whose measuring is deferred counts as visible."""
        changes, self._changes = self._changes, Changes()
        try:
            self._read(view_layer, changes, defer_measuring)
        except BaseException:
            self._changes.structure = True
            raise

    def appearance(self, view_layer: ViewLayer) -> appearance.Appearance:
        """The colours and display settings. They are read on demand, since only stand-ins need them."""
        if self._appearance is None or self._appearance_stale:
            old, self._appearance, self._appearance_stale = (
                self._appearance,
                appearance.read(view_layer, self.table),
                False,
            )
            if old is None or not all(
                map(np.array_equal, (old.groups, old.colours), (self._appearance.groups, self._appearance.colours))
            ):
                self.revision = object()
        return self._appearance

    def materials_of(self, rows: Array, view_layer: ViewLayer) -> list[tuple[Any, ...]]:
        """The materials that each of these objects is drawn with."""
        table, known = self.table, self._materials
        for row in (row for row in rows.tolist() if row not in known):
            obj = table.objects[row]
            known[row] = bulk.materials_of(obj if table.plain[row] else obj.evaluated_get(view_layer.depsgraph))
        return [known[row] for row in rows.tolist()]

    def moved_since(self, move_count: int, rows: Array) -> bool:
        return move_count < self.move_count and bool((self._moved_at[rows] > move_count).any())

    def note_update(self, depsgraph: Depsgraph, new_frame: bool) -> bool:
        """Take down what the depsgraph reports. Returns False if our own writes caused it."""
        if not self._muted and self.key == key_of(depsgraph.view_layer):
            self._changes.note(depsgraph, new_frame)
        return not self._muted

    def note_objects_changed(self) -> None:
        self._changes.structure = True

    def note_visibility_changed(self) -> None:
        self._changes.visibility = True

    def note_tags(self, written: Array) -> None:
        self.table.tags[:] = np.where(self.table.tags == tags.FOREIGN, tags.FOREIGN, written)

    def note_held_back(self, disabled: Array, hidden: Array) -> None:
        self.table.disabled_by_us, self.visibility.disabled, self.visibility.hidden = disabled, disabled, hidden

    @contextmanager
    def own_writes(self, view_layer: ViewLayer) -> Iterator[None]:
        """Ignore the depsgraph's reports of what is changed within this block."""
        was_muted, self._muted = self._muted, True
        try:
            yield
            view_layer.update()
        finally:
            self._muted = was_muted

    def _read(self, view_layer: ViewLayer, changes: Changes, defer_measuring: bool) -> None:
        if changes.any_mesh:
            self._check_meshes = True
        self._appearance_stale |= changes.structure or changes.visibility or bool(changes.touched)
        if changes.structure:
            self._read_objects(view_layer)
        elif changes.visibility:
            was_edited = self.visibility.edited
            self.visibility = visibility.read(view_layer, self.table)
            changes.reshaped.update(self.table.uids[was_edited].tolist())
        self._read_listed(view_layer, changes)
        self._check_objects |= changes.any_object
        if not defer_measuring or changes.unexplained or changes.structure:
            self._check_dormant(view_layer, changes.structure)
        if not defer_measuring or changes.structure:
            self._measure(view_layer)

    def _read_objects(self, view_layer: ViewLayer) -> None:
        self.table = object_table.read(view_layer)
        self.visibility = visibility.read(view_layer, self.table)
        self.names = self.table.names(view_layer)
        self._scattered = {uid: m for uid, m in self._scattered.items() if uid in self.table.rows}
        self.matrices, self._bounds = _read_all(view_layer, self.table)
        self._bases = self.table.matrices(view_layer, "matrix_basis")
        self.counts = np.zeros((len(self.names), 2), np.int64)
        self._unmeasured = self.table.has_geometry & ~self.table.is_line
        self._bounds[self.table.scatters | self._dormant()] = np.nan
        self.boxes = Boxes.placed(self._bounds, self.matrices)
        self.stretches, self._moved_at = stretches(self.matrices), np.zeros(len(self.names), np.int64)
        self.chains.reset(self.table)
        self._materials, self.revision = {}, object()

    def _dormant(self) -> Array:
        return self.visibility.disabled | ~self.visibility.enabled

    def _rows(self, uids: set[int]) -> Array:
        rows = self.table.rows
        return np.array([rows[uid] for uid in uids if uid in rows], np.int64)

    def _place(self, rows: Array) -> None:
        self.boxes[rows] = Boxes.placed(self._bounds[rows], self.matrices[rows])
        self.move_count += bool(len(rows))
        self.stretches[rows], self._moved_at[rows] = stretches(self.matrices[rows]), self.move_count

    def _read_listed(self, view_layer: ViewLayer, changes: Changes) -> None:
        table = self.table
        rows = self._rows(changes.moved | changes.touched)
        renamed = {row: name for row in rows.tolist() if (name := table.objects[row].name) != self.names[row]}
        if renamed:
            # Reports share the list, so it is replaced, never changed.
            self.names = table.names(view_layer)

        rows = self._rows(changes.moved | changes.reshaped)
        stale = set(self._rows(changes.reshaped).tolist())
        # Legacy instances follow their source's transform too, and the depsgraph calls that a move.
        owners = np.union1d(rows, table.parents[rows])
        owners = owners[(owners >= 0) & table.scatters[owners]] if len(rows) else owners
        stale.update(row for row in owners.tolist() if _scatters_objects(table.objects[row]))
        rows = np.union1d(rows, list(stale)).astype(np.int64)
        rows = rows[table.has_geometry[rows] & ~table.is_line[rows]]
        if not len(rows):
            return
        if len(rows) > _BULK_SHARE * len(self.names):
            matrices, bounds = (values[rows] for values in _read_all(view_layer, self.table))
        else:
            matrices = np.array([table.objects[row].matrix_world for row in rows])
            bounds = np.array([measure.own_bounds(table.objects[row]) for row in rows])
        self.matrices[rows] = matrices
        self._bounds[rows] = np.where(table.scatters[rows, None, None], self._bounds[rows], bounds)
        for row in stale.intersection(rows.tolist()):
            self._unmeasured[row] = True
            self._scattered.pop(table.uids[row], None)
            self._mesh_bounds.pop(table.meshes[row], None)
            self._materials.pop(row, None)
            self.chains.drop(table, row)
            if table.scatters[row]:
                self._bounds[row] = np.nan
        self._place(rows)

    def _check_dormant(self, view_layer: ViewLayer, is_new: bool) -> None:
        table = self.table
        dormant = self._dormant()
        check_objects, check_meshes = self._check_objects, self._check_meshes
        self._check_objects = self._check_meshes = False
        if check_meshes:
            self._mesh_bounds.clear()
            # In Edit Mode the change is accounted for, and there is one at every step.
            if not self.visibility.edited.any():
                self.chains.forget_fingerprints(np.unique(table.meshes))
        if not dormant.any():
            return
        changed = np.zeros(len(dormant), bool)
        if check_objects or is_new:
            self._appearance_stale = True
            self.names = table.names(view_layer)
            bases = self.table.matrices(view_layer, "matrix_basis")
            changed |= is_new
            changed[bulk.differing_rows(bases.transpose(0, 2, 1), self._bases.transpose(0, 2, 1))] = True
            self._bases = bases
            self._follow_parents(changed)
        if check_meshes or is_new:
            rows = np.flatnonzero(dormant & table.plain)
            meshes, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
            bounds = [self._bounds_of_mesh(uid, row) for uid, row in zip(meshes.tolist(), rows[first], strict=True)]
            self._bounds[rows] = np.array(bounds).reshape(-1, 2, 3)[inverse]
            self._unmeasured[rows] = changed[rows] = True
        self._place(np.flatnonzero(changed & dormant))

    def _bounds_of_mesh(self, uid: int, row: int) -> Array:
        if uid not in self._mesh_bounds:
            self._mesh_bounds[uid] = extent(bulk.positions(self.table.objects[row].data))
        return self._mesh_bounds[uid]

    def _follow_parents(self, changed: Array) -> None:
        """Work out the world matrices of changed rows, and of their descendants, which join `changed`."""
        table = self.table
        for depth in range(table.depths.max() + 1):
            rows = np.flatnonzero((table.depths == depth) & table.fixed)
            if depth:
                changed[rows] |= changed[table.parents[rows]]
            rows = rows[changed[rows]]
            self.matrices[rows] = self._bases[rows]
            if depth and len(rows):
                inverses = np.array([table.objects[row].matrix_parent_inverse for row in rows])
                self.matrices[rows] = self.matrices[table.parents[rows]] @ inverses @ self._bases[rows]

    def _measure(self, view_layer: ViewLayer) -> None:
        table = self.table
        rows = np.flatnonzero(self._unmeasured)
        if not len(rows):
            return
        self._unmeasured[:] = False
        self.counts = self.counts.copy()  # reports share the old one
        plain = rows[table.plain[rows]]
        _, first, inverse = np.unique(table.meshes[plain], return_index=True, return_inverse=True)
        counts = [measure.counts_of(table.objects[row].data) for row in plain[first]]
        self.counts[plain] = np.array(counts).reshape(-1, 2)[inverse]
        chains_before = self.chains.rows.copy()
        self.chains.find_plain(table, plain)

        rows = rows[~table.plain[rows] & self.visibility.enabled[rows]]
        unknown = [row for row in rows[table.scatters[rows]] if table.uids[row] not in self._scattered]
        unknown = [row for row in unknown if self.visibility.shown[row]]
        # The modifier has counted these, and there may be millions of instances.
        counted = {row for row in rows[table.culls_itself[rows]].tolist() if counter.read(table.objects[row])}
        unknown = [row for row in unknown if row not in counted]
        disabled = rows[self.visibility.disabled[rows]]
        with self._revealed(view_layer, disabled, [row for row in unknown if self.visibility.hidden[row]]):
            depsgraph = view_layer.depsgraph
            if unknown:
                self._scattered |= _measure_scatters([table.objects[row] for row in unknown], depsgraph)
            for row in disabled:
                obj = table.objects[row]
                self.matrices[row], self._bounds[row] = obj.matrix_world, measure.own_bounds(obj)
            for row in rows.tolist():
                data, known = table.objects[row].evaluated_get(depsgraph).data, self._scattered.get(table.uids[row])
                if not table.scatters[row] or row in counted:
                    self.counts[row] = measure.counts_of(data)
                elif known:
                    self._bounds[row], self.counts[row] = known.bounds, known.counts
                else:
                    self._bounds[row] = np.nan
                self.chains.find(table, row, data, table.scatters[row] and (not known or known.has_instances))
        self._place(rows)
        if not np.array_equal(chains_before, self.chains.rows):
            self.revision = object()

    @contextmanager
    def _revealed(self, view_layer: ViewLayer, disabled_rows: Array, hidden_rows: list[int]) -> Iterator[None]:
        """Have Blender evaluate, for a moment, objects that we hold back."""
        disabled = [self.table.objects[row] for row in disabled_rows]
        hidden = [self.table.objects[row] for row in hidden_rows]
        with self.own_writes(view_layer):
            hiding.set_disabled([], disabled)
            hiding.set_hidden(view_layer, [], hidden)
            view_layer.update()
            try:
                yield
            finally:
                hiding.set_hidden(view_layer, hidden, [])
                hiding.set_disabled(disabled, [])


def _read_all(view_layer: ViewLayer, table: ObjectTable) -> tuple[Array, Array]:
    matrices = np.ascontiguousarray(table.matrices(view_layer, "matrix_world"), dtype=np.float64)
    return matrices, measure.bounds_from_corners(table.read(view_layer, "bound_box", np.float32, 8, 3))


def _measure_scatters(objects: list[Object], depsgraph: Depsgraph) -> dict[int, measure.Measure]:
    clouds = {obj.session_uid: record.measure_whole(obj) for obj in objects if marks.is_cloud(obj)}
    return clouds | measure.with_instances([obj for obj in objects if not marks.is_cloud(obj)], depsgraph)


def _scatters_objects(obj: Object) -> bool:
    return obj.instance_type != "NONE" or bool(obj.particle_systems)
