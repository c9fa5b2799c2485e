"""Sort points into an octree, on disk until a subtree fits in memory.

Levels are filled from the bottom: a node takes from its children the point nearest the centre of each of its cells.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...core import InputError, morton
from ...core.arrays import Array
from ...jobs.progress import Progress
from .encoding import Encoding
from .spilling import Spill
from .writing import Key, Node, Writer

LEAF = 30_000
IN_MEMORY = 1_500_000
MAX_LEVEL = 24
MAX_COINCIDENT = 20_000_000

_ROOT = (0, 0, 0, 0)
_SPLIT_LEVELS = 4
_CELLS = 8**_SPLIT_LEVELS
_FINE = 4  # bits that place a point within its cell
# Each thread holds a subtree. Compression, the larger part of the work, uses every core.
_THREADS = min(os.cpu_count() or 1, 6)

Item = TypeVar("Item")
Result = TypeVar("Result")


def build(plan: Encoding, spills: Sequence[Spill], folder: Path, writer: Writer, progress: Progress) -> None:
    def encoded(item: tuple[Spill, Path, np.dtype[np.void]]) -> Array:
        spill, file, kind = item
        batch = np.fromfile(file, kind)
        file.unlink()
        return plan.encode(spill, batch)

    with ThreadPoolExecutor(_THREADS) as pool:
        builder = _Builder(plan, folder, writer, pool, progress)
        batches = builder.ahead(encoded, ((spill, *file) for spill in spills for file in spill.files))
        writer.spacing = plan.side / builder.grid
        writer.add([(_ROOT, builder.on_disk(_ROOT, batches, plan.count))])


class _Runs:
    """Batches in one file, each sorted by cell, so that a range of cells is one read from each."""

    def __init__(self, path: Path, kind: np.dtype[np.void], batches: Iterable[tuple[Array, Array]]) -> None:
        self._path, self._kind = path, kind
        tables, written = [], 0
        with path.open("wb") as file:
            for records, starts in batches:
                file.write(records.view(np.uint8).data)
                tables.append(starts + written)
                written += len(records)
        self._starts = np.array(tables)
        self.starts = (self._starts - self._starts[:, :1]).sum(axis=0)

    def read(self, first: int, last: int) -> Iterator[Array]:
        for start, end in self._starts[:, (first, last)].tolist():
            if end > start:
                yield np.fromfile(self._path, self._kind, end - start, offset=start * self._kind.itemsize)

    def close(self) -> None:
        self._path.unlink()


class _Builder:
    """Each method that builds a subtree returns the points of its top node, which its parent still draws from."""

    def __init__(
        self, plan: Encoding, folder: Path, writer: Writer, pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self.plan, self.folder, self.writer, self.pool, self.progress = plan, folder, writer, pool, progress
        self.grid = _grid_for(plan)
        self._sorted_count = 0

    def ahead(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` on the threads, in order, with only a few results waiting."""
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(self.pool.submit(work, item))
            if len(waiting) > _THREADS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def on_disk(self, key: Key, batches: Iterable[Array], count: int) -> Array:
        if key[0] >= MAX_LEVEL:
            if count > MAX_COINCIDENT:
                raise InputError(f"{count:,} points lie at one place, and the limit is {MAX_COINCIDENT:,}")
            return _joined(list(batches))
        sorted_batches = self._counted(self.ahead(lambda batch: self._sorted(key, batch), batches))
        with closing(_Runs(self.folder / f"level-{key[0]}", self.plan.kind, sorted_batches)) as runs:

            def small(part: tuple[Key, int, int]) -> tuple[Array, list[Node]]:
                finished: list[Node] = []
                return self._in_memory(part[0], _joined(list(runs.read(*part[1:]))), finished), finished

            def size(first: int, last: int) -> int:
                return int(runs.starts[last] - runs.starts[first])

            def subtree(part: Key, first: int, last: int) -> Array:
                if size(first, last) > IN_MEMORY:
                    return self.on_disk(part, runs.read(first, last), size(first, last))
                top, finished = next(built)
                self.writer.add(finished)
                self._report()
                return top

            parts = _parts(key, 0, _CELLS, runs.starts, IN_MEMORY)
            built = self.ahead(small, (part for part in parts if size(*part[1:]) <= IN_MEMORY))
            return self._merge(key, 0, _CELLS, runs.starts, IN_MEMORY, subtree, self.writer.add)

    def _in_memory(self, key: Key, records: Array, finished: list[Node]) -> Array:
        if len(records) <= LEAF or key[0] >= MAX_LEVEL:
            return records
        records, starts = self._sorted(key, records)

        def subtree(part: Key, first: int, last: int) -> Array:
            return self._in_memory(part, records[starts[first] : starts[last]], finished)

        return self._merge(key, 0, _CELLS, starts, LEAF, subtree, finished.extend)

    def _merge(
        self,
        key: Key,
        first: int,
        last: int,
        starts: Array,
        limit: int,
        subtree: Callable[[Key, int, int], Array],
        finish: Callable[[list[Node]], None],
    ) -> Array:
        if _is_part(key, first, last, starts, limit):
            return subtree(key, first, last)
        raised, nodes = [], []
        for child, start, end in _children(key, first, last, starts):
            records = self._merge(child, start, end, starts, limit, subtree, finish)
            chosen = self._sample(child, records)
            raised.append(_taken(records, np.flatnonzero(chosen)))
            nodes.append((child, _taken(records, np.flatnonzero(~chosen))))
        finish(nodes)
        return _joined(raised)

    def _sample(self, key: Key, records: Array) -> Array:
        """In each of the parent's cells, the point nearest the centre."""
        per_side, middle = self.grid // 2, 1 << _FINE - 1
        cell, distance = np.zeros((2, len(records)), np.int32)
        for place in self.plan.cells(records, key, per_side << _FINE):
            cell = cell * per_side + (place >> _FINE)
            distance += ((place & 2 * middle - 1) - middle) ** 2
        ranked = (cell << 8 | distance).astype(np.int64) << 32 | np.arange(len(records))
        ranked.sort()
        chosen = np.zeros(len(records), bool)
        chosen[ranked[np.diff(ranked >> 40, prepend=-1) > 0] & 0xFFFFFFFF] = True
        return chosen

    def _sorted(self, key: Key, records: Array) -> tuple[Array, Array]:
        """Stable, since points compress best in the order in which they were scanned."""
        codes = morton.codes(self.plan.cells(records, key, 1 << _SPLIT_LEVELS)).astype(np.uint16)
        starts = np.r_[0, np.bincount(codes, minlength=_CELLS).cumsum()]
        return _taken(records, np.argsort(codes, kind="stable")), starts

    def _counted(self, batches: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
        for batch in batches:
            self._sorted_count += len(batch[0])
            self._report()
            yield batch

    def _report(self) -> None:
        done = min(self._sorted_count, self.plan.count) + 3 * self.writer.count
        self.progress(done / (4 * self.plan.count), "Building the index")


def _is_part(key: Key, first: int, last: int, starts: Array, limit: int) -> bool:
    return bool(last - first == 1 or starts[last] - starts[first] <= limit or key[0] >= MAX_LEVEL)


def _parts(key: Key, first: int, last: int, starts: Array, limit: int) -> Iterator[tuple[Key, int, int]]:
    """The subtrees, in the order in which `_merge` asks for them."""
    if _is_part(key, first, last, starts, limit):
        yield key, first, last
    else:
        for child in _children(key, first, last, starts):
            yield from _parts(*child, starts, limit)


def _children(key: Key, first: int, last: int, starts: Array) -> Iterator[tuple[Key, int, int]]:
    (level, x, y, z), step = key, (last - first) // 8
    for octant, start in enumerate(range(first, last, step)):
        if starts[start + step] > starts[start]:
            child = level + 1, 2 * x + (octant & 1), 2 * y + (octant >> 1 & 1), 2 * z + (octant >> 2)
            yield child, start, start + step


def _grid_for(plan: Encoding) -> int:
    """Cells along a node's side. A cloud that fills space, not surfaces, gets fewer, to keep its nodes small."""
    cells = np.clip((plan.sample - plan.corner) / plan.side * 8, 0, 7).astype(np.int32)
    return 32 if len(np.unique(morton.codes(cells.T))) > 0.6 * 8**3 else 128


def _opaque(records: Array) -> Array:
    """numpy copies records field by field, unless it cannot see the fields."""
    return records.view(f"V{records.itemsize}")


def _taken(records: Array, rows: Array) -> Array:
    return _opaque(records).take(rows).view(records.dtype)


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([_opaque(part) for part in parts]).view(parts[0].dtype)
