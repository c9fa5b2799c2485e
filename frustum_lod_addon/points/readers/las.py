"""LAS and LAZ. laspy describes the points, and lazrs decompresses them."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from ...core import InputError
from ...core.arrays import Array
from .. import las_header
from ..copc import Copc
from ..las_header import Header
from ..nodes import NodeFile
from ..source import BATCH, Source, too_few, too_many


def read(path: Path) -> Source:
    with path.open("rb") as file:
        header = las_header.read(file)
        described = in_full(file, header)
        if header.is_compressed and header.count:
            _check_chunks(file, header)
    batches = _batches(path, header, described.point_format.dtype())
    return Source(batches, header.reference, described, header.scales, header.offsets)


def in_full(file: BinaryIO, header: Header) -> Any:
    """laspy's header. It refuses a record whose name is not UTF-8, and vendors write such names."""
    file.seek(0)
    content = bytearray(file.read(header.points_at))
    for record in (each for each in header.records if each.position < header.points_at):
        struct.pack_into("16s", content, record.position + 2, record.user.encode("ascii", "replace"))
    return laspy.LasHeader.read_from(io.BytesIO(content))


def of_nodes(file: NodeFile) -> Any:
    """laspy's header for the records of a COPC file or an Entwine dataset."""
    if not isinstance(file, Copc):
        return laspy.LasHeader(version="1.4", point_format=file.header.point_format)
    with file.path.open("rb") as opened:
        return in_full(opened, file.header)


def _check_chunks(file: BinaryIO, header: Header) -> None:
    """lazrs would allocate whatever a damaged table asks for."""
    size = file.seek(0, 2)
    file.seek(header.points_at)
    [table_at] = struct.unpack("<q", file.read(8))
    if table_at == -1:  # written to a stream
        file.seek(-8, 2)
        [table_at] = struct.unpack("<q", file.read(8))
    if not header.points_at < table_at <= size - 8:
        raise too_few(header.count)
    file.seek(table_at + 4)
    if int.from_bytes(file.read(4), "little") * header.point_size > size:
        raise InputError("is damaged: it lists more chunks than it can hold")
    file.seek(header.points_at)
    chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(header.laszip))
    if sum(count for count, _ in chunks) < header.count or sum(length for _, length in chunks) > size:
        raise too_few(header.count)
    if sum(count for count, _ in chunks[:-1]) > header.count:
        raise too_many(header.count)


def _batches(path: Path, header: Header, kind: np.dtype[np.void]) -> Iterator[tuple[Array, float]]:
    step = BATCH * 40 // max(kind.itemsize, 40)
    with path.open("rb") as file:
        file.seek(header.points_at)
        is_packed = header.is_compressed and header.count
        fill = lazrs.ParLasZipDecompressor(file, header.laszip).decompress_many if is_packed else file.readinto
        for first in range(0, header.count, step):
            batch = np.zeros(min(step, header.count - first), kind)
            fill(batch.view(np.uint8).data)
            yield batch, (first + len(batch)) / header.count
