"""Read an Entwine Point Tile dataset from a server: `ept.json`, its hierarchy, and a file for each node."""

import io
import json
import struct
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from . import las_header, readers, remote, unpacking
from .filters import WITHHELD
from .las_header import Header
from .nodes import ENTRY, MAX_NODES, NodeFile
from .reference import Reference
from .remote import Url
from .source import AXES, COLOURS

_SUFFIXES = {"laszip": "laz", "binary": "bin"}
_TYPES = {"signed": "i", "unsigned": "u", "float": "f"}
_COLOUR_AT = {2: 20, 3: 28, 5: 28, 7: 30, 8: 30, 10: 30}  # by LAS point format
_STEPS = 2**31


class Ept(NodeFile):
    """Of each point it keeps the place, the colour, the intensity and the class."""

    path: Url

    def __init__(self, path: Url) -> None:
        self.path, self.made_from = path, {}
        with readers.blaming(path):
            try:
                self._open(json.loads(path.read_bytes()))
            except (TypeError, AttributeError):
                raise InputError("is not the ept.json of an Entwine dataset") from None

    def read(self, rows: Sequence[int]) -> list[Array]:
        counts = self._entries["count"][list(rows)].tolist()
        with readers.blaming(self.path):
            filled = iter(remote.at_once(self._node, list(compress(rows, counts))))
            return [self._records(next(filled) if count else b"", count) for count in counts]

    def _open(self, described: dict[str, Any]) -> None:
        if described["dataType"] not in _SUFFIXES or described.get("hierarchyType", "json") != "json":
            raise InputError(f"has points as {described['dataType']}, and only laszip and binary can be read")
        self._suffix = _SUFFIXES[described["dataType"]]
        self._schema = {each["name"]: each for each in described["schema"]}
        cube, bounds = (
            np.reshape(described[name], (2, 3)).astype(np.float64) for name in ("bounds", "boundsConforming")
        )
        side, system = float(np.ptp(cube, axis=0).max()), described.get("srs") or {}
        scales = np.array([self._schema[axis].get("scale", side / _STEPS) for axis in AXES], np.float64)
        offsets = np.array(
            [self._schema[axis].get("offset", middle) for axis, middle in zip(AXES, cube.mean(axis=0), strict=True)]
        )
        code = f"{system['authority']}:{system['horizontal']}" if {"authority", "horizontal"} <= system.keys() else ""
        number = 7 if "Red" in self._schema else 6
        self.kind = np.dtype(las_header.COPC_FORMATS[number])
        facts = number, self.kind.itemsize, described["points"], 0, False
        self.header = Header(*facts, scales, offsets, bounds, [], Reference(name=system.get("wkt") or code))
        self._set_nodes(self._read_hierarchy(), cube[0], side, side / described["span"])

    def _page(self, name: str) -> bytes:
        return self.path.beside("ept-hierarchy/{}-{}-{}-{}.json".format(*_key(name))).read_bytes(self.path, json.loads)

    def _node(self, row: int) -> bytes:
        url = self.path.beside("ept-data/{}-{}-{}-{}.".format(*self.keys[row].tolist()) + self._suffix)
        return url.read_bytes(self.path, partial(self._check, int(self._entries["count"][row])))

    def _check(self, count: int, content: bytes) -> None:
        if self._suffix == "bin":
            is_right = len(content) == count * sum(each["size"] for each in self._schema.values())
        elif is_right := content.startswith(b"LASF"):
            # The points begin with the place of the table that follows them.
            header = las_header.read(io.BytesIO(content))
            [end] = struct.unpack_from("<q", content, header.points_at)
            is_right = header.count == count and header.is_compressed and end < len(content)
        if not is_right:
            raise InputError("has a node that is not as its hierarchy says: if it was built anew, import it again")

    def _read_hierarchy(self) -> Array:
        pending, counts, seen = ["0-0-0-0"], dict[str, int](), set[str]()
        while pending:
            seen.update(pending)
            pages = remote.at_once(self._page, pending)
            listed = [pair for page in pages for pair in json.loads(page).items()]
            counts |= {name: count for name, count in listed if count != -1}
            pending = [name for name, count in listed if count == -1 and name not in seen]
            if len(counts) + len(seen) + len(pending) > MAX_NODES:
                raise InputError(f"has a hierarchy of over {MAX_NODES:,} nodes")
        return np.array([(_key(name), 0, 0, count) for name, count in counts.items()], ENTRY)

    def _records(self, content: bytes, count: int) -> Array:
        records = np.zeros(count, self.kind)
        if count:
            places, fields = _of_las(content, count) if self._suffix == "laz" else self._of_binary(content, count)
            fields |= zip(AXES, np.rint((places - self.header.offsets) / self.header.scales).T, strict=True)
            for name in fields.keys() & self.kind.names:
                records[name] = fields[name]
            records["bit_fields"] = 0x11  # the first return of one
        return records

    def _of_binary(self, content: bytes, count: int) -> tuple[Array, dict[str, Array]]:
        kind = [(name, f"<{_TYPES[each['type']]}{each['size']}") for name, each in self._schema.items()]
        table = np.frombuffer(content, kind, count)
        axes = (
            table[axis] * self._schema[axis].get("scale", 1.0) + self._schema[axis].get("offset", 0) for axis in AXES
        )
        wanted = (name for name in self._schema if name.lower() in ("intensity", "classification", *COLOURS))
        return np.stack(list(axes), axis=1), {name.lower(): table[name] for name in wanted}


def _key(name: str) -> tuple[int, ...]:
    level, x, y, z = map(int, name.split("-"))
    return level, x, y, z


def _of_las(content: bytes, count: int) -> tuple[Array, dict[str, Array]]:
    header = las_header.read(io.BytesIO(content))
    unpacked = unpacking.of_file(content, header.points_at, header.laszip, count * header.point_size)
    raw = np.frombuffer(unpacked, np.uint8).reshape(count, -1)

    def field(start: int, kind: str, width: int = 1) -> Array:
        return raw[:, start : start + width * np.dtype(kind).itemsize].copy().view(kind)

    is_old = header.point_format < 6
    fields = {
        "intensity": field(12, "<u2")[:, 0],
        "classification": raw[:, 15] & 31 if is_old else raw[:, 16],
        "classification_flags": (raw[:, 15] >> 5 if is_old else raw[:, 15]) & WITHHELD,
    }
    if header.point_format in _COLOUR_AT:
        fields |= zip(COLOURS, field(_COLOUR_AT[header.point_format], "<u2", 3).T, strict=True)
    return field(0, "<i4", 3) * header.scales + header.offsets, fields
