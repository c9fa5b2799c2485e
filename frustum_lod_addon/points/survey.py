"""One or more COPC files as one cloud: their nodes in one table, and what a sample of their points tells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..core import InputError
from ..core.arrays import Array, extent
from ..core.octree import Octree
from . import readers, remote
from .copc import Copc
from .ept import Ept
from .errands import Errand
from .nodes import NodeFile
from .remote import Place, Url
from .source import COLOURS, NORMALS, known_columns

PREVIEW_POINTS = 20_000
_READ_POINTS = 500_000
_opening: dict[tuple[Place, ...], Errand] = {}


class Survey:
    """`anchor` is a place amid the points, whatever strays there are. The files have points of one format."""

    def __init__(self, paths: Sequence[Place]) -> None:
        self.files = list(map(open_file, paths))
        self._starts = np.cumsum([0, *(len(file.keys) for file in self.files)])
        self.keys = np.concatenate([file.keys for file in self.files])
        share = PREVIEW_POINTS // len(self.files)
        tops, trees, samples, places = zip(*(_sampled(file, share) for file in self.files), strict=True)
        self.top = np.concatenate([start + rows for start, rows in zip(self._starts, tops, strict=False)])
        self.tree = tree = Octree.joined(trees)
        self.count = int(tree.counts.sum())
        sample, some = np.concatenate(samples), np.concatenate(places)
        self.anchor = np.median(some, axis=0)
        self.bounds = extent(tree.bounds[tree.roots].reshape(-1, 3))
        self.usual_bounds = np.percentile(some, (1, 99), axis=0, method="nearest")

        names = list(sample.dtype.names or ())
        self.brightest = max(int(sample[name].max()) for name in COLOURS) if "red" in names else 0
        self.normals = [names[index] for name in NORMALS if (index := known_columns(names).get(name))]
        self.has_colour = self.brightest > 0
        self.intensities = np.percentile(sample["intensity"], (2, 98))
        self.classes = np.unique(sample["classification"])
        leaves = np.flatnonzero((tree.children < 0).all(axis=1))
        middle = np.searchsorted(tree.counts[leaves].cumsum(), tree.counts[leaves].sum() / 2)
        size = float(np.ptp(self.usual_bounds, axis=0).max())
        self.finest = min(float(tree.spacings[leaves[middle]]), size / 128 or np.inf) if size else 0.01

    def file_of(self, row: int) -> NodeFile:
        return self.files[int(np.searchsorted(self._starts, row, "right")) - 1]

    def own_row(self, row: int) -> int:
        """Its row in its file."""
        return row - int(self._starts[np.searchsorted(self._starts, row, "right") - 1])

    def read(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """Each row with its LAS records, in the given order. Only so many are in memory at once."""
        owners = np.searchsorted(self._starts, rows, "right") - 1
        ends = np.diff(owners) | np.diff(self.tree.counts[rows].cumsum() // _READ_POINTS)
        for group in np.split(np.arange(len(rows)), np.flatnonzero(ends) + 1) if len(rows) else ():
            owner = owners[group[0]]
            read = self.files[owner].read((rows[group] - self._starts[owner]).tolist())
            yield from zip(rows[group].tolist(), read, strict=True)


def _sampled(file: NodeFile, count: int) -> tuple[Array, Octree, Array, Array]:
    """The top rows with this many points, the tree within the stated bounds, and some records with their places."""
    tree = file.tree
    top = np.arange(min(int(np.searchsorted(tree.counts.cumsum(), max(count, 1))) + 1, len(tree.counts)))
    sample = np.concatenate(file.read(top.tolist()))
    sample = sample[:: max(1, len(sample) // max(4 * count, 1))].copy()
    places = file.places(sample)
    # Headers are often a little off, and sometimes far off.
    stated = file.header.bounds + np.array([[-1], [1]]) * tree.spacings[0]
    if not file.warp and (stated[0] <= extent(places)[0]).all() and (stated[1] >= extent(places)[1]).all():
        tree = replace(tree, bounds=np.clip(tree.bounds, *stated))
    return top, tree, sample, places


def open_file(path: Place) -> NodeFile:
    return Ept(path) if isinstance(path, Url) and path.name.lower().endswith(".json") else Copc(path)


def of(*paths: Place) -> Survey:
    """The same survey, while the files are the same."""
    return _open(paths, tuple(map(_state_of, paths)))


def without_waiting(*paths: Place) -> Survey:
    """The same, but what is not in the cache is fetched by another thread, and `NotFetched` raised until it is."""
    if (opening := _opening.get(paths)) and not opening.is_over:
        opening.check()
        raise remote.NotFetched(f"{paths[0]}: is still being fetched")
    _opening.pop(paths, None)
    try:
        with remote.without_waiting():
            return of(*paths)
    except remote.NotFetched:
        _opening[paths] = Errand(partial(of, *paths))
        raise


def _state_of(path: Place) -> object:
    if isinstance(path, Url):
        with readers.blaming(path):
            return tuple(remote.version_of(path))
    try:
        return (status := path.stat()).st_size, status.st_mtime_ns
    except OSError as error:
        raise InputError(f"{error.filename}: no such file") from None


@lru_cache(maxsize=1024)
def _open(paths: tuple[Place, ...], _states: object) -> Survey:
    return Survey(paths)
