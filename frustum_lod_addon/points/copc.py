"""Read a COPC file: its hierarchy at once, and its nodes on demand. The file is never held open."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from ..core.octree import Octree
from . import las_header, readers
from .source import AXES, too_few

FORMAT = 2
# Our own records: what an index was made from, and the system that its points had before they were reprojected.
OWN_USER_ID, SOURCES_ID, CONVERTED_ID = "frustum_lod", 1, 2
USER_ID, INFO_ID, HIERARCHY_ID = "copc", 1, 1000
INFO = struct.Struct("<5d2Q2d88x")
ENTRY = np.dtype([("key", "<i4", 4), ("offset", "<u8"), ("size", "<i4"), ("count", "<i4")])

MAX_NODES = 2_000_000
MAX_NODE_POINTS = 25_000_000
_INFO_AT = 375 + 54
_MAX_LEVEL = 31


def is_copc(path: Path) -> bool:
    if path.suffix.lower() not in (".laz", ".las") or not path.is_file():
        return False
    with readers.blaming(path), path.open("rb") as file:
        start = file.read(_INFO_AT)
    return start[:4] == b"LASF" and start[377:395] == struct.pack("<16sH", USER_ID.encode(), INFO_ID)


class Copc:
    def __init__(self, path: Path) -> None:
        self.path = path
        whole = is_copc(path)
        with readers.blaming(path), path.open("rb") as file:
            if not whole:
                raise InputError("is not a COPC file")
            self.header = las_header.read(file)
            file.seek(_INFO_AT)
            *centre, half, spacing, page_at, page_bytes, _, _ = INFO.unpack(file.read(INFO.size))
            if (
                not (np.isfinite(centre).all() and 0 <= half < 1e30)
                or self.header.point_format not in las_header.COPC_FORMATS
            ):
                raise InputError("is damaged: its COPC record cannot be right")
            self._entries = _with_ancestors(_read_pages(file, page_at, page_bytes, self.header.count))
            self._laszip, self.kind = self.header.laszip, self.header.kind
            self.made_from: dict[str, Any] = dict(json.loads(self.header.find(OWN_USER_ID, SOURCES_ID) or "{}"))
            self.converted_from = (self.header.find(OWN_USER_ID, CONVERTED_ID) or b"").decode(errors="replace")
        self.corner, self.side = np.array(centre) - half, 2 * half or 1.0
        self.keys = self._entries["key"].astype(np.int64)
        self.tree = self._tree(spacing if 0 < spacing <= self.side else self.side / 128)

    def read(self, rows: Sequence[int]) -> list[Array]:
        """The LAS records of each node, decompressed on all cores."""
        import lazrs

        entries = self._entries[list(rows)]
        filled = entries[entries["count"] > 0]
        records = np.zeros(int(filled["count"].sum(dtype=np.int64)), self.kind)
        with readers.blaming(self.path), self.path.open("rb") as file:
            chunks = []
            for offset, size in zip(filled["offset"].tolist(), filled["size"].tolist(), strict=True):
                file.seek(offset)
                chunks.append(file.read(size))
                self._check_chunk(chunks[-1])
            if chunks:
                table = list(zip(filled["count"].tolist(), map(len, chunks), strict=True))
                lazrs.decompress_points_with_chunk_table(b"".join(chunks), self._laszip, records.view(np.uint8), table)
        return np.split(records, entries["count"].cumsum(dtype=np.int64)[:-1])

    def places(self, records: Array) -> Array:
        return np.stack([records[axis] for axis in AXES], axis=1) * self.header.scales + self.header.offsets

    def _check_chunk(self, chunk: bytes) -> None:
        """lazrs would allocate whatever sizes a damaged chunk gives for its layers."""
        number, size = self.header.point_format, self.header.point_size
        layers = 9 + (number - 6) + size - np.dtype(las_header.COPC_FORMATS[number]).itemsize
        if sum(struct.unpack_from(f"<{layers}I", chunk, size + 4)) > len(chunk):
            raise InputError("is damaged within its points")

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


def _read_pages(file: BinaryIO, offset: int, length: int, claimed: int) -> Array:
    size = file.seek(0, 2)
    pending, pages, left = [(offset, length)], [], min(size, MAX_NODES * ENTRY.itemsize)
    while pending:
        offset, length = pending.pop()
        if offset + length > size or length < 0:
            raise InputError("is cut short: its hierarchy is missing")
        # This also ends pages that refer to each other.
        if (left := left - max(length, 1)) < 0:
            raise InputError(f"has a hierarchy that is damaged, or of over {MAX_NODES:,} nodes")
        file.seek(offset)
        page = np.frombuffer(file.read(length), ENTRY)
        pending += page[page["count"] == -1][["offset", "size"]].tolist()
        pages.append(page[page["count"] != -1])
    entries = np.concatenate(pages)
    keys, counts = entries["key"].astype(np.int64), entries["count"]
    in_range = ((keys[:, 0] >= 0) & (keys[:, 0] <= _MAX_LEVEL)).all() and not (keys[:, 1:] >> keys[:, :1]).any()
    if not in_range or (counts < 0).any() or (entries["size"] < 0).any():
        raise InputError("has a damaged hierarchy")
    if (held := int(counts.sum(dtype=np.int64))) < claimed or (
        entries["offset"] + entries["size"].astype(np.uint64) > size
    ).any():
        raise too_few(claimed, held if held < claimed else None)
    if not held or held > claimed:
        raise InputError("has a hierarchy with more points than its header" if held else "holds no points")
    if counts.max() > MAX_NODE_POINTS:
        raise InputError(f"has a node of over {MAX_NODE_POINTS:,} points, which is the limit")
    return entries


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
