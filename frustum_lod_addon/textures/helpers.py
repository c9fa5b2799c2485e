"""Other processes that put copies of images into the cache, before a bake gets to them.

Blender decodes and writes images on one core. Helpers give no answer, so one that fails only costs the time.
"""

import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import other_blender, versions
from ..core.arrays import Array
from ..jobs import memory, processes
from .copies import Purpose, Tile, files_of, places_in

# In seconds: the work that makes up for starting a helper, and that from which the rest is forecast.
_WORTH_STARTING, _TO_KNOW_PACE = 2.0, 0.3
# What a helper holds: Blender itself, and this many times the bytes of its image while it decodes that.
_IDLE_BYTES, _TO_DECODE = 300 << 20, 6


@dataclass(frozen=True)
class Order:
    image: dict[str, Any]  # as it is `described`
    places: Array
    purpose: Purpose
    share: float = 0  # of the width. With none, the image is only decoded


def described(image: Any) -> dict[str, Any]:
    """A helper cannot read one that is packed."""
    files = [] if image.packed_file else [(number, str(path)) for number, path in files_of(image).items()]
    return {"files": files, "reading": (image.colorspace_settings.name, image.alpha_mode)}


class Helpers:
    """Use it in a `closing` block. They start once the work that is left is worth it, and take that from its end."""

    def __init__(self, due: dict[Any, Callable[[], Order]], images: int) -> None:
        """Together they take no more memory than a render would for that many `images`."""
        self._due, self._images, self._since = due, images, 0.0
        self._sizes: list[float] = []
        self._jobs: list[processes.Job] = []

    def note_done(self, task: Any, size: float) -> None:
        """`size` has the bytes of its image."""
        if self._due.pop(task, None) is None:
            return
        self._sizes.append(size)
        self._since = self._since or time.monotonic()
        if (spent := time.monotonic() - self._since) < _TO_KNOW_PACE:
            return
        seconds = spent / (len(self._sizes) - 1) * len(self._due)
        room = min(float(np.mean(self._sizes)) * self._images, memory.available())
        fitting = room // (_IDLE_BYTES + _TO_DECODE * max(self._sizes))
        # This process is one of those that work.
        if (count := int(min(os.cpu_count() or 1, fitting, len(self._due), seconds / _WORTH_STARTING + 1)) - 1) > 0:
            orders = [order for each in reversed(self._due.values()) if (order := each()).image["files"]]
            self._jobs = [_start(orders[number::count], number) for number in range(min(count, len(orders)))]
            self._due.clear()

    def close(self) -> None:
        for job in self._jobs:
            job.cancel()


def _start(orders: list[Order], number: int) -> processes.Job:
    (path := orders[0].purpose.folder / f"{number}.orders").write_bytes(pickle.dumps(orders))
    return other_blender.start("textures.helpers", (str(path), versions.working_space()))


def main() -> None:
    processes.serve(lambda request, _: _work(*request))


def _work(path: str, working_space: str) -> None:
    # The working space is part of a copy's name in the cache.
    for order in pickle.loads(Path(path).read_bytes()) if working_space == versions.working_space() else ():
        for number, file in order.image["files"]:
            with suppress(OSError, RuntimeError, TypeError):
                image: Any = bpy.data.images.load(file)
                image.colorspace_settings.name, image.alpha_mode = order.image["reading"]
                tile = Tile(image, Path(file), places_in(number, order.places), order.purpose)
                if order.share:
                    tile.copy(order.share)
