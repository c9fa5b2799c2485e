"""LAS and LAZ, through laspy. It trusts the counts in a header, so those are checked first."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from ...core import InputError
from ...core.arrays import Array
from .. import reference
from ..source import BATCH, Source, too_few

EVLR = struct.Struct("<2x16sHQ32x")
_VLR_BYTES = 54
_MAX_REFERENCE_BYTES = 1 << 20


def read(path: Path) -> Source:
    with path.open("rb") as file:
        header, records = read_header(file)
        if header.are_points_compressed and header.point_count:
            _check_chunks(file, header)
    return Source(_batches(path), reference.Reference(records), header)


def read_header(file: BinaryIO) -> tuple[Any, dict[int, bytes]]:
    """laspy's header, and the projection records."""
    size = file.seek(0, 2)
    file.seek(94)
    header_bytes, points_at, vlr_count = struct.unpack("<HII", file.read(10).ljust(10, b"\xff"))
    if not header_bytes + vlr_count * _VLR_BYTES <= points_at <= size:
        raise InputError("is cut short or damaged within its header")
    file.seek(0)
    header = laspy.LasHeader.read_from(file)
    if not (np.isfinite([header.scales, header.offsets]).all() and (header.scales > 0).all()):
        raise InputError("has scales or offsets in its header that cannot be right")
    end = header.start_of_first_evlr if header.number_of_evlrs else size
    held = (min(end, size) - points_at) // header.point_format.size
    if not header.are_points_compressed and header.point_count > held:
        raise too_few(header.point_count, held)
    records = {vlr.record_id: vlr.record_data_bytes() for vlr in header.vlrs if vlr.user_id == reference.USER_ID}
    return header, records | _extended_records(file, header, size)


def laszip_record(header: Any) -> bytes:
    found = header.vlrs.get("LasZipVlr")
    if not found:
        raise InputError("says that it is compressed, but not how")
    if lazrs.LazVlr(found[0].record_data).item_size() != header.point_format.size:
        raise InputError("is damaged: its header gives two different sizes for a point")
    return found[0].record_data


def _extended_records(file: BinaryIO, header: Any, size: int) -> dict[int, bytes]:
    """laspy would load them all, and waveforms can take gigabytes."""
    records, position = {}, header.start_of_first_evlr
    for _ in range(header.number_of_evlrs):
        if position + EVLR.size > size:
            raise InputError("is cut short: the records that follow its points are missing")
        file.seek(position)
        user, record_id, length = EVLR.unpack(file.read(EVLR.size))
        if user.rstrip(b"\0") == reference.USER_ID.encode():
            records[record_id] = file.read(min(length, _MAX_REFERENCE_BYTES))
        position += EVLR.size + length
    return records


def _check_chunks(file: BinaryIO, header: Any) -> None:
    size = file.seek(0, 2)
    file.seek(header.offset_to_point_data)
    [table_at] = struct.unpack("<q", file.read(8))
    if table_at == -1:  # written to a stream
        file.seek(-8, 2)
        [table_at] = struct.unpack("<q", file.read(8))
    if not header.offset_to_point_data < table_at <= size - 8:
        raise too_few(header.point_count)
    file.seek(table_at + 4)
    if int.from_bytes(file.read(4), "little") * header.point_format.size > size:
        raise InputError("is damaged: it lists more chunks than it can hold")
    file.seek(header.offset_to_point_data)
    chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(laszip_record(header)))
    if sum(count for count, _ in chunks) < header.point_count or sum(length for _, length in chunks) > size:
        raise too_few(header.point_count)


def _batches(path: Path) -> Iterator[tuple[Array, float]]:
    with laspy.open(path, read_evlrs=False) as reader:
        for points in reader.chunk_iterator(BATCH * 40 // max(reader.header.point_format.size, 40)):
            yield points.array, reader.points_read / reader.header.point_count
