"""Whether a scene is as it was. A script or an undo may change what no handler is told of, so this compares files."""

import hashlib
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..core import blend_addresses
from ..core.arrays import Array
from ..jobs import workspace
from . import external_files, files, unsaved_paint, versions

_COUNTER_BYTES = 4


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
    # Unlike saving, this way of writing leaves out what is being edited.
    bpy.ops.ed.flush_edits()
    with workspace.temporary() as folder:
        versions.write_scene(scene, folder / "scene.blend")
        content = np.fromfile(folder / "scene.blend", np.uint8)
    blend_addresses.normalize(content)
    return content
