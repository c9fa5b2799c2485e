"""PCD, in its three encodings. VIEWPOINT says where the sensor stood, and does not move the points."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import lzf
import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..source import BATCH, COLOURS, Source, batch_of, require_axes, too_few
from . import records, rows

# The format compresses the whole cloud as one block, so it has to be unpacked in memory.
MAX_UNPACKED_BYTES = 1 << 30
_MAX_LZF_RATIO = 100
_MAX_COUNT = 10_000
_TYPES = {"F4", "F8", *(f"{kind}{size}" for kind in "IU" for size in (1, 2, 4, 8))}


def read(path: Path) -> Source:
    with path.open("rb") as file:
        lines = records.header_lines(file, "DATA")
        start = file.tell()
    header = {words[0].upper(): words[1:] for words in lines}
    names = header.get("FIELDS", [])
    columns = require_axes(names)
    kind = _record(header, len(names))
    if packed := [index for index, name in enumerate(names) if name.lower() in ("rgb", "rgba")]:
        columns["packed"] = packed[0]
    factors = header.get("POINTS") or [*header.get("WIDTH", ["no WIDTH"]), *header.get("HEIGHT", [])]
    count = math.prod(records.whole_number(word, "the number of points") for word in factors[:2])

    encoding = " ".join(header["DATA"]).lower()
    if encoding == "ascii":
        firsts = np.cumsum([0, *(kind[index].shape[0] for index in range(len(names)))]).tolist()
        layout = rows.Layout({name: firsts[index] for name, index in columns.items()}, firsts[-1])
        tables = records.text(path, len(lines), layout, count)
    elif encoding == "binary":
        blocks = records.binary(path, start, kind, count)
        tables = (({name: block[f"f{i}"][:, 0] for name, i in columns.items()}, share) for block, share in blocks)
    elif encoding == "binary_compressed":
        tables = _compressed(path, start, kind, count, columns)
    else:
        raise InputError(f'has an encoding that PCD does not know: "{encoding[:40]}"')
    return Source((batch_of(_unpacked(fields)), share) for fields, share in tables)


def _record(header: dict[str, list[str]], width: int) -> np.dtype[np.void]:
    kinds, sizes, counts = header.get("TYPE", []), header.get("SIZE", []), header.get("COUNT", ["1"] * width)
    types = [kind.upper() + size for kind, size in zip(kinds, sizes, strict=False)]
    repeats = [records.whole_number(word, "a COUNT") for word in counts]
    if {len(kinds), len(sizes), len(counts)} != {width} or not set(types) <= _TYPES:
        raise InputError("has a header whose FIELDS, SIZE, TYPE and COUNT do not fit together")
    if not all(repeats) or sum(repeats) > _MAX_COUNT:
        raise InputError(f"has a COUNT of 0, or more than {_MAX_COUNT:,} values in each point")
    return np.dtype([(f"f{index}", "<" + code.lower(), (repeats[index],)) for index, code in enumerate(types)])


def _compressed(
    path: Path, start: int, kind: np.dtype[np.void], count: int, columns: dict[str, int]
) -> Iterator[tuple[dict[str, Array], float]]:
    with path.open("rb") as file:
        file.seek(start)
        packed, unpacked = struct.unpack("<II", file.read(8))
        if start + 8 + packed > path.stat().st_size or not count * kind.itemsize <= unpacked <= packed * _MAX_LZF_RATIO:
            raise too_few(count)
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError("unpacks to more than 1 GB, the limit for compressed PCD: save it as binary")
        data = lzf.decompress(file.read(packed), unpacked) if count else b""
    if len(data or b"") != count * kind.itemsize:
        raise InputError("is damaged: its data does not unpack to the size that its header gives")
    # Unpacked, it holds one field after another.
    starts = np.cumsum([0, *(kind[index].itemsize * count for index in range(len(kind.names or ())))])
    whole = {name: np.frombuffer(data, kind[index], count, starts[index])[:, 0] for name, index in columns.items()}
    for first in range(0, count, BATCH):
        yield {name: values[first : first + BATCH] for name, values in whole.items()}, first / count


def _unpacked(fields: dict[str, Array]) -> dict[str, Array]:
    """PCL packs a colour into the bits of one number, which it may call a float."""
    packed = fields.pop("packed", None)
    if packed is None:
        return fields
    if packed.dtype.itemsize == 4:
        bits = np.ascontiguousarray(packed).view("<u4")
    else:  # from text, as a whole number or as the float with those bits
        with np.errstate(invalid="ignore", over="ignore"):
            is_whole = (packed == np.rint(packed)) & (np.abs(packed) < 2**32)
            bits = np.where(is_whole, packed.astype(np.int64), packed.astype(np.float32).view(np.uint32))
    return fields | {name: (bits >> shift).astype(np.uint8) for name, shift in zip(COLOURS, (16, 8, 0), strict=True)}
