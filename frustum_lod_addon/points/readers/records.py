"""What PLY and PCD share: a header of words, then a stated number of records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..source import BATCH, too_few, too_many
from . import rows

MAX_HEADER_BYTES = 1 << 20
_BATCH_BYTES = BATCH * 40


def header_lines(file: BinaryIO, last: str) -> list[list[str]]:
    """The words of each line, through the one that starts with `last`."""
    lines = []
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        lines.append(line.decode("utf-8-sig", "replace").split() or [""])
        if lines[-1][0].lower() == last.lower():
            return lines
    raise InputError(f'has no "{last}" line to end its header: it is cut short, or of another format')


def whole_number(word: str, what: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 19):
        raise InputError(f'has "{word[:40]}" in its header, where {what} should be')
    return int(word)


def binary(path: Path, start: int, kind: np.dtype[Any], count: int) -> Iterator[tuple[Array, float]]:
    held = (path.stat().st_size - start) // kind.itemsize
    if held < count:
        raise too_few(count, held)
    step = max(1, _BATCH_BYTES // kind.itemsize)
    for first in range(0, count, step):
        yield np.fromfile(path, kind, min(step, count - first), offset=start + first * kind.itemsize), first / count


def text(
    path: Path, skipped: int, layout: rows.Layout, count: int, is_last: bool = True
) -> Iterator[tuple[dict[str, Array], float]]:
    if count * 2 * layout.width > path.stat().st_size:
        raise too_few(count)
    with rows.Lines(path) as lines:
        lines.skip(skipped)
        for fields in lines.counted(layout, count):
            yield fields, lines.share
        if is_last and any(rows.is_row(line, layout) for line in lines.take(2)):
            raise too_many(count)


def words(file: BinaryIO) -> Iterator[str]:
    """The rest of a text, wherever its lines break."""
    rest = ""
    while block := file.read(MAX_HEADER_BYTES):
        *whole, rest = (rest + block.decode("utf-8-sig", "replace") + "$").split()
        rest = rest[:-1]
        if len(rest) > rows.MAX_LINE:
            raise InputError("is not text")
        yield from whole
    yield from rest.split()
