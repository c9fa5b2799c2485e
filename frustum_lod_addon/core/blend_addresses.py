"""Before Blender 5, a file holds what was in memory: addresses, stale ones too, and padding. This takes those out."""

import math
import re
import struct
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array

_MAGIC, _HEADER_BYTES = b"BLENDER-v", 12
_BLOCK = struct.Struct("<4sIQii")  # its code, size and address, the index of its struct, and how many it holds
# A path is filled up to four bytes with whatever followed it. Shorter runs of letters could be numbers.
_TEXT = re.compile(rb"([ -~]{16,}+)\0.{0,3}", re.DOTALL)
_ADDRESS_AT, _ADDRESS_BYTES = 8, 8


def normalize(content: Array) -> None:
    """Name each block of a file by its order, and clear what points elsewhere. A newer file is left as it is."""
    if content[: len(_MAGIC)].tobytes() != _MAGIC:
        return
    blocks, start = [], _HEADER_BYTES
    while start + _BLOCK.size <= len(content):
        code, size, address, index, count = _BLOCK.unpack_from(content.data, start)
        blocks.append((code, address, start, index, count, content[start + _BLOCK.size :][:size]))
        start += _BLOCK.size + size
    structs = _Structs(next(body for code, *_, body in blocks if code == b"DNA1").tobytes())
    known, numbers = np.unique(np.array([block[1] for block in blocks], np.uint64), return_index=True)

    def numbered(words: Array, otherwise: Array | int) -> Array:
        rows = np.searchsorted(known, words).clip(max=len(known) - 1)
        return np.where((known[rows] == words) & (words > 0), numbers[rows].astype(np.uint64), otherwise)

    places = [np.array([block[2] + _ADDRESS_AT for block in blocks], np.int64)]
    for _, _, start, index, count, body in blocks:
        if index:
            pointers, padding = structs.layout(structs.types[index])
            body.reshape(count, -1)[:, padding] = 0
            if len(pointers):
                firsts = start + _BLOCK.size + np.arange(count, dtype=np.int64) * (len(body) // count)
                places.append(np.add.outer(firsts, pointers).ravel())
        elif text := _TEXT.fullmatch(body.data):
            body[text.end(1) :] = 0
        elif not len(body) % _ADDRESS_BYTES:
            # A block with no struct is plain data or a list of pointers.
            words = body.view("<u8")
            near = np.flatnonzero((words >= known[1]) & (words <= known[-1]))
            words[near] = numbered(words[near], words[near])
    spans = np.add.outer(np.concatenate(places), np.arange(_ADDRESS_BYTES))
    content[spans] = numbered(content[spans].view("<u8"), 0).view(np.uint8)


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
            if re.match(r"\**(_pad|runtime\b|session_uid\b)", name):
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
