"""Rows of numbers in a text file: fast while they are clean, and line by line where they are not."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..source import AXES, too_few

MAX_LINE = 100_000
_BLOCK_LINES = 50_000
# A spreadsheet's error, such as #N/A or #DIV/0!, is no comment.
_FILLER = re.compile(r"""[\s,;|"\x1a]*(#(?!N/A|[A-Z/0]+[!?])|//|%|$)""")
NUMBER = re.compile(r"[-+]?(\d[\d,.']*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_TOTALS = re.compile(r"(grand |sub ?-?)?totals?|sum|summe|gesamt|average|mean|median|(min|max)(imum)?|count")


def is_filler(line: str) -> bool:
    """A comment, or an empty row."""
    return bool(_FILLER.match(line))


def split(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        line = line.strip() if separator is None else line
        cells = next(csv.reader([line.rstrip("\n")], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    width: int
    separator: str | None = None  # None is any white space
    decimal_comma: bool | None = False  # None takes either mark
    # Where white space parts the cells, a row of another width is right only if its numbers end at this column too.
    numbers_end: int | None = None

    def end_of_numbers(self, cells: list[str]) -> int:
        later = range(max(self.columns.values()), len(cells))
        return next((index for index in later if not NUMBER.fullmatch(cells[index])), len(cells))

    def number(self, cell: str) -> float:
        if "_" in cell or (self.decimal_comma and "." in cell):
            raise ValueError(cell)
        return float(cell if self.decimal_comma is False else cell.replace(",", "."))


class Lines(AbstractContextManager["Lines"]):
    def __init__(self, path: Path) -> None:
        self._file: Any = path.open(encoding="utf-8-sig", errors="replace")
        self._size = path.stat().st_size
        self._lines = iter(lambda: self._file.readline(MAX_LINE), "")
        self.number = 0  # of the last line read

    def __exit__(self, *_: Any) -> None:
        self._file.close()

    @property
    def share(self) -> float:
        return self._file.buffer.tell() / self._size

    def take(self, count: int) -> list[str]:
        lines = []
        for line in islice(self._lines, count):
            if len(line) == MAX_LINE:
                raise InputError(f"has a line of over {MAX_LINE:,} characters, so it is not a table of points")
            lines.append(line)
        self.number += len(lines)
        return lines

    def skip(self, count: int) -> None:
        while count and (lines := self.take(min(count, _BLOCK_LINES))):
            count -= len(lines)

    def counted(self, layout: Layout, count: int, done: int = 0) -> Iterator[dict[str, Array]]:
        """The rest of exactly `count` rows."""
        left = count - done
        while left:
            if not (lines := self.take(min(left, _BLOCK_LINES))):
                raise too_few(count, count - left)
            fields = self._parse(lines, layout, lambda _: False)
            left -= len(fields["X"])
            yield fields

    def remaining(self, layout: Layout, ignored: Callable[[str], bool]) -> Iterator[dict[str, Array]]:
        """A row of totals is refused: it is known by its label, or as the last row by its sums."""
        last: Array = np.zeros(3)
        sums, before, number = np.zeros(3), np.full((2, 3), np.nan), 0
        while lines := self.take(_BLOCK_LINES):
            if layout.width > len(layout.columns) and _TOTALS.search("".join(lines).lower()):
                self._refuse_labelled(lines, layout)
            fields = self._parse(lines, layout, ignored)
            if len(fields["X"]):
                places = np.nan_to_num([fields[axis] for axis in AXES], posinf=0, neginf=0)
                earlier = np.c_[places[:, :-1], last] if number else places[:, :-1]
                before[0] = np.fmin(before[0], earlier.min(axis=1, initial=np.inf))
                before[1] = np.fmax(before[1], earlier.max(axis=1, initial=-np.inf))
                sums, last = sums + earlier.sum(axis=1), places[:, -1]
                number = self.number - next(n for n, line in enumerate(reversed(lines)) if not is_filler(line))
            yield fields
        is_far = ((last < 2 * before[0] - before[1]) | (last > 2 * before[1] - before[0])).any()
        if is_far and (before[0] < before[1]).any() and np.allclose(last, sums, rtol=1e-4, atol=1e-9):
            raise InputError(f"line {number} has the totals of the rows above it, and no point: delete it")

    def _refuse_labelled(self, lines: list[str], layout: Layout) -> None:
        for number, line in enumerate(lines, self.number - len(lines) + 1):
            cells = [] if is_filler(line) else split(line.lower(), layout.separator)
            if cells and 0 not in layout.columns.values() and _TOTALS.fullmatch(cells[0].rstrip(":")):
                raise InputError(
                    f"line {number} sums up other rows, and is no point: delete or rename it ({line.strip()[:80]!r})"
                )

    def _parse(self, lines: list[str], layout: Layout, ignored: Callable[[str], bool]) -> dict[str, Array]:
        with suppress(ValueError):
            return _parse_clean(lines, layout)
        numbered = enumerate(lines, self.number - len(lines) + 1)
        rows = [_parse_row(line, number, layout) for number, line in numbered if not (ignored(line) or is_filler(line))]
        return dict(zip(layout.columns, np.array(rows).reshape(-1, len(layout.columns)).T, strict=True))


def _parse_clean(lines: list[str], layout: Layout) -> dict[str, Array]:
    if layout.decimal_comma:
        lines = [line.replace(".", "?").replace(",", ".") for line in lines]
    used = set(layout.columns.values())
    if 0 not in used and any(map(is_filler, lines)):
        raise ValueError("A comment mark in a column that is not read would go unnoticed")
    kind = [(f"f{index}", "f8" if index in used else "U1") for index in range(layout.width)]
    with warnings.catch_warnings(action="ignore"):  # of a block with no rows
        table = np.loadtxt(lines, kind, comments=None, delimiter=layout.separator, quotechar='"', ndmin=1)
    if len(table) != len(lines):
        raise ValueError("Rows were joined by an open quote, or some are empty")
    return {name: table[f"f{index}"] for name, index in layout.columns.items()}


def is_row(line: str, layout: Layout) -> bool:
    with suppress(InputError):
        return bool(_parse_row(line, 0, layout))
    return False


def _parse_row(line: str, number: int, layout: Layout) -> list[float]:
    last, cells = max(layout.columns.values()), split(line.partition(" #")[0], layout.separator)
    # Before the last number, the mark is part of a description.
    cells = cells if cells[last:] else split(line, layout.separator)
    is_shifted = len(cells) != layout.width and layout.numbers_end not in (None, layout.end_of_numbers(cells))
    if len(cells) <= last or is_shifted or (layout.separator and any(cells[layout.width :])):
        raise InputError(f"line {number} has {len(cells)} columns, not {layout.width}: {line.strip()[:80]!r}")
    values = []
    for name, index in layout.columns.items():
        try:
            values.append(layout.number(cells[index]) if cells[index] or name in AXES else 0.0)
        except ValueError:
            advice = (
                ". Use one decimal mark, and no thousands separator" if re.search(r"\d[,.' ]\d", cells[index]) else ""
            )
            raise InputError(
                f"line {number} has {cells[index][:40]!r} where {name} should be a number{advice}"
            ) from None
    return values
