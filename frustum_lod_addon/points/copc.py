"""Read a COPC file, from a disk or a server: its hierarchy at once, and its nodes on demand. It is never held open."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from . import las_header, readers, remote, unpacking
from .nodes import ENTRY, MAX_NODES, NodeFile
from .remote import Place, Url
from .source import too_few

FORMAT = 2
# Our own records: what an index was made from, and the system that its points had before they were reprojected.
OWN_USER_ID, SOURCES_ID, CONVERTED_ID = "frustum_lod", 1, 2
USER_ID, INFO_ID, HIERARCHY_ID = "copc", 1, 1000
INFO = struct.Struct("<5d2Q2d88x")
_INFO_AT = 375 + 54


def is_copc(path: Place) -> bool:
    if isinstance(path, Path) and (path.suffix.lower() not in (".laz", ".las") or not path.is_file()):
        return False
    with readers.blaming(path), path.open("rb") as file:
        start = file.read(_INFO_AT)
    return start[:4] == b"LASF" and start[377:395] == struct.pack("<16sH", USER_ID.encode(), INFO_ID)


class Copc(NodeFile):
    def __init__(self, path: Place) -> None:
        self.path = path
        whole = is_copc(path)
        with readers.blaming(path), path.open("rb") as file:
            if not whole:
                raise InputError(
                    "is not a COPC file" + ", or an ept.json, so it cannot be streamed" * isinstance(path, Url)
                )
            self.header = las_header.read(file)
            file.seek(_INFO_AT)
            *centre, half, spacing, page_at, page_bytes, _, _ = INFO.unpack(file.read(INFO.size))
            is_sane = np.isfinite(centre).all() and 0 <= half < 1e30
            if not is_sane or self.header.point_format not in las_header.COPC_FORMATS:
                raise InputError("is damaged: its COPC record cannot be right")
            entries = self._read_pages((page_at, page_bytes), size := file.seek(0, 2))
            self._set_nodes(entries, np.array(centre) - half, 2 * half or 1.0, spacing)
            _check_counts(entries, self.header.count, size)
            self._laszip, self.kind = self.header.laszip, self.header.kind
            self.made_from = dict(json.loads(self.header.find(OWN_USER_ID, SOURCES_ID) or "{}"))
            self.converted_from = (self.header.find(OWN_USER_ID, CONVERTED_ID) or b"").decode(errors="replace")

    def read(self, rows: Sequence[int]) -> list[Array]:
        """They are unpacked on all cores."""
        entries = self._entries[list(rows)]
        counts = entries["count"]
        with readers.blaming(self.path):
            chunks = self._spans(entries[counts > 0][["offset", "size"]].tolist())
            for chunk in chunks:
                self._check_chunk(chunk)
            raw = unpacking.of_chunks(chunks, counts[counts > 0].tolist(), self._laszip, self.kind.itemsize)
        return np.split(np.frombuffer(raw, self.kind), counts.cumsum(dtype=np.int64)[:-1])

    def _spans(self, spans: list[tuple[int, int]]) -> list[bytes]:
        def read(span: tuple[int, int]) -> bytes:
            with self.path.open("rb") as file:
                file.seek(span[0])
                return file.read(span[1])

        return remote.at_once(read, spans) if isinstance(self.path, Url) else list(map(read, spans))

    def _check_chunk(self, chunk: bytes) -> None:
        """lazrs would allocate whatever sizes a damaged chunk gives for its layers."""
        number, size = self.header.point_format, self.header.point_size
        layers = 9 + (number - 6) + size - np.dtype(las_header.COPC_FORMATS[number]).itemsize
        if sum(struct.unpack_from(f"<{layers}I", chunk, size + 4)) > len(chunk):
            raise InputError("is damaged within its points")

    def _read_pages(self, first: tuple[int, int], size: int) -> Array:
        pending, pages, left = [first], [], min(size, MAX_NODES * ENTRY.itemsize)
        while pending:
            if any(offset + length > size or length < 0 for offset, length in pending):
                raise InputError("is cut short: its hierarchy is missing")
            # This also ends pages that refer to each other.
            if (left := left - sum(max(length, 1) for _, length in pending)) < 0:
                raise InputError(f"has a hierarchy that is damaged, or of over {MAX_NODES:,} nodes")
            page = np.concatenate([np.frombuffer(each, ENTRY) for each in self._spans(pending)])
            pending = page[page["count"] == -1][["offset", "size"]].tolist()
            pages.append(page[page["count"] != -1])
        return np.concatenate(pages)


def _check_counts(entries: Array, claimed: int, size: int) -> None:
    held = int(entries["count"].sum(dtype=np.int64))
    if held < claimed or (entries["offset"] + entries["size"].astype(np.uint64) > size).any():
        raise too_few(claimed, held if held < claimed else None)
    if held > claimed:
        raise InputError("has a hierarchy with more points than its header")
