"""Whether a scene is as it was. A script or an undo may change what no handler is told of, so this compares files."""

import hashlib
import struct
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array
from ..jobs import workspace
from . import external_files, files, unsaved_paint

_COUNTER_BYTES = 4
_WITH_ADDRESSES, _BLOCK = b"BLENDER-v", struct.Struct("<4xIQ8x")


class Snapshot:
    def __init__(self, scene: Any) -> None:
        # Blender numbers the copies that it writes, so some bytes differ each time.
        first, second = _written(scene), _written(scene)
        differing = np.flatnonzero(first[: len(second)] != second[: len(first)])
        self._skipped = np.add.outer(differing, np.arange(_COUNTER_BYTES)).ravel()
        self._state = self._state_of(first)

    def is_of(self, scene: Any) -> bool:
        return self._state == self._state_of(_written(scene))

    def _state_of(self, content: Array) -> object:
        content.put(self._skipped, 0, mode="clip")
        with workspace.temporary() as folder:
            unsaved_paint.write(folder)
            paint = files.digest(sorted(folder.iterdir()))
        home = Path(bpy.data.filepath) if bpy.data.filepath else None
        return hashlib.sha256(content.data).digest(), paint, external_files.stamps(home)


def _written(scene: Any) -> Array:
    with workspace.temporary() as folder:
        bpy.data.libraries.write(str(folder / "scene.blend"), {scene})
        content = np.fromfile(folder / "scene.blend", np.uint8)
    if content[: len(_WITH_ADDRESSES)].tobytes() == _WITH_ADDRESSES:
        _number_addresses(content)
    return content


def _number_addresses(content: Array) -> None:
    """Before Blender 5, a file names each block by its place in memory. Name them by their order instead."""
    addresses, start = [], len(_WITH_ADDRESSES) + 3
    while start + _BLOCK.size <= len(content):
        size, address = _BLOCK.unpack_from(content.data, start)
        addresses.append(address)
        start += _BLOCK.size + size
    known, numbers = np.unique(np.array(addresses, np.uint64), return_index=True)
    known, numbers = known[known > 0], numbers[known > 0]
    for shift in range(8):
        words = content[shift : shift + (len(content) - shift) // 8 * 8].view("<u8")
        near = np.flatnonzero((words >= known[0]) & (words <= known[-1]))
        rows = np.searchsorted(known, words[near])
        is_address = known[rows] == words[near]
        words[near[is_address]] = numbers[rows[is_address]]
