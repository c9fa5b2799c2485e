"""Work out the layout of a text file from its first lines."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..source import AXES, COLOURS, NORMALS, known_columns, require_axes
from .rows import Layout, is_filler, split

# A comma comes late, because with any other separator it may be a decimal mark.
_SEPARATORS = (";", "\t", "|", ",", None)
_NUMBER = re.compile(r"[-+]?(\d[\d,.']*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_ROW = re.compile(r"\W*\d+\W+\w|#(N/A|[A-Z/0]+[!?])")


def sniff(lines: list[str]) -> tuple[Layout, int, list[str]]:
    """The layout, the index of the first row of points, and the names in the header if there is one."""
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

    for index in reversed(range(typical[0])):
        names = _names(lines[index], separator)
        if set(AXES) <= set(columns := known_columns(names)):
            # A row of units, or the number of points, may follow the header.
            after = (n for n in range(index + 1, len(lines)) if n in shapes or _ROW.match(lines[n]))
            return replace(layout, columns=columns, width=len(names)), next(after), names
    first = min(index for index, shape in shapes.items() if set(numeric[:3]) <= set(shape[1]))
    above = [split(line, separator) for line in lines[:first] if not is_filler(line)]
    if above and len(above[-1]) == layout.width and all(above[-1]) and (separator or known_columns(above[-1])):
        require_axes(above[-1])
    # A damaged first row is not a title.
    while first and re.match(r"\s*[-+]?\d+[.,]\d+[\s,;|]+[-+]?\d", lines[first - 1]):
        first -= 1
    return replace(layout, columns=_by_values(table, numeric, layout)), first, []


def _shape(line: str) -> tuple[str | None, tuple[int, ...]] | None:
    """The separator that gives a line three numbers or more, and the columns that hold them."""
    for separator in _SEPARATORS:
        numeric = tuple(index for index, cell in enumerate(split(line, separator)) if _NUMBER.fullmatch(cell))
        if len(numeric) >= len(AXES):
            return separator, numeric
    return None


def _names(line: str, separator: str | None) -> list[str]:
    line = line.lstrip("#/% ")
    if separator is None or separator not in line:
        return re.sub(r'\s+(?=[(\[])|"', "", line).replace(",", " ").split()
    return split(line, separator)


def _by_values(table: list[list[str]], numeric: tuple[int, ...], layout: Layout) -> dict[str, int]:
    """With no header: x, y and z come first, and normals, colour and intensity are told by their values."""
    values = np.array([[_value(row[column], layout) for column in numeric] for row in table]).T
    counts_up = len(table) > 2 and all(row[numeric[0]].isdigit() for row in table) and (np.diff(values[0]) > 0).all()
    if counts_up and len(numeric) > 3 and not all(row[numeric[3]].isdigit() for row in table):
        raise InputError("seems to start each row with a point number: add a header line, such as id,x,y,z")
    free = list(range(3, len(numeric)))
    columns = dict(zip(AXES, numeric, strict=False))
    for names, fits in ((NORMALS, _are_normals), (COLOURS, _are_bytes), (COLOURS, _are_colours)):
        starts = [start for start in free if {start + 1, start + 2} <= set(free) and fits(values[start : start + 3])]
        if starts and names[0] not in columns:
            # Intensity comes before the colour, as in PTS, unless the last column is a constant alpha.
            start = starts[0] if len(table) > 1 and (values[starts[-1] + 2] == 255).all() else starts[:2][-1]
            columns |= zip(names, numeric[start:], strict=False)
            free = [column for column in free if not start <= column < start + 3]
    return columns | ({"intensity": numeric[free[0]]} if free else {})


def _value(cell: str, layout: Layout) -> float:
    """What is not a number is reported later, with its line."""
    try:
        return float(np.nan_to_num(layout.number(cell), posinf=0, neginf=0))
    except ValueError:
        return 0.0


def _are_normals(triple: Array) -> bool:
    return bool(np.abs(triple).max() <= 1.01 and np.median(np.abs(np.linalg.norm(triple, axis=0) - 1)) < 0.01)


def _are_bytes(triple: Array) -> bool:
    return bool(((triple == np.rint(triple)) & (triple >= 0) & (triple <= 255)).all())


def _are_colours(triple: Array) -> bool:
    return bool(triple.min() >= 0 and triple.max() <= (65535 if (triple == np.rint(triple)).all() else 1))
