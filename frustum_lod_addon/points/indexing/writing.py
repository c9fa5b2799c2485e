"""Write a COPC 1.0 file: one compressed chunk for each node, then the hierarchy."""

import json
import os
from collections.abc import Iterable
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from ...core.arrays import Array
from .. import copc, reference
from ..las_header import EVLR, LASZIP
from ..nodes import ENTRY
from .encoding import Encoding

Key = tuple[int, int, int, int]  # level, x, y, z
Node = tuple[Key, Array]

_FLUSH_POINTS = 500_000
_MAX_VLR = 65535


class Writer:
    spacing: float

    def __init__(
        self,
        file: BinaryIO,
        plan: Encoding,
        records: dict[int, bytes],
        fingerprint: dict[str, object],
        converted_from: str,
    ) -> None:
        """`records` are those of the reference system."""
        self.count = 0
        self._file, self._plan = file, plan
        self._nodes: list[tuple[Key, int]] = []
        self._waiting: list[Array] = []
        self._returns = np.zeros(16, np.int64)
        self._times = [np.inf, -np.inf]

        header = plan.header
        point_format = header.point_format
        self._laszip = lazrs.LazVlr.new_for_compression(point_format.id, point_format.num_extra_bytes, True)
        self._info = laspy.VLR(copc.USER_ID, copc.INFO_ID, "COPC info", bytes(copc.INFO.size))
        self._extended = [(reference.USER_ID, key, data) for key, data in records.items() if len(data) > _MAX_VLR]
        # The standard wants its own record first.
        header.vlrs.insert(0, self._info)
        header.vlrs.append(laspy.VLR(*LASZIP, "", self._laszip.record_data()))
        header.vlrs.extend(
            laspy.VLR(reference.USER_ID, k, "", data) for k, data in records.items() if len(data) <= _MAX_VLR
        )
        header.vlrs.append(laspy.VLR(copc.OWN_USER_ID, copc.SOURCES_ID, "Sources", json.dumps(fingerprint).encode()))
        if converted_from:
            header.vlrs.append(laspy.VLR(copc.OWN_USER_ID, copc.CONVERTED_ID, "First system", converted_from.encode()))
        header.global_encoding.wkt = header.are_points_compressed = True
        header.generating_software = "Frustum LOD"
        header.write_to(file)
        self._compressor = lazrs.ParLasZipCompressor(file, self._laszip)

    def add(self, nodes: Iterable[Node]) -> None:
        for key, records in nodes:
            self._nodes.append((key, len(records)))
            if len(records):
                self.count += len(records)
                self._waiting.append(records)
                self._returns += np.bincount(records["bit_fields"] & 15, minlength=16)
                times = records["gps_time"]
                self._times = [min(self._times[0], times.min()), max(self._times[1], times.max())]
        if sum(map(len, self._waiting)) >= _FLUSH_POINTS:
            self._flush()

    def finish(self) -> None:
        file, plan, header = self._file, self._plan, self._plan.header
        self._flush()
        self._guarded(self._compressor.done)
        hierarchy = self._hierarchy()
        header.start_of_first_evlr, header.number_of_evlrs = file.seek(0, 2), 1 + len(self._extended)
        for user, record_id, data in [(copc.USER_ID, copc.HIERARCHY_ID, hierarchy), *self._extended]:
            file.write(EVLR.pack(user.encode(), record_id, len(data)) + data)
        page = (header.start_of_first_evlr + EVLR.size, len(hierarchy))
        cube = (*(plan.corner + plan.side / 2), plan.side / 2)
        self._info.record_data = copc.INFO.pack(*cube, self.spacing, *page, *self._times)
        header.point_count, header.number_of_points_by_return = self.count, self._returns[1:]
        file.seek(0)
        header.write_to(file, ensure_same_size=True)
        file.flush()
        os.fsync(file.fileno())

    def _flush(self) -> None:
        if self._waiting:
            self._guarded(self._compressor.compress_chunks, [records.view(np.uint8) for records in self._waiting])
            self._waiting.clear()

    @staticmethod
    def _guarded(step: Any, *arguments: Any) -> None:
        try:
            step(*arguments)
        except lazrs.LazrsError as error:
            raise OSError(f"the disk may be full: {error}") from None

    def _hierarchy(self) -> bytes:
        """Nodes that gave all their points to their parents are listed only if they have children."""
        parents = {(level - 1, x // 2, y // 2, z // 2) for (level, x, y, z), _ in self._nodes}
        nodes = [(key, count) for key, count in self._nodes if count or key in parents]
        entries = np.zeros(len(nodes), ENTRY)
        entries["key"], entries["count"] = zip(*nodes, strict=True)
        self._file.seek(self._plan.header.offset_to_point_data)
        sizes = np.array([size for _, size in lazrs.read_chunk_table(self._file, self._laszip)], np.int64)
        filled = entries["count"] > 0
        entries["size"][filled] = sizes
        entries["offset"][filled] = self._file.tell() + sizes.cumsum() - sizes
        return entries[np.argsort(entries["key"][:, 0], kind="stable")].tobytes()
