"""The parts that a render has at one moment. An object's shape has the number of its row."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ..blender import bulk, instances, measure
from ..core.arrays import Array
from ..core.parts import IDENTITY, Entry, Parts

# Python lists about 100,000 instances a second, on every frame. Above this count, their sources keep full detail.
_MOST_INSTANCES = 200_000


class PartReader:
    def __init__(self, objects: list[Any], scattered: set[Any]) -> None:
        """`objects` is all of the file's, in the order of their session uids."""
        self.scattered = set(scattered)  # those whose every instance is listed
        self._rows = {obj: row for row, obj in enumerate(objects)}
        instanced = list(map(instances.collection_of, objects))
        self.collections = {each.session_uid: each for each in instanced if each}
        self._instanced = np.array([each.session_uid if each else 0 for each in instanced])
        self._listed: tuple[object, Array] = None, np.empty(0)  # the depsgraph's objects as last read, and their rows
        # The depsgraph does not list these, though their instances render.
        self._unlisted = [o for o in objects if o.instance_collection and not o.show_instancer_for_render]

    def read(self, depsgraph: Depsgraph, tiles: Mapping[int, Iterable[tuple[int, Array]]]) -> Parts:
        """`tiles` has, by the row of a huge mesh, the shape and the bounds of each. The whole is listed too."""
        objects = depsgraph.objects
        matrices = bulk.read(objects, "matrix_world", np.float32, 4, 4).transpose(0, 2, 1)
        bounds = measure.bounds_from_corners(bulk.read(objects, "bound_box", np.float32, 8, 3))
        if (listed := (depsgraph.view_layer.name, objects.keys())) != self._listed[0]:
            self._listed = listed, self._rows_of(objects)
        rows = self._listed[1]
        if unlisted := [each for obj in self._unlisted if (each := obj.evaluated_get(depsgraph)).is_evaluated]:
            rows, bounds = np.r_[rows, self._rows_of(unlisted)], np.r_[bounds, np.zeros((len(unlisted), 2, 3))]
            matrices = np.r_[matrices, [obj.matrix_world for obj in unlisted]]
        keys = self._instanced[rows]
        members = Parts.of(self._members(np.unique(keys[keys != 0]).tolist(), depsgraph)).copied_for(keys)
        parts = Parts.joined(Parts.of_objects(rows, bounds), members, Parts.of(self._instances(len(rows), depsgraph)))
        huge = np.flatnonzero(np.isin(parts.shapes, list(tiles))).tolist()
        cut = ((parts.owners[n], *tile, parts.local[n, None]) for n in huge for tile in tiles[parts.shapes[n]])
        parts = Parts.joined(parts, Parts.of(cut))
        parts.place(np.r_[matrices, IDENTITY])
        return parts

    def _rows_of(self, evaluated: Iterable[Object]) -> Array:
        return np.array([self._rows[obj.original] for obj in evaluated], np.int64)

    def _members(self, keys: list[int], depsgraph: Depsgraph) -> Iterator[Entry]:
        for key in keys:
            for obj, places in instances.members(self.collections[key], depsgraph).items():
                yield key, self._rows[obj], measure.own_bounds(obj.evaluated_get(depsgraph)), places

    def _instances(self, world: int, depsgraph: Depsgraph) -> Iterator[Entry]:
        """What scatters and particles place. Blender gives their places in the world, which so is their owner."""
        sources = {obj.session_uid: self._rows[obj] for obj in self.scattered & self._rows.keys() if obj.type == "MESH"}
        placed: dict[int, array[float]] = defaultdict(lambda: array("f"))
        bounds = {}
        for count, (_, instance) in enumerate(instances.generated_by(None if sources else set(), depsgraph)):
            if count > _MOST_INSTANCES:
                self.scattered = set()
                return
            if (row := sources.get(instance.instance_object.original.session_uid)) is not None:
                matrix = instance.matrix_world
                placed[row].extend((*matrix[0], *matrix[1], *matrix[2], 0, 0, 0, 1))
                if row not in bounds:
                    bounds[row] = measure.own_bounds(instance.instance_object)
        for row, values in placed.items():
            yield world, row, bounds[row], np.frombuffer(values, np.float32).reshape(-1, 4, 4)
