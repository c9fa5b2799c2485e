"""Read the passes of an uncompressed multilayer EXR. Blender gives Python no way to, and not every build has OIIO."""

import errno
import re
import struct
from collections import defaultdict
from pathlib import Path

import numpy as np

from .arrays import Array

_ORDER = "RGBAXYZWUV"
# It looks like JSON, but Cycles escapes no quote or backslash in a name.
_MANIFEST_ENTRY = re.compile(r'[{,]"(.*?)":"([0-9a-f]{8})"', re.DOTALL)


class Passes:
    """Of a file that Blender wrote as one part, in full floats."""

    def __init__(self, path: Path) -> None:
        self.path, self._header = path, {}
        with path.open("rb") as file:
            file.seek(8)
            while name := b"".join(iter(lambda: file.read(1).strip(b"\0"), b"")):
                b"".join(iter(lambda: file.read(1).strip(b"\0"), b""))  # its type
                self._header[name.decode(errors="replace")] = file.read(int.from_bytes(file.read(4), "little"))
            left, top, right, bottom = struct.unpack("<4i", self._header["dataWindow"])
            self.shape = bottom - top + 1, right - left + 1
            # A table with the place of each row comes first.
            self._start = file.tell() + 8 * self.shape[0]
        self.channels: dict[str, dict[str, int]] = defaultdict(dict)  # by pass and letter, the place in a row
        listed, self._count = self._header["channels"], 0
        while listed[0]:
            name, _, listed = listed.partition(b"\0")
            layer, _, letter = name.decode(errors="replace").rpartition(".")
            self.channels[layer][letter.upper()] = self._count
            listed, self._count = listed[16:], self._count + 1
        if path.stat().st_size < self._start + 4 * self.shape[0] * (2 + self._count * self.shape[1]):
            raise OSError(errno.ENOSPC, "a probe was cut short, as happens when the disk is full")

    def read(self, name: str, which: slice = slice(None)) -> Array:
        """(height, width, channels), from the bottom left."""
        height, width = self.shape
        # Each row begins with its number and its length.
        rows = np.memmap(self.path, np.float32, "r", self._start, (height, 2 + self._count * width))[::-1, 2:]
        places = [self.channels[name][letter] for letter in sorted(self.channels[name], key=_ORDER.find)]
        return np.stack([np.asarray(rows[which, n * width : (n + 1) * width]) for n in places], axis=2)

    def cryptomatte_names(self) -> dict[int, str]:
        """By the bits of the float that stands for each in the pass."""
        listed = [value.decode(errors="replace") for key, value in self._header.items() if key.endswith("/manifest")]
        return {int(bits, 16): name for each in listed for name, bits in _MANIFEST_ENTRY.findall(each)}
