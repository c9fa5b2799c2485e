"""The columns of a table with no header. It is read only where one of the conventional layouts fits, and no other."""

from itertools import islice, product

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..options import SKIP, parse_columns
from ..source import known_columns, rival_columns

_COLOUR, _NORMAL = "red,green,blue", "nx,ny,nz"
_WITHOUT_NORMALS = ("intensity", _COLOUR, f"intensity,{_COLOUR}", f"{_COLOUR},intensity", f"{_COLOUR},{SKIP}")
# What may follow x, y and z. The column that is skipped after a colour is its alpha.
_TAILS = (
    *("", f"intensity,{SKIP}", _NORMAL, *_WITHOUT_NORMALS),
    *(f"{tail},{_NORMAL}" for tail in _WITHOUT_NORMALS),
    *(f"{_NORMAL},{tail}" for tail in _WITHOUT_NORMALS),
)
_MOST_RETURNS = 7
_PREVIEW_ROWS, _MOST_READINGS = 5, 8


class UnclearColumns(InputError):
    """`rows` are the file's first, and `readings` the values of `columns` that are worth trying."""

    def __init__(self, cause: str, rows: list[list[str]], readings: list[str]) -> None:
        self.rows, self.readings = rows[:_PREVIEW_ROWS], readings
        examples = " or ".join(f'"{reading}"' for reading in readings)
        super().__init__(f"{cause}. Say what each column holds with the option columns, such as {examples}")


def plain_readings(width: int, first: int) -> list[str]:
    """Coordinates from this column on. After a point's name, surveyors write the northing first as often as not."""
    orders = ("y,x,z", "x,y,z") if first else ("x,y,z",)
    return [",".join([*[SKIP] * first, order, *[SKIP] * (width - first - 3)]) for order in orders]


def first_coordinate(table: list[list[str]], numeric: tuple[int, ...], values: Array) -> int:
    """The column after the point's name or number, if it may have one. `values` has a row for each numeric column."""
    if len(numeric) < 4:
        return numeric[0]
    is_whole = [np.mean([row[column].lstrip("+-").isdigit() for row in table]) > 0.9 for column in numeric[:3]]
    steps = np.diff(values[:2])
    is_regular = np.isclose(steps[0], np.median(steps[0])) if len(table) > 3 else steps[0] == 1
    counts_up = len(table) > 2 and np.mean(is_regular & (steps[0] > 0) & (steps[1] != 0)) > 0.5
    return numeric[1] if counts_up or (is_whole[0] and not any(is_whole[1:])) else numeric[0]


def named_in(names: list[str], table: list[list[str]], numeric: tuple[int, ...], is_spaced: bool) -> dict[str, int]:
    """By a header that names the three axes. `is_spaced` if white space parts the cells."""
    named, rivals, width = known_columns(names), rival_columns(names), len(table[0])
    # Text at the end may have spaces of its own.
    widths = width, min(numeric[-1] + 2, width)
    if is_spaced and len(names) not in widths and set(numeric) != set(named.values()):
        readings = [each for first in range(min(width - 2, 2)) for each in plain_readings(width, first)]
        raise UnclearColumns(f"has {len(names)} names in its header, above {width} columns", [names, *table], readings)
    if claimed := next((own for own in rivals if own[1:]), None):
        choices = (dict(zip(each, "xyz", strict=True)) for each in islice(product(*rivals), _MOST_READINGS))
        readings = [",".join(each.get(n, SKIP) for n in range(len(names))) for each in choices]
        cause = f"has {' and '.join(names[n] for n in claimed)[:200]}, which name the same axis"
        raise UnclearColumns(cause, [names, *table], readings)
    # A label or a class that is a word is a point's name.
    if (label := named.get("classification", width)) < width and label not in numeric and table[0][label]:
        del named["classification"]
    return named


def only_reading(table: list[list[str]], numeric: tuple[int, ...], values: Array, is_pts: bool) -> dict[str, int]:
    width, first = len(table[0]), 0 if is_pts else first_coordinate(table, numeric, values)
    if first or numeric != tuple(range(len(numeric))):
        cause = "may start each row with a point's name or number" if first else "has text among its numbers"
        raise UnclearColumns(f"has no header, and {cause}", table, plain_readings(width, first))
    readings = [f"x,y,z,{tail}".rstrip(",") for tail in _TAILS]
    readings = [each for each in readings if each.count(",") + 1 == len(numeric) and _fits(each, values, is_pts)]
    if len(readings) != 1:
        cause = f"its {len(numeric)} columns fit {'several layouts' if readings else 'no usual layout'}"
        raise UnclearColumns(f"has no header, and {cause}", table, readings or plain_readings(width, 0))
    return parse_columns(readings[0])


def _fits(reading: str, values: Array, is_pts: bool) -> bool:
    columns = parse_columns(reading)
    if "NormalX" in columns and not _are_normals(values[columns["NormalX"] :][:3]):
        return False
    if (red := columns.get("red")) is None:
        return True
    if not _are_colours(values[red:][:3]):
        return False
    # A fourth number beside a colour may be its alpha, or an intensity on either side.
    if reading.split(",")[red + 3 :][:1] == [SKIP]:
        return _is_alpha(values[red + 3])
    if columns.get("intensity") == red - 1:
        return is_pts or not (_is_alpha(values[red + 2]) and _are_colours(values[red - 1 :][:3]))
    if columns.get("intensity") == red + 3:
        return not (is_pts or _is_alpha(values[red + 3]) or _ends_in_a_colour(values[red:][:4]))
    return True


def _is_alpha(column: Array) -> bool:
    return len(column) > 1 and bool((column == 255).all())


def _ends_in_a_colour(four: Array) -> bool:
    """The channels of a scanned colour rise and fall together, far more than an intensity does with any of them."""
    return _are_colours(four[1:]) and bool(np.std(four[0] - four[1]) > 2 * np.std(four[3] - four[2]))


def _are_normals(triple: Array) -> bool:
    return bool(np.abs(triple).max() <= 1.01 and np.median(np.abs(np.linalg.norm(triple, axis=0) - 1)) < 0.01)


def _are_colours(triple: Array) -> bool:
    lows, highs = triple.min(axis=1), triple.max(axis=1)
    if (triple != np.rint(triple)).any():
        return bool(lows.min() >= 0 and highs.max() <= 1 and not _are_normals(triple))
    # Such small numbers are a pulse's return and its count of returns.
    are_returns = triple.shape[1] > 2 and np.count_nonzero((lows >= 1) & (highs <= _MOST_RETURNS)) >= 2
    has_one_depth = len(set(highs[highs > 0] > 255)) < 2
    return bool(lows.min() >= 0 and highs.max() <= 65535 and has_one_depth and not are_returns)
