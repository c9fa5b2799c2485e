"""What a file of points in an octree has, whatever its format."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from ..core.octree import Octree
from .las_header import Header
from .remote import Place
from .source import AXES
from .warps import Warp

ENTRY = np.dtype([("key", "<i4", 4), ("offset", "<u8"), ("size", "<i4"), ("count", "<i4")])
MAX_NODES, MAX_NODE_POINTS, _MAX_LEVEL = 2_000_000, 25_000_000, 31


class NodeFile:
    """The tree and the places are reprojected if its URL says how. The cube, the keys and the records are its own."""

    path: Place
    header: Header
    kind: Any  # of its records
    made_from: dict[str, Any]
    converted_from = ""

    def read(self, rows: Sequence[int]) -> list[Array]:
        """The LAS records of each node."""
        raise NotImplementedError

    def own_places(self, records: Array) -> Array:
        return np.stack([records[axis] for axis in AXES], axis=1) * self.header.scales + self.header.offsets

    def places(self, records: Array) -> Array:
        return self.warp.of(self.own_places(records)) if self.warp else self.own_places(records)

    def _set_nodes(self, entries: Array, corner: Array, side: float, spacing: float) -> None:
        keys, counts = entries["key"].astype(np.int64), entries["count"]
        in_range = ((keys[:, 0] >= 0) & (keys[:, 0] <= _MAX_LEVEL)).all() and not (keys[:, 1:] >> keys[:, :1]).any()
        if not in_range or (counts < 0).any() or (entries["size"] < 0).any():
            raise InputError("has a damaged hierarchy")
        if counts.max(initial=0) > MAX_NODE_POINTS:
            raise InputError(f"has a node of over {MAX_NODE_POINTS:,} points, which is the limit")
        if not counts.any():
            raise InputError("holds no points")
        self._entries, self.corner, self.side = _with_ancestors(entries), corner, side
        self.keys = self._entries["key"].astype(np.int64)
        self.tree = self._tree(spacing if 0 < spacing <= side else side / 128)
        self.warp = Warp.of_text(text) if (text := getattr(self.path, "warp", "")) else None
        self.tree = self.warp.of_tree(self.tree) if self.warp else self.tree

    def _tree(self, spacing: float) -> Octree:
        keys = self.keys
        rows = {key: row for row, key in enumerate(map(tuple, keys.tolist()))}
        above = np.c_[keys[1:, 0] - 1, keys[1:, 1:] >> 1]
        parents = np.array([-1, *(rows[key] for key in map(tuple, above.tolist()))])
        children = np.full((len(keys), 8), -1)
        children[parents[1:], (keys[1:, 1:] & 1) @ (1, 2, 4)] = np.arange(1, len(keys))
        sizes = self.side * 0.5 ** keys[:, :1]
        bounds = self.corner + np.stack([keys[:, 1:] * sizes, (keys[:, 1:] + 1) * sizes], axis=1)
        return Octree(parents, children, bounds, spacing * 0.5 ** keys[:, 0], self._entries["count"].astype(np.int64))


def _with_ancestors(entries: Array) -> Array:
    """Sorted by level, with the empty nodes that a writer may have left out."""
    known = set(map(tuple, entries["key"].tolist()))
    if len(known) < len(entries):
        raise InputError("has a hierarchy that lists a node twice")
    missing = []
    for level, x, y, z in list(known):
        while level and (level := level - 1, x := x >> 1, y := y >> 1, z := z >> 1) not in known:
            known.add((level, x, y, z))
            missing.append(((level, x, y, z), 0, 0, 0))
    entries = np.concatenate([entries, np.array(missing, ENTRY)])
    return entries[np.lexsort(entries["key"].T[::-1])]
