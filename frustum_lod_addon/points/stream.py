"""The points of a COPC file for any choice of nodes, through one cache of bounded size."""

from collections import OrderedDict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core import InputError
from ..core.arrays import Array, extent
from . import patches
from .copc import Copc
from .patches import Patch, Points
from .source import AXES, COLOURS, known_columns
from .source import NORMALS as NORMAL_NAMES

PREVIEW_POINTS = 20_000
# In LAS, such a point counts as deleted.
_WITHHELD = 0b100
_READ_POINTS = 500_000

_cache: OrderedDict[tuple["Stream", int], Patch] = OrderedDict()


class Stream:
    """Positions are float32, in the file's units, from `anchor`: a place amid the points, whatever strays there are."""

    def __init__(self, path: Path) -> None:
        self.file = Copc(path)
        tree, header = self.file.tree, self.file.header
        self.count = int(tree.counts.sum())
        self.top = np.arange(min(int(np.searchsorted(tree.counts.cumsum(), PREVIEW_POINTS)) + 1, len(tree.counts)))
        sample = np.concatenate(self.file.read(self.top.tolist()))
        sample = sample[:: max(1, len(sample) // (4 * PREVIEW_POINTS))]
        places = self._places(sample)
        self.anchor = np.median(places, axis=0)
        self.usual_bounds = np.percentile(places, (1, 99), axis=0, method="nearest")

        # Headers are often a little off, and sometimes far off.
        stated = np.array([header.mins, header.maxs]) + np.array([[-1], [1]]) * tree.spacings[0]
        if (stated[0] <= extent(places)[0]).all() and (stated[1] >= extent(places)[1]).all():
            tree = replace(tree, bounds=np.clip(tree.bounds, *stated))
        self.tree = tree

        names = sample.dtype.names or ()
        self._brightest = max(int(sample[name].max()) for name in COLOURS) if "red" in names else 0
        self._normals = [names[index] for name in NORMAL_NAMES if (index := known_columns(list(names)).get(name))]
        self.has_colour = self._brightest > 0
        self.intensities = np.percentile(sample["intensity"], (2, 98))
        self.classes = np.unique(sample["classification"])
        leaves = np.flatnonzero((tree.children < 0).all(axis=1))
        middle = np.searchsorted(tree.counts[leaves].cumsum(), tree.counts[leaves].sum() / 2)
        size = float(np.ptp(self.usual_bounds, axis=0).max())
        self._finest = min(float(tree.spacings[leaves[middle]]), size / 128 or np.inf) if size else 0.01

    def load(self, rows: Array, ration: float = np.inf) -> Array:
        """Load nodes, in the given order, until about `ration` points have been read. Returns the rows at hand."""
        missing = np.array([(self, row) not in _cache for row in rows.tolist()], bool)
        counts = self.tree.counts[rows] * missing
        before = counts.cumsum() - counts
        wanted = missing & (before < ration)
        groups = before[wanted] // _READ_POINTS
        for group in np.split(rows[wanted], np.flatnonzero(np.diff(groups)) + 1) if wanted.any() else ():
            for row, records in zip(group.tolist(), self.file.read(group.tolist()), strict=True):
                _cache[self, row] = self._patch(row, records)
        ready = rows[~missing | wanted]
        # Children go before their parents, so that none is ever cached without its ancestors.
        for row in np.sort(ready)[::-1].tolist():
            _cache.move_to_end((self, row))
        return ready

    def unread(self, rows: Array) -> int:
        return sum(int(self.tree.counts[row]) for row in rows.tolist() if (self, row) not in _cache)

    def points(self, rows: Array, limit: int) -> Points:
        """Each point of these loaded nodes once, sized by the finest of them that it lies in."""
        chosen = np.zeros(len(self.tree.counts) + 1, bool)  # the last stands for no child
        chosen[rows] = True
        parts = [patches.take(_cache[self, 0].points, slice(0))]
        for row in np.sort(rows).tolist():
            parts += map(_cache[self, row].octant, np.flatnonzero(~chosen[self.tree.children[row]]))
        points = patches.join(parts)
        if (excess := len(points["position"]) / max(limit, 1)) > 1:
            points = patches.take(points, (np.arange(max(limit, 1)) * excess).astype(np.int64))
            points["spacing"] *= excess**0.5
        return points

    def _places(self, records: Array) -> Array:
        header = self.file.header
        return np.stack([records[axis] for axis in AXES], axis=1) * header.scales + header.offsets

    def _patch(self, row: int, records: Array) -> Patch:
        if (withheld := records["classification_flags"] & _WITHHELD).any():
            records = records[withheld == 0]
        points = {
            "position": (self._places(records) - self.anchor).astype(np.float32),
            "intensity": records["intensity"],
            "classification": records["classification"],
        }
        if self.has_colour:
            colours = np.full((len(records), 4), 255, np.uint8)
            for index, name in enumerate(COLOURS):
                colours[:, index] = records[name] >> 8 if self._brightest > 255 else np.minimum(records[name], 255)
            points["colour"] = colours
        if self._normals:
            points["normal"] = np.stack([records[name] for name in self._normals], axis=1).astype(np.float32)
        level, *cell = self.file.keys[row].tolist()
        if row:
            octant = sum((number & 1) << axis for axis, number in enumerate(cell))
            points = patches.join([points, _cache[self, int(self.tree.parents[row])].octant(octant)])
        side = self.file.side * 0.5**level
        # Where nothing finer exists, a lone point stays of a size with the rest of the cloud.
        limits = np.where(self.tree.children[row] >= 0, 4 * self.tree.spacings[row], 32 * self._finest)
        return Patch.of(points, self.file.corner - self.anchor + np.array(cell) * side, side, limits, self._finest)


def of(path: Path) -> Stream:
    """The same stream, while the file is the same."""
    try:
        status = path.stat()
    except OSError:
        raise InputError(f"{path}: no such file") from None
    return _open(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1024)
def _open(path: Path, _size: int, _modified: int) -> Stream:
    return Stream(path)


def trim(limit: int) -> None:
    """Drop the patches that were used longest ago, down to this many points."""
    held = sum(map(len, _cache.values()))
    while _cache and (held > limit or not limit):
        held -= len(_cache.popitem(last=False)[1])
