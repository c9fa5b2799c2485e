"""The vertices of a PLY file."""

import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ..reference import Reference
from ..source import COLOURS, Source, batch_of, require_axes, too_few, too_many
from . import records, rows

Element = tuple[str, int, list[list[str]]]  # its name, its count, and the words of each property
Table = tuple[dict[str, Array], float]

# A Gaussian splat has its base colour as the weight of the first spherical harmonic, whose value is this.
_SPLAT, _HARMONIC = ("f_dc_0", "f_dc_1", "f_dc_2"), 0.28209479177387814
_WALKED = 50_000
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CODES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"} | {np.dtype(code).name: code for code in _CODES}


def read(path: Path) -> Source:
    with path.open("rb") as file:
        header = records.header_lines(file, "end_header")
        start = file.tell()
    encoding = next((words[1] for words in header if words[0] == "format"), None)
    if encoding not in _ORDERS:
        raise InputError(f"has a format that PLY does not know: {encoding}")
    elements = _elements(header)
    if (place := next((n for n, each in enumerate(elements) if each[0] == "vertex"), None)) is None:
        raise InputError("has no vertex element")
    is_last = not any(each[1] for each in elements[place + 1 :])
    *before, (_, count, properties) = elements = [*(each for each in elements[:place] if each[2]), elements[place]]
    for words in (words for each in elements for words in each[2]):
        if not _TYPES.keys() >= set(words[1:3] if words[0] == "list" else words[:1]):
            raise InputError(f'has a property in or before its vertices that cannot be read: "{" ".join(words)}"')
    names = ["" if words[0] == "list" else words[-1] for words in properties]
    columns = require_axes(names)
    if is_splat := "red" not in columns and set(_SPLAT) <= set(names):
        columns |= {ours: names.index(theirs) for ours, theirs in zip(COLOURS, _SPLAT, strict=True)}

    skipped, order = len(header) + sum(each[1] for each in before), _ORDERS[encoding]
    tables: Iterator[Table]
    if any(words[0] == "list" for each in elements for words in each[2]) or (
        encoding == "ascii" and not _is_a_row_each(path, skipped, len(properties))
    ):
        tables = _walked(path, start, encoding, elements, columns)
    elif encoding == "ascii":
        tables = records.text(path, skipped, rows.Layout(columns, len(properties)), count, is_last)
    else:
        start += sum(number * _record(own, order).itemsize for _, number, own in before)
        held, rest = divmod(path.stat().st_size - start, _record(properties, order).itemsize)
        if is_last and held > count and not rest:
            raise too_many(count)
        blocks = records.binary(path, start, _record(properties, order), count)
        tables = (({name: block[f"f{index}"] for name, index in columns.items()}, share) for block, share in blocks)
    batches = ((batch_of(_with_base_colour(fields) if is_splat else fields), share) for fields, share in tables)
    system = ""
    for words in (words for words in header if words[:2] == ["comment", "crs"]):
        system += " ".join(words[2:]) * (not system or system.endswith(","))
    return Source(batches, Reference(name=system))


def _with_base_colour(fields: dict[str, Array]) -> dict[str, Array]:
    return fields | {name: np.clip(0.5 + _HARMONIC * fields[name], 0, 1) for name in COLOURS}


def _is_a_row_each(path: Path, skipped: int, width: int) -> bool:
    with rows.Lines(path) as lines:
        lines.skip(skipped)
        return all(len(line.split()) >= width for line in lines.take(1) if not rows.is_filler(line))


def _walked(path: Path, start: int, encoding: str, elements: list[Element], columns: dict[str, int]) -> Iterator[Table]:
    """Value by value, where a record has no fixed size or no line of its own."""
    with path.open("rb") as file:
        file.seek(start)
        take = _text_taker(file) if encoding == "ascii" else _binary_taker(file, _ORDERS[encoding])

        def value(words: list[str]) -> Any:
            if words[0] != "list":
                return take(words[0], 1)[0]
            take(words[2], int(take(words[1], 1)[0]))
            return 0

        for name, count, properties in elements:
            if count * len(properties) > path.stat().st_size:
                raise too_few(count)
            for first in range(0, count, _WALKED):
                table = [[value(words) for words in properties] for _ in range(min(_WALKED, count - first))]
                if name == "vertex":
                    values = np.array(table, np.float64)
                    yield {field: values[:, index] for field, index in columns.items()}, first / count


def _text_taker(file: BinaryIO) -> Callable[[str, int], Any]:
    words = records.words(file)
    return lambda _, count: list(islice(words, count))


def _binary_taker(file: BinaryIO, order: str) -> Callable[[str, int], Any]:
    codes = {name: (np.dtype(code).itemsize, "bBhHiIqQfd"[_CODES.index(code)]) for name, code in _TYPES.items()}

    def take(kind: str, count: int) -> Any:
        size, code = codes[kind]
        return struct.unpack(f"{order}{count}{code}", file.read(min(size * count, records.MAX_HEADER_BYTES)))

    return take


def _elements(header: list[list[str]]) -> list[Element]:
    elements: list[Element] = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append((words[0], records.whole_number(words[-1], "a count"), []))
        elif keyword == "property" and elements:
            elements[-1][2].append(words)
    return elements


def _record(properties: list[list[str]], order: str) -> np.dtype[np.void]:
    return np.dtype([(f"f{index}", order + _TYPES[words[0]]) for index, words in enumerate(properties)])
