"""PTX: scans one after another, each with its grid size and its pose in ten header lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core import InputError
from ...core.arrays import Array, transform
from ..source import AXES, COLOURS, Source, batch_of, too_few
from . import rows

_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]


def read(path: Path) -> Source:
    return Source(_batches(path))


def _batches(path: Path) -> Iterator[tuple[Array, float]]:
    with rows.Lines(path) as lines:
        while header := _next_rows(lines, len(_HEADER_WIDTHS)):
            if [len(row) for row in header] != _HEADER_WIDTHS or not (header[0][0] + header[1][0]).isdecimal():
                raise InputError(f"has no PTX header of ten lines ending at line {lines.number}")
            count, pose = int(header[0][0]) * int(header[1][0]), np.array(header[6:], np.float64).T
            if count * 2 * len(AXES) > path.stat().st_size:
                raise too_few(count)
            for fields in _scan(lines, count):
                local = np.stack([fields[axis] for axis in AXES], axis=1)
                with np.errstate(invalid="ignore", over="ignore"):  # such points are left out
                    fields |= zip(AXES, transform(pose, local).T, strict=True)
                # A cell with no return is at the scanner itself.
                returned = local.any(axis=1)
                yield batch_of({name: values[returned] for name, values in fields.items()}), lines.share


def _scan(lines: rows.Lines, count: int) -> Iterator[dict[str, Array]]:
    """The first row tells the layout of the rest."""
    for first in _next_rows(lines, min(count, 1)):
        if len(first) < len(AXES):
            raise InputError(f"line {lines.number} has {len(first)} columns, not x, y and z")
        names = [*AXES, "intensity", *COLOURS][: 7 if len(first) >= 7 else min(len(first), 4)]
        yield {name: np.array([float(cell)]) for name, cell in zip(names, first, strict=False)}
        columns = {name: index for index, name in enumerate(names)}
        yield from lines.counted(rows.Layout(columns, len(first), decimal_comma=None), count, done=1)
        return
    if count:
        raise too_few(count, 0)


def _next_rows(lines: rows.Lines, count: int) -> list[list[str]]:
    found: list[list[str]] = []
    while len(found) < count and (taken := lines.take(1)):
        found += [line.replace(",", ".").split() for line in taken if not rows.is_filler(line)]
    return found
