"""An ESRI ASCII grid of heights: a point for each cell that has one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..source import BATCH, Source, batch_of, too_few
from . import records

SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?\s*n(cols|rows)\s", re.IGNORECASE)
_KEYS = re.compile(r"ncols|nrows|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value", re.IGNORECASE)
_EMPTY = {"*", "null", "na", "n/a", "nodata", "none", "-nan(ind)", "1.#qnan", "-1.#ind", "-1.#inf"}
_BEYOND_ANY_HEIGHT = 1e30


def read(path: Path) -> Source:
    return Source(_batches(path))


def _batches(path: Path) -> Iterator[tuple[Array, float]]:
    with path.open("rb") as file:
        words, header = records.words(file), {}
        while _KEYS.fullmatch(word := next(words, "")):
            header[word.lower()] = next(words, "").replace(",", ".")
        width, height = (records.whole_number(header.get(key, ""), key) for key in ("ncols", "nrows"))
        (left, step_x), (bottom, step_y) = (_axis(header, axis) for axis in "xy")
        count, pending = width * height, [word] * bool(word)
        for first in range(0, count, BATCH):
            wanted = min(BATCH, count - first)
            cells, pending = [*pending, *islice(words, wanted - len(pending))], []
            if len(cells) < wanted:
                raise too_few(count, first + len(cells))
            heights = _heights(cells, header.get("nodata_value", "-9999"))
            # The first row is the northernmost.
            rows, columns = np.divmod(np.arange(first, first + wanted, dtype=np.int64), width)
            fields = {"X": left + columns * step_x, "Y": bottom + (height - 1 - rows) * step_y, "Z": heights}
            yield batch_of(fields), first / count
        if next(words, "").strip("\x1a"):
            raise InputError(f"has more heights than the {width:,} by {height:,} of its header")


def _heights(cells: list[str], empty: str) -> Array:
    """NaN for an empty cell. Writers spell its value with fewer digits than in the header, or as a word."""
    words = {*_EMPTY, empty.lower()}
    heights = np.array(["nan" if cell.lower() in words else cell.replace(",", ".") for cell in cells], np.float64)
    with suppress(ValueError), np.errstate(over="ignore"):
        heights[heights.astype(np.float32) == np.float32(float(empty))] = np.nan
    heights[np.abs(heights) > _BEYOND_ANY_HEIGHT] = np.nan
    return heights


def _axis(header: dict[str, str], axis: str) -> tuple[float, float]:
    """The middle of the first cell, and the size of a cell."""
    step, middle = header.get(f"d{axis}", header.get("cellsize")), header.get(f"{axis}llcenter")
    if step is None or (middle is None and f"{axis}llcorner" not in header):
        raise InputError(f"is a grid of heights with no cellsize or no {axis}llcorner")
    return float(middle) if middle else float(header[f"{axis}llcorner"]) + float(step) / 2, float(step)
