"""The vertices of a PLY file."""

from pathlib import Path

import numpy as np

from ...core import InputError
from ..source import Source, batch_of, require_axes
from . import records, rows

_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"} | {np.dtype(code).name: code for code in (*_TYPES.values(), "f8", "i8", "u8")}


def read(path: Path) -> Source:
    with path.open("rb") as file:
        header = records.header_lines(file, "end_header")
        start = file.tell()
    encoding = next((words[1] for words in header if words[0] == "format"), None)
    if encoding not in _ORDERS:
        raise InputError(f"has a format that PLY does not know: {encoding}")
    skipped = len(header)
    for element, count, properties in _elements(header):
        if element == "vertex":
            break
        skipped += count
        start += count * _record(properties, "=").itemsize if count and encoding != "ascii" else 0
    else:
        raise InputError("has no vertex element")
    kind = _record(properties, _ORDERS[encoding])
    columns = require_axes([words[-1] for words in properties])
    if encoding == "ascii":
        tables = records.text(path, skipped, rows.Layout(columns, len(properties)), count)
    else:
        blocks = records.binary(path, start, kind, count)
        tables = (({name: block[f"f{index}"] for name, index in columns.items()}, share) for block, share in blocks)
    return Source((batch_of(fields), share) for fields, share in tables)


def _elements(header: list[list[str]]) -> list[tuple[str, int, list[list[str]]]]:
    elements: list[tuple[str, int, list[list[str]]]] = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append((words[0], records.whole_number(words[-1], "a count"), []))
        elif keyword == "property" and elements:
            elements[-1][2].append(words)
    return elements


def _record(properties: list[list[str]], order: str) -> np.dtype[np.void]:
    for words in properties:
        if words[0] not in _TYPES:
            raise InputError(f'has a property in or before its vertices that cannot be read: "{" ".join(words)}"')
    return np.dtype([(f"f{index}", order + _TYPES[words[0]]) for index, words in enumerate(properties)])
