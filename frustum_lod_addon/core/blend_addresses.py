"""A file holds what was in memory: addresses or numbers that follow them, stale ones too, and padding.

This takes those out, so that two files of the same data are the same.
"""

import math
import re
import struct
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array, ragged_range

# The length of a file's header, that of each block, and where in it the size, the struct and the count of those are.
_BEFORE_5, _SINCE_5 = (12, struct.Struct("<4sIQii"), (1, 3, 4)), (17, struct.Struct("<4siQqq"), (3, 1, 4))
_MAGIC_BEFORE_5 = b"BLENDER-v"
# A path is filled up to four bytes with whatever followed it. Shorter runs of letters could be numbers.
_TEXT = re.compile(rb"([ -~]{16,}+)\0.{0,3}", re.DOTALL)
_ADDRESS_AT, _ADDRESS_BYTES = 8, 8


def normalize(content: Array) -> None:
    """Name each block of a file by its order, and clear what points elsewhere."""
    start, header, fields = _BEFORE_5 if content[: len(_MAGIC_BEFORE_5)].tobytes() == _MAGIC_BEFORE_5 else _SINCE_5
    blocks = []
    while start + header.size <= len(content):
        values = header.unpack_from(content.data, start)
        size, index, count = (values[each] for each in fields)
        blocks.append((start := start + header.size, size, index, count, values[0] != b"DATA"))
        if values[0] == b"DNA1":
            structs = _Structs(content[start : start + size].tobytes())
        start += size
    starts, sizes, indices, counts, is_owner = np.array(blocks, np.int64).T
    places = [starts - header.size + _ADDRESS_AT]
    addresses = _words(content, places[0])
    for index in np.unique(indices[indices > 0]).tolist():
        rows = np.flatnonzero(indices == index)
        own, numbers = ragged_range(0 * rows, counts[rows])
        firsts = starts[rows][own] + numbers * (sizes[rows] // counts[rows].clip(min=1))[own]
        pointers, padding = structs.layout(structs.types[index])
        content[np.add.outer(firsts, padding)] = 0
        places.append(np.add.outer(firsts, pointers).ravel())
    known = set(addresses.tolist()) - {0}
    # A block with no struct is text, plain data or a list of pointers.
    for start, size in np.c_[starts, sizes][(indices == 0) & (sizes > 0)].tolist():
        if text := _TEXT.fullmatch((body := content[start : start + size]).data):
            body[text.end(1) :] = 0
        elif not size % _ADDRESS_BYTES and int((words := body.view("<u8"))[(words > 0).argmax()]) in known:
            places.append(np.arange(start, start + size, _ADDRESS_BYTES))
    found = np.concatenate(places)
    holders = np.searchsorted(starts - header.size, found, "right") - 1
    numbers = _blocks_named(_words(content, found), holders, addresses, is_owner > 0)
    content[np.add.outer(found, np.arange(_ADDRESS_BYTES))] = numbers.astype("<u8")[:, None].view(np.uint8)


def _words(content: Array, places: Array) -> Array:
    return content[np.add.outer(places, np.arange(_ADDRESS_BYTES))].view("<u8").ravel()


def _blocks_named(pointers: Array, holders: Array, addresses: Array, is_owner: Array) -> Array:
    """The number of the block that each pointer names, from 1. `holders` has the block that each lies in.

    Data-blocks may reuse an address for their contents, so a pointer names a part of its own, or else a data-block.
    """
    ranks = np.unique(np.r_[addresses, pointers], return_inverse=True)[1].astype(np.int64)
    owners = np.cumsum(is_owner, dtype=np.int64) * len(ranks)
    found: Array = np.zeros(len(pointers), np.int64)
    keys, firsts = np.unique(ranks[: len(addresses)] + owners * ~is_owner, return_index=True)
    for wanted in (ranks[len(addresses) :], ranks[len(addresses) :] + owners[holders]):
        rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = np.where(keys[rows] == wanted, firsts[rows] + 1, found)
    return found * (pointers > 0)


class _Structs:
    """The file's own description of its structs."""

    def __init__(self, text: bytes) -> None:
        self._text, self._place = text, len(b"SDNA")
        self._names, kinds = self._strings(), self._strings()
        self._take("4s")
        self._sizes = self._take(f"{len(kinds)}H{len(kinds) % 2 * 2}x")
        self._fields: dict[int, tuple[int, ...]] = {}  # by type: the type and the name of each, in turn
        for _ in range(self._take("4si")[1]):
            kind, count = self._take("2H")
            self._fields[kind] = self._take(f"{2 * count}H")
        self.types, self.layout = list(self._fields), cache(self._layout)

    def _layout(self, kind: int) -> tuple[Array, Array]:
        """Where its pointers start, and the bytes that mean nothing in a file."""
        pointers: list[int] = []
        padding: list[int] = []
        place = 0
        fields = self._fields[kind]
        for inner, name in zip(fields[::2], (self._names[each] for each in fields[1::2]), strict=True):
            size = _ADDRESS_BYTES if "*" in name else self._sizes[inner]
            end = place + size * math.prod(map(int, re.findall(r"\[(\d+)", name)))
            if re.match(r"\**(_pad|recalc|runtime\b|session_uid\b)", name):
                padding += range(place, end)
            elif "*" in name:
                pointers += range(place, end, size)
            elif inner in self._fields and size:
                for found, within in zip((pointers, padding), self.layout(inner), strict=True):
                    found += np.add.outer(np.arange(place, end, size), within).ravel().tolist()
            place = end
        return np.array(pointers, np.int64), np.array(padding, np.int64)

    def _take(self, form: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{form}", self._text, self._place)
        self._place += struct.calcsize(f"<{form}")
        return values

    def _strings(self) -> list[str]:
        count = self._take("4si")[1]
        found = self._text[self._place :].split(b"\0", count)[:count]
        self._place += -(-(sum(map(len, found)) + count) // 4) * 4
        return [each.decode() for each in found]
