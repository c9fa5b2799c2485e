"""What scatters, emitters and collection instances hold. It is slow to read, and so is kept until it changes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import Material, Object, ViewLayer

from ...blender import hiding, marks, measure
from ...clouds import record
from ...core.arrays import Array
from . import assemblies
from .assemblies import Assembly
from .changes import Changes
from .object_table import ObjectTable
from .visibility import Visibility


class Contents:
    """Both dicts go by `ObjectTable.contents`."""

    def __init__(self, displacing: set[Material]) -> None:
        self.displacing = displacing  # the materials that reach beyond a mesh's bounds
        self.measures: dict[int, measure.Measure] = {}
        self.assemblies: dict[int, Assembly] = {}
        self._watched: set[int] = set()  # what any assembly has depended on

    def drop(self, keys: Iterable[int]) -> None:
        for key in list(keys):
            self.measures.pop(key, None)
            self.assemblies.pop(key, None)

    def watches(self, uids: Iterable[int]) -> bool:
        return not self._watched.isdisjoint(uids)

    def read(
        self, view_layer: ViewLayer, table: ObjectTable, visibility: Visibility, rows: Array, is_automatic: bool
    ) -> None:
        """Read what is not known of these shown rows. One instance stands for all of its collection."""
        instances = np.flatnonzero(visibility.represents_collection & np.isin(table.contents, table.contents[rows]))
        rows = np.r_[rows[table.collections[rows] == 0], instances]
        rows = rows[~np.isin(table.contents[rows], list(self.measures))]
        if not len(rows):
            return
        objects, keys = [table.objects[row] for row in rows.tolist()], table.contents[rows].tolist()
        placing = np.flatnonzero(((table.collections != 0) | table.emits)[rows]).tolist()
        with _shown(view_layer, [table.objects[row] for row in rows[visibility.hidden[rows]].tolist()]):
            found = {obj.session_uid: record.measure_whole(obj) for obj in objects if marks.is_cloud(obj)}
            others = [obj for obj in objects if not marks.is_cloud(obj)]
            by_nodes = {obj for obj in others if is_automatic and obj.modifiers and not obj.particle_systems}
            found |= measure.with_instances(others, view_layer.depsgraph, self.displacing, by_nodes)
            made = assemblies.read([objects[index] for index in placing], view_layer.depsgraph)
        self.measures |= {key: found[obj.session_uid] for key, obj in zip(keys, objects, strict=True)}
        self.assemblies |= {keys[index]: each for index, each in zip(placing, made, strict=True)}
        self._watched.update(*(each.depends_on for each in made))

    def outdated(self, view_layer: ViewLayer, table: ObjectTable, changes: Changes, doubt_all: bool) -> list[int]:
        """The assemblies whose sources have changed, or that no object has any more."""
        moved = changes.moved | changes.regrouped | changes.touched
        if not (self.assemblies and (doubt_all or self.watches(moved) or self.watches(changes.reshaped))):
            return []
        keys, first = np.unique(table.contents, return_index=True)
        owners, found = dict(zip(keys.tolist(), first.tolist(), strict=True)), []
        for key, known in self.assemblies.items():
            is_outdated = key not in owners or not known.depends_on.isdisjoint(changes.reshaped)
            if not is_outdated and (doubt_all or not known.depends_on.isdisjoint(moved)):
                is_outdated = assemblies.outline_of(table.objects[owners[key]], view_layer.depsgraph) != known.outline
            if is_outdated:
                found.append(key)
        return found


@contextmanager
def _shown(view_layer: ViewLayer, hidden: list[Object]) -> Iterator[None]:
    """Show objects that we hid for the length of this block: Blender lists no instances of a hidden one."""
    hiding.set_hidden(view_layer, [], hidden)
    view_layer.update()
    try:
        yield
    finally:
        hiding.set_hidden(view_layer, hidden, [])
