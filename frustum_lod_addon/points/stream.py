"""The points that a filter keeps of a survey, for any choice of nodes, through one cache of bounded size."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from ..core.octree import Octree
from . import patches
from .errands import Errand
from .filters import WITHHELD, Filter
from .patches import Patch, Points
from .source import COLOURS
from .survey import Survey

_cache: OrderedDict[tuple["Stream", int], Patch] = OrderedDict()
_AT_ONCE = 16
_one_at_a_time, _is_free = threading.Lock(), threading.Event()
_is_free.set()


class Stream:
    """Positions are float32, in the files' units, from the survey's anchor."""

    def __init__(self, survey: Survey, shown: Filter) -> None:
        self.survey, self.filter = survey, shown
        self.in_crop = shown.reaches(survey.tree.bounds)
        # The points that the filter keeps of each node, or -1 until it has been read.
        self._kept = np.where(self.in_crop, -1, 0) if shown else survey.tree.counts
        self.problem = ""  # why loading has stopped for now
        self._loading: dict[int, Errand] = {}

    def tree(self) -> Octree:
        """With the counts that the filter leaves. A node that was never read has the share that its parent has."""
        whole = self.survey.tree
        if not self.filter:
            return whole
        is_known = (self._kept >= 0) & (whole.counts > 0)
        shares, levels = np.where(is_known, self._kept / whole.counts.clip(min=1), 1), self.survey.keys[:, 0]
        for level in range(1, levels.max() + 1):
            rows = np.flatnonzero((levels == level) & ~is_known)
            shares[rows] = shares[whole.parents[rows]]
        return replace(whole, counts=np.where(self._kept >= 0, self._kept, whole.counts * shares).astype(np.int64))

    def is_counted(self, rows: Array) -> bool:
        return bool((self._kept[rows] >= 0).all())

    def load(self, rows: Array) -> Array:
        """Load these nodes, of which parents come first."""
        for row, records in self.survey.read(rows[[(self, row) not in _cache for row in rows.tolist()]]):
            _cache[self, row] = self._patch(row, records, _cache.get((self, int(self.survey.tree.parents[row]))))
        return self.at_hand(rows)

    def load_soon(self, rows: Array) -> Array:
        """Have other threads load them, and return those at hand. Call again until all are, or `problem` is set."""
        for row, errand in [pair for pair in self._loading.items() if pair[1].is_over]:
            del self._loading[row]
            if not errand.error and self.has_parent_of(row):
                _cache[self, row] = errand.result
        ready, failed = self.at_hand(rows), [each for each in self._loading.values() if each.error]
        self.problem = ""
        try:
            for each in failed:
                each.check()
        except InputError as error:
            self.problem = str(error)
        waiting = (row for row in rows.tolist() if (self, row) not in _cache and row not in self._loading)
        for row in waiting if len(ready) < len(rows) and not failed else ():
            if len(self._loading) >= _AT_ONCE:
                break
            if self.has_parent_of(row) or int(self.survey.tree.parents[row]) in self._loading:
                parent = int(self.survey.tree.parents[row])
                self._loading[row] = Errand(
                    partial(self._load_one, row, _cache.get((self, parent), self._loading.get(parent)))
                )
        return ready

    def at_hand(self, rows: Array) -> Array:
        """Those that are loaded. They count as used now."""
        ready = rows[[(self, row) in _cache for row in rows.tolist()]]
        # Children go before their parents, so that none is ever cached without its ancestors.
        for row in np.sort(ready)[::-1].tolist():
            _cache.move_to_end((self, row))
        return ready

    def has_parent_of(self, row: int) -> bool:
        return (parent := int(self.survey.tree.parents[row])) < 0 or (self, parent) in _cache

    def pieces(self, rows: Array) -> list[tuple[int, Patch, list[slice]]]:
        """For each of these loaded nodes, the runs of its patch that no child among them covers."""
        tree, rows, found = self.survey.tree, np.sort(rows), []
        chosen = np.zeros(len(tree.counts) + 1, bool)  # the last stands for no child
        chosen[rows] = True
        for row, is_bare in zip(rows.tolist(), (~chosen[tree.children[rows]]).tolist(), strict=True):
            if runs := _cache[self, row].runs(is_bare):
                found.append((row, _cache[self, row], runs))
        return found

    def points(self, rows: Array, limit: int, least: Array | None = None) -> Points:
        """Each point of these loaded nodes once, sized by the finest of them that it lies in, or by row at `least`."""
        nothing = self._attributes(np.zeros(0, self.survey.files[0].kind), np.zeros((0, 3)))
        parts = [nothing | {"spacing": np.zeros(0, np.float32)}]
        for row, patch, runs in self.pieces(rows):
            for part in (patches.take(patch.points, run) for run in runs):
                parts.append(part if least is None else part | {"spacing": np.maximum(part["spacing"], least[row])})
        points = patches.join(parts)
        if (excess := len(points["position"]) / max(limit, 1)) > 1:
            points = patches.take(points, (np.arange(max(limit, 1)) * excess).astype(np.int64))
            points["spacing"] *= excess**0.5
        return points

    def _load_one(self, row: int, parent: Patch | Errand | None) -> Patch:
        file, own = self.survey.file_of(row), [self.survey.own_row(row)]
        _is_free.wait()
        [records] = file.read(own)
        above = parent.wait() if isinstance(parent, Errand) else parent
        # More threads would only take Python's lock from the window more often.
        with _one_at_a_time:
            _is_free.wait()
            return self._patch(row, records, above)

    def _attributes(self, records: Array, places: Array) -> Points:
        survey = self.survey
        points = {
            "position": (places - survey.anchor).astype(np.float32),
            "intensity": records["intensity"],
            "classification": records["classification"],
        }
        if survey.has_colour:
            colours = np.full((len(records), 4), 255, np.uint8)
            for index, name in enumerate(COLOURS):
                colours[:, index] = records[name] >> 8 if survey.brightest > 255 else np.minimum(records[name], 255)
            points["colour"] = colours
        if survey.normals:
            points["normal"] = np.stack([records[name] for name in survey.normals], axis=1).astype(np.float32)
        return points

    def _patch(self, row: int, records: Array, parent: Patch | None) -> Patch:
        survey, tree, file = self.survey, self.survey.tree, self.survey.file_of(row)
        places, kept = file.places(records), records["classification_flags"] & WITHHELD == 0
        if self.filter:
            kept &= self.filter.keeps(records, places)
            self._kept[row] = np.count_nonzero(kept)
        points = self._attributes(records, places)
        if file.warp:
            points["in_cube"] = (file.own_places(records) - file.corner).astype(np.float32)
        points = points if kept.all() else patches.take(points, np.flatnonzero(kept))
        level, *cell = survey.keys[row].tolist()
        if parent is not None:
            octant = sum((number & 1) << axis for axis, number in enumerate(cell))
            points = patches.join([points, parent.octant(octant)])
        side = file.side * 0.5**level
        # Where nothing finer exists, a lone point stays of a size with the rest of the cloud.
        limits = np.where(tree.children[row] >= 0, 4 * tree.spacings[row], 32 * survey.finest)
        corner = 0 if file.warp else file.corner - survey.anchor
        return Patch.of(points, corner + np.array(cell) * side, side, limits, survey.finest)


@lru_cache(maxsize=256)
def of(survey: Survey, shown: Filter) -> Stream:
    """The same stream, while the survey and the filter are the same."""
    return Stream(survey, shown)


@contextmanager
def loading_held() -> Iterator[None]:
    """The threads that load begin no work meanwhile, which would take turns with this one."""
    _is_free.clear()
    try:
        yield
    finally:
        _is_free.set()


def trim(limit: int) -> None:
    """Drop the patches that were used longest ago, down to this many points."""
    held = sum(map(len, _cache.values()))
    while _cache and (held > limit or not limit):
        held -= len(_cache.popitem(last=False)[1])
