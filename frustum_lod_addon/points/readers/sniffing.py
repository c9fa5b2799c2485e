"""Find the separator, the header and the first row of points, from a text file's first lines."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from ...core import InputError
from ..options import parse_columns
from ..source import AXES, known_columns
from . import columns
from .rows import NUMBER, Layout, is_filler, split

# A comma comes late, because with any other separator it may be a decimal mark.
_SEPARATORS = (";", "\t", "|", ",", None)
_DECIMALS = re.compile(r"\s*[-+]?\d+[.,]\d+[\s,;|]+[-+]?\d")
_ROW = re.compile(r"\W*\d+\W+\w|#(N/A|[A-Z/0]+[!?])")


def sniff(lines: list[str], wanted: str | None, is_pts: bool) -> tuple[Layout, int, list[str]]:
    """The layout, the index of the first row of points, and the names in the header if there is one.

    `wanted` is the option `columns`.
    """
    if any("\0" in line for line in lines):
        raise InputError("is not UTF-8 text: if it is UTF-16, save it again as UTF-8")
    shapes = {index: shape for index, line in enumerate(lines) if not is_filler(line) and (shape := _shape(line))}
    if not shapes:
        raise InputError(f"has no row of three or more numbers in its first {len(lines):,} lines")
    # On a tie the last row wins, since titles come first.
    separator, numeric = Counter(reversed(shapes.values())).most_common(1)[0][0]
    typical = [index for index, shape in shapes.items() if shape == (separator, numeric)]
    table = [split(lines[index], separator) for index in typical]
    cells = [row[column] for row in table for column in numeric]
    layout = Layout({}, len(table[0]), separator, sum("," in c for c in cells) > sum("." in c for c in cells))

    given = parse_columns(wanted) if wanted else None
    if given and max(given.values()) >= layout.width:
        raise InputError(f'has only {layout.width} columns, and "{wanted}" names more')

    def is_damaged(line: str) -> bool:
        """Whether it is a row with a spoiled cell, which must not pass for a title or for units."""
        own = split(line, separator)
        kept = [own[column] for column in numeric if column < len(own) and NUMBER.fullmatch(own[column])]
        # One that ends early is told from a title by its decimals.
        kept = kept if len(own) == layout.width else [each for each in kept if re.search(r"[.,]", each)]
        return len(kept) >= len(AXES) - 1 and not is_filler(line)

    def having(fields: dict[str, int], width: int = 0) -> Layout:
        found = replace(layout, columns=fields, width=width or layout.width)
        # The scans of a PTS file may differ in their columns.
        return found if separator or is_pts else replace(found, numbers_end=found.end_of_numbers(table[0]))

    for index in reversed(range(typical[0])):
        names = _names(lines[index], separator)
        if set(AXES) <= set(known_columns(names)):
            # A row of units, or the number of points, may follow the header.
            below = range(index + 1, len(lines))
            first = next(n for n in below if n in shapes or _ROW.match(lines[n]) or is_damaged(lines[n]))
            for units in (_names(line, separator) for line in lines[index + 1 : first] if not is_filler(line)):
                names = [f"{a} [{b}]" for a, b in zip(names, units, strict=True)] if len(units) == len(names) else names
            width = max(len(names), layout.width if given else 0)
            return having(given or columns.named_in(names, table, numeric, not separator), width), first, names
    first = min(index for index, shape in shapes.items() if set(numeric[:3]) <= set(shape[1]))
    # A row whose point has a name, where the rest have numbers, is no title.
    first = min([first, *(n for n in shapes if n < first and _is_like(split(lines[n], separator), table[0], numeric))])
    above = next((_names(line, separator) for line in reversed(lines[:first]) if line.strip(" \t\n,;|")), [])
    names = above if len(above) == layout.width and all(above) and (separator or known_columns(above)) else []
    while first and (
        _DECIMALS.match(line := lines[first - 1]) or (is_damaged(line) and _has_decimals(line, separator))
    ):
        first, names = first - 1, []
    if given:
        return having(given), first, names
    values = np.array([[_value(row[column], layout) for column in numeric] for row in table]).T
    if names:
        missing = ", ".join(axis.lower() for axis in AXES if axis not in known_columns(names))
        readings = columns.plain_readings(layout.width, columns.first_coordinate(table, numeric, values))
        cause = f"has no {missing} among its fields ({', '.join(names)[:200]})"
        raise columns.UnclearColumns(cause, [names, *table], readings)
    return having(columns.only_reading(table, numeric, values, is_pts)), first, []


def _has_decimals(line: str, separator: str | None) -> bool:
    return any(re.search(r"\d[.,]\d", cell) for cell in split(line, separator))


def _is_like(cells: list[str], row: list[str], numeric: tuple[int, ...]) -> bool:
    """Whether three of its numbers stand where the row's do. A title's are a date's, with no decimals."""
    shared = [n for n in numeric if n < len(cells) and NUMBER.fullmatch(cells[n])]
    has_decimals = [any(re.search(r"[.,]", each[n]) for n in shared) for each in (cells, row)]
    return len(shared) >= len(AXES) and (has_decimals[0] or not has_decimals[1] or len(cells) == len(row))


def _shape(line: str) -> tuple[str | None, tuple[int, ...]] | None:
    """The separator that gives a line three numbers or more, and the columns that hold them."""
    for separator in _SEPARATORS:
        numeric = tuple(index for index, cell in enumerate(split(line, separator)) if NUMBER.fullmatch(cell))
        if len(numeric) >= len(AXES):
            return separator, numeric
    return None


def _names(line: str, separator: str | None) -> list[str]:
    line = line.lstrip("#/% ")
    if separator is None or separator not in line:
        # What ends in a colon introduces the names.
        line = re.sub(r'^\w+:|\s+(?=[(\[])|"', "", line).replace(",", " ").strip()
        # Names that are set wide apart may have several words.
        return max(
            re.split(r"\s{2,}", line), line.split(), key=lambda each: len(known_columns(each)) if each[2:] else -1
        )
    return split(line, separator)


def _value(cell: str, layout: Layout) -> float:
    """What is not a number is reported later, with its line."""
    try:
        return float(np.nan_to_num(layout.number(cell), posinf=0, neginf=0))
    except ValueError:
        return 0.0
