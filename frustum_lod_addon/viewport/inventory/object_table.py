"""One row for each object of a view layer, but for our own instancers."""

from functools import cached_property
from itertools import compress
from typing import Any, Self

import bpy
import numpy as np
from bpy.types import Object, ViewLayer
from numpy.typing import ArrayLike

from ...blender import bulk, marks, tags, viewports
from ...core.arrays import Array
from ...scatters import ownership
from . import facts
from .versions import Input, Versions, derived

_FEW = 4
# A stand-in at full detail needs a prototype, which only pays where this many objects share it, or where the
# scene has no more meshes than this.
SHARED, FEW_MESHES = 8, 500


class Columns:
    """Arrays with a row for each object, which follow the table as it loses and gains rows."""

    def __init__(self, count: int) -> None:
        """Make the rows of objects that have not been read."""

    def renewed(self, stay: Array, table: "ObjectTable") -> Self:
        new, kept = type(self)(len(table.uids)), np.count_nonzero(stay)
        for name, values in vars(new).items():
            values[:kept] = getattr(self, name)[slice(None) if kept == len(stay) else stay]
        return new


class ObjectTable:
    def __init__(self, versions: Versions, objects: list[Object], uids: Array, known: Array, in_use: Array) -> None:
        """`known` has the facts of each object, and `in_use` the session uids of those that others use."""
        self.versions, self.objects, self.uids = versions, objects, uids
        self.facts, self.needed_elsewhere = known, in_use
        self._by_uid = np.argsort(uids, kind="stable")
        self._sorted_uids = uids[self._by_uid]
        self.meshes, self.collections, self.emits = (known[name].copy() for name in ("mesh", "collection", "emits"))
        self.has_geometry, self.scatters = known["has_geometry"].copy(), known["scatters"].copy()
        self.is_line, self.is_cloud, self.animated = (known[n].copy() for n in ("is_line", "is_cloud", "animated"))
        self.always_keep, self.disabled_by_us = known["always_keep"].copy(), known["disabled_by_us"].copy()
        self.is_measurable = self.has_geometry & ~self.is_line
        self.draws_stored_mesh = known["keeps_its_shape"] & (self.meshes != 0)
        # What an object scatters is known by this number, which the instances of one collection share.
        self.contents = np.where(self.collections != 0, self.collections, uids)
        self.tags = known["tag"].astype(np.int8)
        self.can_tag = known["local"] & (self.tags != tags.FOREIGN)

        self.parents = np.full(len(uids), -1)  # a row, or -1
        children = np.flatnonzero(known["parent"])
        self.parents[children] = self.rows_of(known["parent"][children])
        self.depths = np.zeros(len(uids), np.int64)  # how many ancestors
        ancestors = self.parents.copy()
        while (below := np.flatnonzero(ancestors >= 0)).size:
            self.depths[below] += 1
            ancestors[below] = self.parents[ancestors[below]]

        is_parent_elsewhere = (known["parent"] != 0) & (self.parents < 0)
        self.has_stored_transform = ~self.with_descendants(~known["has_stored_transform"] | is_parent_elsewhere)
        # We can tell when these change, even while they are disabled. An instance needs one of its kind evaluated.
        is_stored = self.has_stored_transform & known["keeps_its_shape"]
        self.is_still_mesh = is_stored & ~self.scatters & ~self.is_line
        self.is_still = self.is_still_mesh | (is_stored & (self.collections != 0))
        self.can_disable = self.is_still & known["local"] & ~self.among(in_use)
        with_modifier = ownership.objects_in(self.objects_where(self.scatters))
        self.culls_itself = self.among([obj.session_uid for obj in with_modifier])

    @cached_property
    def has_common_mesh(self) -> Array:
        meshes, counts = np.unique(self.meshes, return_counts=True)
        return (counts >= (SHARED if len(meshes) > FEW_MESHES else 1))[np.searchsorted(meshes, self.meshes)]

    @classmethod
    def of(cls, view_layer: ViewLayer, versions: Versions) -> "ObjectTable":
        objects: list[Any] = list(view_layer.objects)
        uids = bulk.uids(view_layer.objects)
        if any(map(marks.is_stand_in, bpy.data.node_groups)):
            theirs = [not marks.is_stand_in(obj) for obj in objects]
            objects, uids = list(compress(objects, theirs)), uids[theirs]
        in_use = facts.needed_elsewhere(viewports.scene_of(view_layer))
        return cls(versions, objects, uids, facts.of_all(objects), in_use)

    def turnover(self, view_layer: ViewLayer) -> tuple[Array, list[Object]]:
        """Which rows are still in the view layer, and the objects that are new in it."""
        viewports.sync(view_layer)
        present = bulk.uids(view_layer.objects)
        rows, stay = self.rows_of(present), np.zeros(len(self.uids), bool)
        stay[rows[rows >= 0]] = True
        new = np.flatnonzero(rows < 0).tolist()
        # Indexing walks the list from its start, so it only pays for a few.
        objects: Any = view_layer.objects if len(new) < _FEW else view_layer.objects.values()
        return stay, [obj for index in new if not marks.is_stand_in(obj := objects[index])]

    def renewed(self, stay: Array, reread: Array, added: list[Object], needed_elsewhere: Array) -> "ObjectTable":
        """A table of the rows that stay, followed by the added objects. Only those and `reread` are read."""
        # As bytes, records are copied many times as fast as field by field.
        known = self.facts.view(np.uint8).copy().view(self.facts.dtype)
        known["tag"], known["disabled_by_us"] = self.tags, self.disabled_by_us
        known[reread] = facts.of_all(self.objects_where(reread))
        objects = self.objects if stay.all() else list(compress(self.objects, stay.tolist()))
        uids = np.r_[self.uids[stay], np.array([obj.session_uid for obj in added], np.int32)]
        parts = known if stay.all() else known[stay], facts.of_all(added)
        known = np.concatenate([part.view(np.uint8) for part in parts]).view(known.dtype)
        return ObjectTable(self.versions, objects + added, uids, known, needed_elsewhere)

    def rows_of(self, uids: ArrayLike) -> Array:
        """The row of each session uid, or -1."""
        if not len(self.uids):
            return np.full(np.shape(uids), -1)
        # With another type, the search would first convert all that it searches.
        places = np.minimum(self._sorted_uids.searchsorted(np.asarray(uids).astype(np.int32)), len(self.uids) - 1)
        return np.where(self._sorted_uids[places] == uids, self._by_uid[places], -1)

    def among(self, uids: Array | list[int]) -> Array:
        """A mask of the rows that have these session uids."""
        mask = np.zeros(len(self.uids), bool)
        if len(uids):
            rows = self.rows_of(uids)
            mask[rows[rows >= 0]] = True
        return mask

    def with_descendants(self, mask: Array) -> Array:
        mask = mask.copy()
        for depth in range(1, self.depths.max(initial=0) + 1):
            rows = np.flatnonzero(self.depths == depth)
            mask[rows] |= mask[self.parents[rows]]
        return mask

    def objects_where(self, mask: Array) -> list[Object]:
        return [self.objects[row] for row in mask.nonzero()[0].tolist()]

    def read(self, view_layer: ViewLayer, name: str, dtype: Any, *shape: int) -> Array:
        """One property of every row."""
        count, order = self._listing(view_layer)
        values = bulk.read(view_layer.objects, name, dtype, *shape, count=count)
        return values if order is None else values.take(order, axis=0)

    @derived(Input.LOOKS)
    def names(self, view_layer: ViewLayer) -> list[str]:
        order, names = self._listing(view_layer)[1], view_layer.objects.keys()
        return names if order is None else np.array(names, object)[order].tolist()

    @derived(Input.ORDER)
    def _listing(self, view_layer: ViewLayer) -> tuple[int, Array | None]:
        """The count of the view layer's objects, which takes a walk, and where each row is, if not in its own place."""
        if np.array_equal(present := bulk.uids(view_layer.objects), self.uids):
            return len(present), None
        rows, order = self.rows_of(present), np.zeros(len(self.uids), np.int64)
        order[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return len(present), order
