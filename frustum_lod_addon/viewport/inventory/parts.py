"""The table of parts. A part is one mesh at one place: a member of a collection instance, a particle, or a tile."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from bpy.types import Depsgraph, Material, Object

from ...blender import bulk, measure
from ...core.arrays import Array, stretches
from ...core.boxes import Boxes
from ...core.levels import UNTAGGED
from ...levels.generator import MOST_TILED_USES
from ...levels.reasons import Reason
from . import shapes
from .assemblies import Assembly
from .chain_index import ChainIndex
from .contents import Contents
from .object_table import ObjectTable, carried
from .placements import Placements
from .shapes import Kind, Shape

# Past this many in all, the assemblies that have the most stay whole.
MOST_PARTS = 1_000_000
_IDENTITY = np.identity(4)[None]
Layout = tuple[Array, Array, Array]  # the rows of some owners, and the shape and the matrix of each part of one


class Parts:
    def __init__(self, row_count: int, found: list[Shape], layouts: list[Layout], problems: dict[int, Reason]) -> None:
        """`problems` says, by the owner's contents, why it has no parts."""
        self.shapes, self.problems = found, problems
        self.depends_on: dict[int, frozenset[int]] = {}  # as each assembly has it
        self.ready: Array = np.zeros(row_count, bool)  # the rows whose parts are listed, and up to date
        none = np.empty(0, np.int64)
        columns: list[Layout] = [(none, none, _IDENTITY[:0])]
        for rows, numbers, matrices in layouts:
            self.ready[rows] = True
            columns.append(
                (np.repeat(rows, len(numbers)), np.tile(numbers, len(rows)), np.tile(matrices, (len(rows), 1, 1)))
            )
        # For each part
        self.owners, self.numbers, self._local = map(np.concatenate, zip(*columns, strict=True))
        self.matrices: Array = self._local.copy()
        self.stretches: Array = np.zeros(len(self.owners))
        self.tags: Array = np.full(len(self.owners), UNTAGGED, np.int8)  # the level last drawn
        # For each shape
        self.chains = np.array([shape.chain for shape in found], np.int64)
        self.triangles = np.array([shape.triangles for shape in found], np.int64)
        self.is_tile = np.array([shape.kind is Kind.TILE for shape in found], bool)
        self.is_special = np.array([shape.is_special for shape in found], bool)
        self.sources = np.array([shape.source.session_uid for shape in found], np.int64)
        self.reasons = [shape.reason for shape in found]
        self._bounds = np.array([shape.bounds for shape in found]).reshape(-1, 2, 3)
        self.boxes = Boxes.placed(self._bounds[self.numbers], self.matrices)
        self._placed_at = -1
        self.clock = 0  # rises whenever parts are placed

    def carry(self, stay: Array, added: int) -> None:
        """Follow the table, as it loses and gains rows. The parts of a lost row get the owner -1."""
        self.ready = carried(self.ready, stay, added, False)
        self.owners = np.r_[np.where(stay, np.cumsum(stay) - 1, -1), -1][self.owners]

    def of(self, rows: Array) -> Array:
        """The parts of the rows in this mask."""
        return np.flatnonzero(np.append(rows & self.ready, False)[self.owners])

    def follow(self, placements: Placements) -> None:
        """Place the parts whose owners have moved."""
        if self._placed_at == placements.clock or not len(self.owners):
            return
        if len(moved := self.of(placements.placed_at > self._placed_at)):
            self.clock += 1
            matrices = self.matrices[moved] = placements.matrices[self.owners[moved]] @ self._local[moved]
            boxes = Boxes.placed(self._bounds[self.numbers[moved]], matrices)
            # One whose own bounds are unknown lies within those of its owner.
            unknown = np.flatnonzero(np.isnan(boxes.radii))
            boxes[unknown] = placements.boxes[self.owners[moved[unknown]]]
            self.boxes[moved], self.stretches[moved] = boxes, stretches(matrices)
        self._placed_at = placements.clock


def read(
    table: ObjectTable, contents: Contents, index: ChainIndex, depsgraph: Depsgraph, displacing: set[Material]
) -> Parts:
    numbers: dict[Shape, int] = {}
    layouts: list[Layout] = []
    problems = {key: each.problem for key, each in contents.assemblies.items() if each.problem}
    of_source = cache(partial(shapes.of_source, index=index, depsgraph=depsgraph, displacing=displacing))
    tiles_of = cache(partial(shapes.tiles_of, index=index))

    def lay_out(rows: Array, shape: Shape, matrices: Array) -> None:
        pieces = (len(rows) * len(matrices) <= MOST_TILED_USES and tiles_of(shape)) or [shape]
        own = np.array([numbers.setdefault(each, len(numbers)) for each in pieces])
        layouts.append((rows, np.tile(own, len(matrices)), np.repeat(matrices, len(own), axis=0)))

    order = np.argsort(table.contents, kind="stable")
    keys = np.array([key for key in contents.assemblies if key not in problems], np.int64)
    starts, ends = (np.searchsorted(table.contents[order], keys, side) for side in ("left", "right"))
    counts = (ends - starts) * np.array([len(contents.assemblies[key].numbers) for key in keys.tolist()], np.int64)
    by_count = np.argsort(counts, kind="stable")
    for place, total in zip(by_count.tolist(), counts[by_count].cumsum().tolist(), strict=True):
        assembly, rows = contents.assemblies[keys[place]], order[starts[place] : ends[place]]
        if total > MOST_PARTS:
            problems[int(keys[place])] = Reason.TOO_MANY_PARTS
            continue
        for source, matrices in _by_source(assembly):
            lay_out(rows, shapes.of_compound(source) if source in assembly.compound else of_source(source), matrices)
        if len(rows) and table.emits[rows[0]] and (owner := table.objects[rows[0]]).show_instancer_for_viewport:
            lay_out(rows, replace(of_source(owner), kind=Kind.SURFACE, mesh=None), _IDENTITY)

    is_tiled = np.array([*(bool(chain.tiles) for chain in index.catalogue.chains), False])
    tiled = np.flatnonzero(is_tiled[index.rows])
    for row in tiled[np.bincount(index.rows[tiled])[index.rows[tiled]] <= MOST_TILED_USES].tolist():
        obj = table.objects[row]
        materials = bulk.materials_of(obj if table.plain[row] else obj.evaluated_get(depsgraph))
        lay_out(
            np.array([row]),
            Shape(Kind.MESH, obj, measure.UNKNOWN, materials=materials, chain=int(index.rows[row])),
            _IDENTITY,
        )
    parts = Parts(len(table.uids), list(numbers), layouts, problems)
    parts.depends_on = {key: each.depends_on for key, each in contents.assemblies.items()}
    return parts


def _by_source(assembly: Assembly) -> list[tuple[Object, Array]]:
    order = np.argsort(assembly.numbers, kind="stable")
    ends = np.bincount(assembly.numbers, minlength=len(assembly.sources)).cumsum()
    return list(zip(assembly.sources, np.split(assembly.matrices[order], ends[:-1]), strict=False))
