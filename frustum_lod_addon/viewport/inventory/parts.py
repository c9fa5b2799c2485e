"""The table of parts as the viewport uses it: one for each object, and after those the pieces of objects."""

import numpy as np
from bpy.types import Depsgraph

from ...blender import bulk
from ...blender.measure import TRIANGLES
from ...core.arrays import Array
from ...core.levels import UNTAGGED
from ...core.parts import Parts
from .layouts import Layouts, Shape
from .measures import Measures
from .object_table import ObjectTable
from .placements import Placements
from .versions import Input


class ViewportParts(Parts):
    def __init__(self, table: ObjectTable, layouts: Layouts) -> None:
        self.table, self.layouts, count = table, layouts, len(table.uids)
        pieces = layouts.parts.copied_for(table.contents)
        none, columns = np.zeros(count, np.int64), layouts.columns.take(pieces.shapes, axis=1)
        own = none, none, table.uids, table.meshes, none, none
        joined = map(np.concatenate, zip(own, columns, strict=True))
        self.chains, self.triangles, self.sources, self.meshes, *flags = joined
        self.is_tile, self.is_special = np.array(flags, bool)
        pieces.shapes += count
        whole = Parts.joined(Parts.of_objects(np.arange(count), np.empty((count, 2, 3))), pieces)
        super().__init__(whole.owners, whole.shapes, whole.bounds, whole.local)
        self.object_count, self.shape_count = count, count + len(layouts.shapes)
        self.levels: Array = np.full(len(self.owners), UNTAGGED, np.int8)  # as last chosen
        self._is_laid_out, self._placed_at = np.bincount(pieces.owners, minlength=count) > 0, -1

    def follow(self, placements: Placements, measures: Measures) -> None:
        """Take what has been read of the objects."""
        own, versions = slice(self.object_count), self.table.versions
        self.chains[own], self.triangles[own] = measures.chains, measures.counts[:, TRIANGLES]
        self.levels[own] = self.table.tags
        self.has_pieces: Array = self._is_laid_out & (measures.changed_at <= self.layouts.version)
        if self._placed_at < versions.latest(Input.PLACES):
            moved, self._placed_at = placements.changed_at > self._placed_at, versions.now
            self.bounds[own][moved] = placements.bounds[moved]
            self.place(placements.matrices, slice(None) if moved.all() else np.flatnonzero(moved[self.owners]))
            # A piece whose own bounds are unknown lies within those of its owner.
            unknown = np.flatnonzero(np.isnan(self.boxes.radii))
            self.boxes[unknown] = self.boxes[self.owners[unknown]]

    def pieces_of(self, objects: Array) -> Array:
        """The parts of the objects in this mask, but for each one's whole."""
        return self.object_count + np.flatnonzero((objects & self.has_pieces)[self.owners[self.object_count :]])

    def looks_of(self, parts: Array) -> list[object]:
        """Equal for those that show the same. They are several times as quick to read as the shapes."""
        table, owners = self.table, self.owners[parts]
        meshes = table.meshes[owners] * (table.draws_stored_mesh[owners] & (parts < self.object_count))
        pairs = zip(parts.tolist(), meshes.tolist(), strict=True)
        return [(mesh, bulk.materials_of(table.objects[part])) if mesh else part for part, mesh in pairs]

    def shape_of(self, part: int, depsgraph: Depsgraph) -> Shape:
        if part < self.object_count:
            return Shape.of_row(self.table, part, int(self.chains[part]), depsgraph)
        return self.layouts.shapes[self.shapes[part] - self.object_count]
