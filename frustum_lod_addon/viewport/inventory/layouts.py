"""The pieces of instances, emitters and tiled meshes, in their own space. Equal contents share them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ...blender import bulk, marks, measure, render_only
from ...core.arrays import Array
from ...core.parts import IDENTITY, Entry, Parts
from ...levels import eligibility
from ...levels.chains import LevelMesh
from ...levels.reasons import Reason
from ...levels.tasks import MOST_TILED_USES
from . import appearance
from .chain_finder import ChainFinder
from .contents import Contents
from .object_table import ObjectTable

# Past this many in all, the assemblies that have the most stay whole.
MOST_PARTS = 1_000_000


@dataclass(eq=False, slots=True)
class Shape:
    """What a part shows: an object, an emitter's own surface, or a tile of either."""

    source: Object
    mesh: Any = None  # without one, it is drawn at full detail as Blender evaluates its source
    materials: tuple[Any, ...] = ()
    chain: int = -1  # a row of the catalogue
    bounds: Any = None
    triangles: int = 0
    reason: Reason | None = None  # why it has no chain
    tile: LevelMesh | None = None  # in place of a mesh
    is_surface: bool = False  # it leaves out what its source emits

    @classmethod
    def of_row(cls, table: ObjectTable, row: int, chain: int, depsgraph: Depsgraph) -> "Shape":
        obj = table.objects[row]
        if table.draws_stored_mesh[row]:
            return cls(obj, obj.data, bulk.materials_of(obj), chain)
        return cls(obj, None, bulk.drawn_materials(obj, depsgraph), chain)

    def numbers(self) -> tuple[int, ...]:
        uids = self.source.session_uid, (self.source.data or self.source).session_uid
        return self.chain, self.triangles, *uids, self.tile is not None, appearance.is_special(self.source)


class Layouts:
    """The owner of each part is a number of `ObjectTable.contents`."""

    def __init__(
        self, table: ObjectTable, chains: Array, contents: Contents, finder: ChainFinder, depsgraph: Depsgraph
    ) -> None:
        """`chains` has that of each row."""
        self.version, self._numbers = table.versions.now, dict[Shape, int]()
        self._finder, self._depsgraph, self._displacing = finder, depsgraph, contents.displacing
        self.problems = {key: each.problem for key, each in contents.assemblies.items() if each.problem}
        self.depends_on = {key: each.depends_on for key, each in contents.assemblies.items()}
        self._shape_of, self._tiles_of = cache(self._read_shape), cache(self._read_tiles)
        self.parts = Parts.of([*self._assemblies(table, contents), *self._tiled_objects(table, chains)])
        self.shapes, self.reasons = list(self._numbers), [each.reason for each in self._numbers]
        self.columns = np.array([each.numbers() for each in self.shapes], np.int64).reshape(-1, 6).T

    def has_lost_any(self) -> bool:
        """Whether a data-block of some shape has been deleted."""
        blocks = (block for each in self.shapes for block in (each.source, each.mesh, *each.materials))
        return not all(map(marks.exists, filter(None, blocks)))

    def _assemblies(self, table: ObjectTable, contents: Contents) -> Iterator[Entry]:
        keys, first, counts = np.unique(table.contents, return_index=True, return_counts=True)
        wanted, total = np.flatnonzero(np.isin(keys, list(contents.assemblies))), 0
        found = zip(keys[wanted].tolist(), first[wanted].tolist(), counts[wanted].tolist(), strict=True)
        for key, row, uses in sorted(found, key=lambda each: each[2] * contents.assemblies[each[0]].count):
            assembly, owner = contents.assemblies[key], table.objects[row]
            if (total := total + uses * assembly.count) > MOST_PARTS:
                self.problems[key] = Reason.TOO_MANY_PARTS
            if key in self.problems:
                continue
            for source, places in assembly.layout.items():
                yield from self._entries(key, self._shape_of(source, source in assembly.compound), places, uses)
            if table.emits[row] and owner.show_instancer_for_viewport:
                surface = replace(self._shape_of(owner, False), is_surface=True, mesh=None)
                yield from self._entries(key, surface, IDENTITY, uses)

    def _tiled_objects(self, table: ObjectTable, chains: Array) -> Iterator[Entry]:
        has_tiles = np.array([*(bool(chain.tiles) for chain in self._finder.catalogue.chains), False])
        rows = np.flatnonzero(has_tiles[chains])
        for row in rows[np.bincount(chains[rows])[chains[rows]] <= MOST_TILED_USES].tolist():
            shape = Shape.of_row(table, row, int(chains[row]), self._depsgraph)
            yield from self._entries(table.contents[row], shape, IDENTITY, 1)

    def _entries(self, key: int, shape: Shape, places: Array, uses: int) -> Iterator[Entry]:
        for each in (uses * len(places) <= MOST_TILED_USES and self._tiles_of(shape)) or [shape]:
            yield key, self._numbers.setdefault(each, len(self._numbers)), each.bounds, places

    def _read_shape(self, source: Object, is_compound: bool) -> Shape:
        if is_compound:
            return Shape(source, bounds=measure.UNKNOWN, reason=Reason.NESTED_INSTANCES)
        evaluated: Any = source.evaluated_get(self._depsgraph)
        bounds = measure.UNKNOWN if render_only.has_more(source, self._displacing) else measure.own_bounds(evaluated)
        shape = Shape(source, bounds=bounds, triangles=measure.counts_of(evaluated.data)[measure.TRIANGLES])
        if appearance.is_special(source):
            return replace(shape, reason=Reason.OWN_DISPLAY)
        is_deformed = source.parent and source.parent_type in ("ARMATURE", "LATTICE")
        if not (bulk.is_reshaped(source) or bulk.mesh_of(source).is_editmode or is_deformed):
            shape.mesh = source.data
        mesh, shape.materials = shape.mesh or evaluated.data, bulk.materials_of(evaluated)
        chain, why = self._finder.find(source, mesh, eligibility.of_surface(source))
        shape.reason = (
            self._finder.reason_against(chain, mesh, shape.materials) if chain >= 0 else why or Reason.NO_LEVELS
        )
        shape.chain = -1 if shape.reason else chain
        return shape

    def _read_tiles(self, shape: Shape) -> list[Shape]:
        catalogue, found = self._finder.catalogue, []
        for tile in catalogue.chains[shape.chain].tiles if shape.chain >= 0 else ():
            own = catalogue.tile_rows[tile], tile.bounds, tile.full.triangles
            found.append(Shape(shape.source, None, shape.materials, *own, tile=tile.full))
        return found
