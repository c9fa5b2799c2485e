"""The points that a filter keeps of a survey, for any choice of nodes, through one cache of bounded size."""

from collections import OrderedDict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..core.arrays import Array
from ..core.octree import Octree
from . import patches
from .filters import WITHHELD, Filter
from .patches import Patch, Points
from .source import COLOURS
from .survey import Survey

_cache: OrderedDict[tuple["Stream", int], Patch] = OrderedDict()


class Stream:
    """Positions are float32, in the files' units, from the survey's anchor."""

    def __init__(self, survey: Survey, shown: Filter) -> None:
        self.survey, self.filter = survey, shown
        self.in_crop = shown.reaches(survey.tree.bounds)
        # The points that the filter keeps of each node, or -1 until it has been read.
        self._kept = np.where(self.in_crop, -1, 0) if shown else survey.tree.counts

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

    def load(self, rows: Array, ration: float = np.inf) -> Array:
        """Load nodes, in the given order, until about `ration` points have been read. Returns the rows at hand."""
        missing = np.array([(self, row) not in _cache for row in rows.tolist()], bool)
        counts = self.survey.tree.counts[rows] * missing
        wanted = missing & (counts.cumsum() - counts < ration)
        for row, records in self.survey.read(rows[wanted]):
            _cache[self, row] = self._patch(row, records)
        ready = rows[~missing | wanted]
        # Children go before their parents, so that none is ever cached without its ancestors.
        for row in np.sort(ready)[::-1].tolist():
            _cache.move_to_end((self, row))
        return ready

    def unread(self, rows: Array) -> int:
        return sum(int(self.survey.tree.counts[row]) for row in rows.tolist() if (self, row) not in _cache)

    def points(self, rows: Array, limit: int) -> Points:
        """Each point of these loaded nodes once, sized by the finest of them that it lies in."""
        tree = self.survey.tree
        chosen = np.zeros(len(tree.counts) + 1, bool)  # the last stands for no child
        chosen[rows] = True
        nothing = self._attributes(np.zeros(0, self.survey.files[0].kind), np.zeros((0, 3)))
        parts = [nothing | {"spacing": np.zeros(0, np.float32)}]
        for row in np.sort(rows).tolist():
            parts += map(_cache[self, row].octant, np.flatnonzero(~chosen[tree.children[row]]))
        points = patches.join(parts)
        if (excess := len(points["position"]) / max(limit, 1)) > 1:
            points = patches.take(points, (np.arange(max(limit, 1)) * excess).astype(np.int64))
            points["spacing"] *= excess**0.5
        return points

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

    def _patch(self, row: int, records: Array) -> Patch:
        survey, tree, file = self.survey, self.survey.tree, self.survey.file_of(row)
        places, kept = file.places(records), records["classification_flags"] & WITHHELD == 0
        if self.filter:
            kept &= self.filter.keeps(records, places)
            self._kept[row] = np.count_nonzero(kept)
        points = self._attributes(records, places)
        points = points if kept.all() else patches.take(points, np.flatnonzero(kept))
        level, *cell = survey.keys[row].tolist()
        if level:
            octant = sum((number & 1) << axis for axis, number in enumerate(cell))
            points = patches.join([points, _cache[self, int(tree.parents[row])].octant(octant)])
        side = file.side * 0.5**level
        # Where nothing finer exists, a lone point stays of a size with the rest of the cloud.
        limits = np.where(tree.children[row] >= 0, 4 * tree.spacings[row], 32 * survey.finest)
        return Patch.of(points, file.corner - survey.anchor + np.array(cell) * side, side, limits, survey.finest)


@lru_cache(maxsize=256)
def of(survey: Survey, shown: Filter) -> Stream:
    """The same stream, while the survey and the filter are the same."""
    return Stream(survey, shown)


def trim(limit: int) -> None:
    """Drop the patches that were used longest ago, down to this many points."""
    held = sum(map(len, _cache.values()))
    while _cache and (held > limit or not limit):
        held -= len(_cache.popitem(last=False)[1])
