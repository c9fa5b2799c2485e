"""The objects of a view layer as arrays, refreshed only for what has changed.

Blender does not evaluate a disabled object, so its `matrix_world` and `bound_box` go stale. For those
*dormant* rows the inventory works both out from the stored values.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array, extent, stretches
from ..core.boxes import Boxes
from . import bulk, hiding, measure, survey, visibility
from .changes import Changes
from .levels.tracking import Tracker
from .scatters import tally
from .standins import looks
from .survey import Survey
from .visibility import Visibility

# Past this share of the objects, reading them all in one call is faster than reading each.
_BULK_SHARE = 0.02
_revisions = count()


class Inventory:
    survey: Survey
    visibility: Visibility

    def __init__(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> None:
        self.key = (scene.session_uid, view_layer.name)
        self.changes = Changes(structure=True)
        self.muted = False
        self.chains = Tracker()
        self.revision = 0  # new whenever stand-ins may need other prototypes or colours
        self.materials: dict[int, tuple[Any, ...]] = {}  # by row, as far as stand-ins have needed them
        self._looks: looks.Looks | None = None
        self._looks_stale = True
        self._scattered: dict[int, measure.Measure] = {}
        self._mesh_bounds: dict[int, Array] = {}
        self._check_objects = self._check_meshes = False

    @property
    def pending(self) -> bool:
        """Whether a hurried refresh has put something off."""
        return self._check_objects or self._check_meshes or bool(self._unmeasured.any())

    def refresh(self, view_layer: bpy.types.ViewLayer, hurry: bool = False) -> None:
        """In a hurry, slow measurements are put off, and what is not measured counts as visible."""
        changes, self.changes = self.changes, Changes()
        try:
            self._read(view_layer, changes, hurry)
        except BaseException:
            self.changes.structure = True
            raise

    def looks(self, view_layer: bpy.types.ViewLayer) -> looks.Looks:
        """Read only if something may be stood in for."""
        if self._looks is None or self._looks_stale:
            old, self._looks, self._looks_stale = self._looks, looks.read(view_layer, self.survey), False
            if old is None or not all(
                map(np.array_equal, (old.groups, old.colours), (self._looks.groups, self._looks.colours))
            ):
                self.revision = next(_revisions)
        return self._looks

    @contextmanager
    def own_writes(self, view_layer: bpy.types.ViewLayer) -> Iterator[None]:
        """What changes within is not taken for the user's doing."""
        was_muted, self.muted = self.muted, True
        try:
            yield
            view_layer.update()
        finally:
            self.muted = was_muted

    def _read(self, view_layer: bpy.types.ViewLayer, changes: Changes, hurry: bool) -> None:
        if changes.any_mesh:
            self._check_meshes = True
        self._looks_stale |= changes.structure or changes.visibility or bool(changes.touched)
        if changes.structure:
            self._survey(view_layer)
        elif changes.visibility:
            was_edited = self.visibility.edited
            self.visibility = visibility.read(view_layer, self.survey)
            changes.reshaped.update(self.survey.uids[was_edited].tolist())
        self._read_listed(view_layer, changes)
        self._check_objects |= changes.any_object
        if not hurry or changes.unexplained or changes.structure:
            self._check_dormant(view_layer, changes.structure)
        if not hurry or changes.structure:
            self._measure(view_layer)

    def _survey(self, view_layer: Any) -> None:
        self.survey = survey.take(view_layer.id_data, view_layer)
        self.visibility = visibility.read(view_layer, self.survey)
        self.names = self.survey.names(view_layer)
        self._scattered = {uid: m for uid, m in self._scattered.items() if uid in self.survey.rows}
        self.matrices, self._bounds = _read_all(view_layer, self.survey)
        self._bases = self.survey.matrices(view_layer, "matrix_basis")
        self.counts = np.zeros((len(self.names), 2), np.int64)
        self._unmeasured = self.survey.has_geometry & ~self.survey.is_line
        self._bounds[self.survey.scatters | self._dormant()] = np.nan
        self.boxes = Boxes.placed(self._bounds, self.matrices)
        self.stretches, self.moved = stretches(self.matrices), np.zeros(len(self.names), bool)
        self.chains.reset(self.survey)
        self.materials, self.revision = {}, next(_revisions)

    def _dormant(self) -> Array:
        return self.visibility.disabled | ~self.visibility.enabled

    def _rows(self, uids: set[int]) -> Array:
        rows = self.survey.rows
        return np.array([rows[uid] for uid in uids if uid in rows], np.int64)

    def _place(self, rows: Array) -> None:
        self.boxes[rows] = Boxes.placed(self._bounds[rows], self.matrices[rows])
        self.stretches[rows], self.moved[rows] = stretches(self.matrices[rows]), True

    def _read_listed(self, view_layer: bpy.types.ViewLayer, changes: Changes) -> None:
        found = self.survey
        rows = self._rows(changes.moved | changes.touched)
        renamed = {row: name for row in rows.tolist() if (name := found.objects[row].name) != self.names[row]}
        if renamed:
            # Reports share the list, so it is replaced, never changed.
            self.names = found.names(view_layer)

        rows = self._rows(changes.moved | changes.reshaped)
        stale = set(self._rows(changes.reshaped).tolist())
        # Legacy instances follow their source's transform too, and the depsgraph calls that a move.
        owners = np.union1d(rows, found.parents[rows])
        owners = owners[(owners >= 0) & found.scatters[owners]] if len(rows) else owners
        stale.update(row for row in owners.tolist() if _scatters_objects(found.objects[row]))
        rows = np.union1d(rows, list(stale)).astype(np.int64)
        rows = rows[found.has_geometry[rows] & ~found.is_line[rows]]
        if not len(rows):
            return
        if len(rows) > _BULK_SHARE * len(self.names):
            matrices, bounds = (values[rows] for values in _read_all(view_layer, self.survey))
        else:
            matrices = np.array([found.objects[row].matrix_world for row in rows])
            bounds = np.array([measure.own_bounds(found.objects[row]) for row in rows])
        self.matrices[rows] = matrices
        self._bounds[rows] = np.where(found.scatters[rows, None, None], self._bounds[rows], bounds)
        for row in stale.intersection(rows.tolist()):
            self._unmeasured[row] = True
            self._scattered.pop(found.uids[row], None)
            self._mesh_bounds.pop(found.meshes[row], None)
            self.materials.pop(row, None)
            self.chains.drop(found, row)
            if found.scatters[row]:
                self._bounds[row] = np.nan
        self._place(rows)

    def _check_dormant(self, view_layer: bpy.types.ViewLayer, surveyed: bool) -> None:
        found = self.survey
        dormant = self._dormant()
        check_objects, check_meshes = self._check_objects, self._check_meshes
        self._check_objects = self._check_meshes = False
        if check_meshes:
            self._mesh_bounds.clear()
            # In Edit Mode the change is accounted for, and there is one at every step.
            if not self.visibility.edited.any():
                self.chains.doubt(np.unique(found.meshes))
        if not dormant.any():
            return
        changed = np.zeros(len(dormant), bool)
        if check_objects or surveyed:
            self._looks_stale = True
            self.names = found.names(view_layer)
            bases = self.survey.matrices(view_layer, "matrix_basis")
            changed |= surveyed
            changed[np.flatnonzero((bases != self._bases).transpose(0, 2, 1)) // 16] = True
            self._bases = bases
            self._follow_parents(changed)
        if check_meshes or surveyed:
            rows = np.flatnonzero(dormant & found.plain)
            meshes, first, inverse = np.unique(found.meshes[rows], return_index=True, return_inverse=True)
            bounds = [self._bounds_of_mesh(uid, row) for uid, row in zip(meshes.tolist(), rows[first], strict=True)]
            self._bounds[rows] = np.array(bounds).reshape(-1, 2, 3)[inverse]
            self._unmeasured[rows] = changed[rows] = True
        self._place(np.flatnonzero(changed & dormant))

    def _bounds_of_mesh(self, uid: int, row: int) -> Array:
        if uid not in self._mesh_bounds:
            self._mesh_bounds[uid] = extent(bulk.positions(self.survey.objects[row].data))
        return self._mesh_bounds[uid]

    def _follow_parents(self, changed: Array) -> None:
        """Work out the world matrices of changed rows, and of their descendants, which join `changed`."""
        found = self.survey
        for depth in range(found.depths.max() + 1):
            rows = np.flatnonzero((found.depths == depth) & found.fixed)
            if depth:
                changed[rows] |= changed[found.parents[rows]]
            rows = rows[changed[rows]]
            self.matrices[rows] = self._bases[rows]
            if depth and len(rows):
                inverses = np.array([found.objects[row].matrix_parent_inverse for row in rows])
                self.matrices[rows] = self.matrices[found.parents[rows]] @ inverses @ self._bases[rows]

    def _measure(self, view_layer: Any) -> None:
        found = self.survey
        rows = np.flatnonzero(self._unmeasured)
        if not len(rows):
            return
        self._unmeasured[:] = False
        self.counts = self.counts.copy()  # reports share the old one
        plain = rows[found.plain[rows]]
        _, first, inverse = np.unique(found.meshes[plain], return_index=True, return_inverse=True)
        counts = [measure.counts_of(found.objects[row].data) for row in plain[first]]
        self.counts[plain] = np.array(counts).reshape(-1, 2)[inverse]
        chains_before = self.chains.rows.copy()
        self.chains.find_plain(found, plain)

        rows = rows[~found.plain[rows] & self.visibility.enabled[rows]]
        unseen = [row for row in rows[found.scatters[rows]] if found.uids[row] not in self._scattered]
        unseen = [row for row in unseen if self.visibility.shown[row]]
        # The modifier has counted these, and there may be millions of instances.
        counted = {row for row in rows[found.culls_itself[rows]].tolist() if tally.read(found.objects[row])}
        unseen = [row for row in unseen if row not in counted]
        asleep = rows[self.visibility.disabled[rows]]
        with self._revealed(view_layer, asleep, [row for row in unseen if self.visibility.hidden[row]]):
            depsgraph = view_layer.depsgraph
            if unseen:
                self._scattered |= measure.with_instances([found.objects[row] for row in unseen], depsgraph)
            for row in asleep:
                obj = found.objects[row]
                self.matrices[row], self._bounds[row] = obj.matrix_world, measure.own_bounds(obj)
            for row in rows.tolist():
                data, known = found.objects[row].evaluated_get(depsgraph).data, self._scattered.get(found.uids[row])
                if not found.scatters[row] or row in counted:
                    self.counts[row] = measure.counts_of(data)
                elif known:
                    self._bounds[row], self.counts[row] = known.bounds, known.counts
                else:
                    self._bounds[row] = np.nan
                self.chains.find(found, row, data, found.scatters[row] and (not known or known.has_instances))
        self._place(rows)
        if not np.array_equal(chains_before, self.chains.rows):
            self.revision = next(_revisions)

    @contextmanager
    def _revealed(self, view_layer: Any, disabled_rows: Array, hidden_rows: list[int]) -> Iterator[None]:
        """Have Blender evaluate, for a moment, objects that we hold back."""
        disabled = [self.survey.objects[row] for row in disabled_rows]
        hidden = [self.survey.objects[row] for row in hidden_rows]
        with self.own_writes(view_layer):
            hiding.set_disabled([], disabled)
            hiding.set_hidden(view_layer, [], hidden)
            view_layer.update()
            try:
                yield
            finally:
                hiding.set_hidden(view_layer, hidden, [])
                hiding.set_disabled(disabled, [])


def _read_all(view_layer: bpy.types.ViewLayer, found: Survey) -> tuple[Array, Array]:
    matrices = np.ascontiguousarray(found.matrices(view_layer, "matrix_world"), dtype=np.float64)
    return matrices, found.read(view_layer, "bound_box", np.float32, 8, 3)[:, (0, 6)].astype(np.float64)


def _scatters_objects(obj: Any) -> bool:
    return obj.instance_type != "NONE" or bool(obj.particle_systems)


_current: Inventory | None = None


def of(scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer, hurry: bool = False) -> Inventory:
    """The up-to-date inventory. Only the latest is kept; another is built from the file's records."""
    global _current
    if _current is None or _current.key != (scene.session_uid, view_layer.name):
        _current = Inventory(scene, view_layer)
    current = _current
    view_layer.update()
    current.refresh(view_layer, hurry)
    return current


def note(depsgraph: bpy.types.Depsgraph, new_frame: bool) -> bool:
    """Take down an update. False if it is of our own making."""
    if _current is None:
        return True
    if _current.key == (depsgraph.scene.session_uid, depsgraph.view_layer.name) and not _current.muted:
        _current.changes.note(depsgraph, new_frame)
    return not _current.muted


def review() -> None:
    """What the viewports show has changed, in a way that the depsgraph does not report."""
    if _current:
        _current.changes.visibility = True


def resurvey() -> None:
    if _current:
        _current.changes.structure = True


def forget() -> None:
    """Undo and loading invalidate every reference to an object."""
    global _current
    _current = None
