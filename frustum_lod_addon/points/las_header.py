"""The header of a LAS file, with its counts checked. Blender's process cannot use laspy, which loads a second PROJ."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from . import reference
from .source import too_few, too_many

VLR, EVLR = struct.Struct("<2x16sHH32x"), struct.Struct("<2x16sHQ32x")
LASZIP = ("laszip encoded", 22204)
_EXTRA_BYTES = ("LASF_Spec", 4)
_COMMON, _SINCE_1_4 = struct.Struct("<25xB68xHIIBHI20x12d"), struct.Struct("<235xQIQ")
_MAX_REFERENCE_BYTES = 1 << 20
_HOLDS_WAVEFORMS = 2
_FORMAT_6 = [
    *(("X", "<i4"), ("Y", "<i4"), ("Z", "<i4"), ("intensity", "<u2"), ("bit_fields", "u1")),
    *(("classification_flags", "u1"), ("classification", "u1"), ("user_data", "u1"), ("scan_angle", "<i2")),
    *(("point_source_id", "<u2"), ("gps_time", "<f8")),
]
_FORMAT_7 = [*_FORMAT_6, ("red", "<u2"), ("green", "<u2"), ("blue", "<u2")]
COPC_FORMATS = {6: _FORMAT_6, 7: _FORMAT_7, 8: [*_FORMAT_7, ("nir", "<u2")]}
_EXTRA_TYPES = ("u1", "i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f4", "<f8")


class Record(NamedTuple):
    user: str
    number: int
    data: bytes
    position: int  # of its header, in the file


@dataclass(frozen=True, eq=False)
class Header:
    point_format: int
    point_size: int
    count: int
    points_at: int
    is_compressed: bool
    scales: Array
    offsets: Array
    bounds: Array
    records: list[Record]
    reference: reference.Reference

    def find(self, user: str, number: int) -> bytes | None:
        return next((each.data for each in self.records if (each.user, each.number) == (user, number)), None)

    @cached_property
    def laszip(self) -> bytes:
        import lazrs

        if (found := self.find(*LASZIP)) is None:
            raise InputError("says that it is compressed, but not how")
        if lazrs.LazVlr(found).item_size() != self.point_size:
            raise InputError("is damaged: its header gives two different sizes for a point")
        return found

    @cached_property
    def kind(self) -> np.dtype[np.void]:
        """Of a point in one of the `COPC_FORMATS`."""
        fields: dict[str, Any] = {}
        at = 0
        for name, code in [*COPC_FORMATS[self.point_format], *self._extra_fields()]:
            fields.setdefault(name, (code, at))
            at += np.dtype(code).itemsize
        codes, offsets = zip(*fields.values(), strict=True)
        return np.dtype({"names": list(fields), "formats": codes, "offsets": offsets, "itemsize": self.point_size})

    def _extra_fields(self) -> list[tuple[str, str]]:
        found = []
        for kind, size, name in struct.iter_unpack("<2xBB32s156x", self.find(*_EXTRA_BYTES) or b""):
            repeats, plain = divmod(kind - 1, len(_EXTRA_TYPES))
            code = f"V{(repeats + 1) * np.dtype(_EXTRA_TYPES[plain]).itemsize}" if repeats else _EXTRA_TYPES[plain]
            found.append((_name(name), code if kind else f"V{size}"))
        return found


def read(file: BinaryIO) -> Header:
    size = file.seek(0, 2)
    file.seek(0)
    start = file.read(_SINCE_1_4.size).ljust(_SINCE_1_4.size, b"\xff")
    minor, at, points_at, record_count, point_format, point_size, count, *numbers = _COMMON.unpack_from(start)
    if not (_COMMON.size <= at and at + record_count * VLR.size <= points_at <= size and point_size):
        raise InputError("is cut short or damaged within its header")
    extended_at, extended_count, long_count = _SINCE_1_4.unpack(start) if minor >= 4 else (0, 0, 0)
    # Some writers of LAS 1.4 fill in only the older count.
    count = long_count or count
    scales, offsets, bounds = np.array(numbers[:3]), np.array(numbers[3:6]), np.reshape(numbers[6:], (3, 2)).T[::-1]
    if not (np.isfinite([scales, offsets]).all() and (scales > 0).all()):
        raise InputError("has scales or offsets in its header that cannot be right")
    is_compressed = point_format >> 6 == 0b10
    held, rest = divmod(min(extended_at if extended_count else size, size) - points_at, point_size)
    if not is_compressed and count > held:
        raise too_few(count, held)
    # Other bytes than whole points may follow them, and so may waveforms.
    if not is_compressed and count < held and not rest and not start[6] & _HOLDS_WAVEFORMS:
        raise too_many(count)
    records = _records(file, VLR, at, record_count, size) + _records(file, EVLR, extended_at, extended_count, size)
    stated = reference.Reference({each.number: each.data for each in records if each.user == reference.USER_ID})
    facts = point_format & 0b111111, point_size, count, points_at, is_compressed
    return Header(*facts, scales, offsets, bounds, records, stated)


def _records(file: BinaryIO, layout: struct.Struct, position: int, count: int, size: int) -> list[Record]:
    """Of those that follow the points, only the reference system is read: waveforms can take gigabytes."""
    found = []
    for _ in range(count):
        if position + layout.size > size:
            raise InputError("is cut short: some of the records that its header lists are missing")
        file.seek(position)
        user, number, length = layout.unpack(file.read(layout.size))
        if layout is VLR or _name(user) == reference.USER_ID:
            found.append(Record(_name(user), number, file.read(min(length, _MAX_REFERENCE_BYTES)), position))
        position += layout.size + length
    return found


def _name(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
