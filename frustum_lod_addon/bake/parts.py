"""The table of parts at one moment. A part is one mesh at one place, or one tile of a huge mesh there."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ..blender import bulk, instances, measure
from ..core.arrays import Array, stretches
from ..core.boxes import Boxes
from ..simplify.tiles import Tiles

WHOLE = -1
# Python lists about 100,000 instances a second, on every frame. Among more, some are likely to be near.
_MOST_INSTANCES = 200_000


@dataclass(frozen=True)
class Parts:
    rows: Array  # of the objects
    tiles: Array  # a huge mesh is listed once as WHOLE, and once for each tile
    matrices: Array
    bounds: Array

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes.placed(self.bounds, self.matrices)

    @cached_property
    def stretches(self) -> Array:
        return stretches(self.matrices)


class PartReader:
    def __init__(self, objects: list[Any], scattered: set[Any]) -> None:
        """`objects` is all of the file's, in the order of their session uids."""
        self.scattered = set(scattered)  # those whose every instance is listed
        self._sources = {
            obj.session_uid: row for row, obj in enumerate(objects) if obj in scattered and obj.type == "MESH"
        }
        self._uids = np.array([obj.session_uid for obj in objects])
        instanced = list(map(instances.collection_of, objects))
        self.collections = list(set(filter(None, instanced)))
        numbers = {collection: number for number, collection in enumerate(self.collections)}
        self._instanced = np.array([numbers.get(collection, -1) for collection in instanced])
        self._listed_names: list[str] = []  # the depsgraph's objects, as last read
        self._listed_rows: Array = np.empty(0, np.int64)
        # The depsgraph does not list these, though their instances render.
        self._unlisted = [o for o in objects if o.instance_collection and not o.show_instancer_for_render]

    def forget(self) -> None:
        """Call it before reading another view layer."""
        self._listed_names, self._listed_rows = [], np.empty(0, np.int64)

    def read(self, depsgraph: Depsgraph, tiles: Mapping[int, Tiles]) -> Parts:
        """`tiles` has those of the huge meshes, by row."""
        objects = depsgraph.objects
        matrices = bulk.read(objects, "matrix_world", np.float32, 4, 4).transpose(0, 2, 1).astype(np.float64)
        bounds = measure.bounds_from_corners(bulk.read(objects, "bound_box", np.float32, 8, 3))
        if (names := objects.keys()) != self._listed_names:
            self._listed_names, self._listed_rows = names, self._rows_of(objects)
        rows = self._listed_rows
        if unlisted := [each for obj in self._unlisted if (each := obj.evaluated_get(depsgraph)).is_evaluated]:
            rows, bounds = np.r_[rows, self._rows_of(unlisted)], np.r_[bounds, np.zeros((len(unlisted), 2, 3))]
            matrices = np.r_[matrices, [obj.matrix_world for obj in unlisted]]
        members = [*self._members(rows, matrices, depsgraph), *self._instances(depsgraph)]
        rows, matrices, bounds = map(np.concatenate, zip((rows, matrices, bounds), *members, strict=True))
        huge = np.flatnonzero(np.isin(rows, list(tiles))).tolist()
        own = [tiles[rows[part]].bounds for part in huge]
        which = np.r_[np.arange(len(rows)), np.repeat(huge, list(map(len, own)))].astype(np.int64)
        numbers = np.concatenate([np.full(len(rows), WHOLE), *(np.arange(len(each)) for each in own)])
        return Parts(rows[which], numbers, matrices[which], np.concatenate([bounds, *own]))

    def _rows_of(self, evaluated: Iterable[Object]) -> Array:
        return np.searchsorted(self._uids, [obj.original.session_uid for obj in evaluated])

    def _instances(self, depsgraph: Depsgraph) -> Iterator[tuple[Array, Array, Array]]:
        """The same for what scatters and particles place."""
        placed: dict[int, array[float]] = defaultdict(lambda: array("f"))
        bounds = {}
        for count, (_, instance) in enumerate(instances.generated_by(None if self._sources else set(), depsgraph)):
            if count > _MOST_INSTANCES:
                self.scattered, self._sources = set(), {}
                return
            if (row := self._sources.get(instance.instance_object.original.session_uid)) is not None:
                matrix = instance.matrix_world
                placed[row].extend((*matrix[0], *matrix[1], *matrix[2], 0, 0, 0, 1))
                if row not in bounds:
                    bounds[row] = measure.own_bounds(instance.instance_object)
        for row, values in placed.items():
            matrices = np.frombuffer(values, np.float32).reshape(-1, 4, 4)
            yield np.full(len(matrices), row), matrices, np.tile(bounds[row], (len(matrices), 1, 1))

    def _members(self, rows: Array, matrices: Array, depsgraph: Depsgraph) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, matrices and bounds of the members of the collections that these objects instance."""
        instanced = self._instanced[rows]
        placements = {self.collections[n]: matrices[instanced == n] for n in np.unique(instanced[instanced >= 0])}
        for members, placed in instances.members(placements, depsgraph):
            bounds = np.tile([measure.own_bounds(obj) for obj in members], (len(placed), 1, 1))
            yield np.tile(self._rows_of(members), len(placed)), placed.reshape(-1, 4, 4), bounds
