"""Images at a half, a quarter and so on of their size, for the viewport. Another process makes them."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..levels import background
from ..levels.workers import cache_folder
from ..simplify.cache import Cache
from . import copies
from .copies import Copies, Purpose

_SMALLEST_SIDE = 32


@dataclass(frozen=True)
class Original:
    """All that an image's copies depend on."""

    path: str  # empty for a packed one
    stamp: tuple[int, ...]  # it changes with the file
    colour_space: str
    alpha_mode: str
    alpha: str  # what the shaders take it for

    @classmethod
    def of(cls, image: Any, alpha: str) -> "Original | None":
        """None for one that must stay as it is."""
        if (
            image.source != "FILE"
            or image.use_multiview
            or image.frustum_lod_keep
            or not image.colorspace_settings.name
        ):
            return None
        ways = image.colorspace_settings.name, image.alpha_mode, alpha
        if packed := image.packed_file:
            return cls("", (image.session_uid, packed.as_pointer(), packed.size), *ways)
        with suppress(OSError):
            status = (path := copies.files_of(image)[1001]).stat()
            return cls(str(path), (status.st_mtime_ns, status.st_size), *ways)
        return None


@dataclass
class Halvings:
    """What has been made of an image. With no size, it could not be read."""

    size: tuple[int, int] = (0, 0)
    bytes: int = 0
    alpha_mode: str = ""
    paths: dict[int, str] = field(default_factory=dict)  # by how often it is halved

    def for_side(self, side: float) -> int:
        """How often it can be halved, and still have so many texels across."""
        return int(math.log2(max(min(self.size) / max(side, _SMALLEST_SIDE), 1)))


class SmallerImages:
    def __init__(self) -> None:
        self.made: dict[Original, Halvings] = {}
        self.version = 0
        self._background = background.Background("textures.smaller")

    @property
    def count_due(self) -> int:
        return len(self._background.due)

    def ask_for(self, original: Original, image: Any, side: float) -> None:
        """That size, and all that are smaller."""
        if original in self._background.running.values():
            return
        path = Path(original.path or self._background.folder / hashlib.sha256(repr(original).encode()).hexdigest())
        if not (original.path or path.exists()):
            path.write_bytes(image.packed_file.data)
        self._background.waiting[original] = vars(original) | {"path": str(path), "side": side}

    def poll(self) -> None:
        for original, made in self._background.poll().items():
            self.made[original], self.version = Halvings(**made or {}), self.version + 1

    def close(self) -> None:
        self._background.stop()
        self.made = {}


def main() -> None:
    background.serve(_work)


def _work(orders: list[Any], folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, order in sorted(enumerate(orders), key=lambda each: -each[1]["side"]):
        # One that cannot be read gets no answer, and is left to Blender.
        with suppress(OSError, RuntimeError, TypeError):
            yield number, vars(_halve(order, folder))
    Cache(cache_folder()).trim()


def _halve(order: dict[str, Any], folder: Path) -> Halvings:
    image: Any = bpy.data.images.load(order["path"])
    image.colorspace_settings.name, image.alpha_mode = order["colour_space"], order["alpha_mode"]
    side = max(order["side"], _SMALLEST_SIDE)
    source = Copies(image, np.empty((0, 2)), Purpose(order["alpha"], False, folder, side))
    made = Halvings(source.size, source.bytes, source.alpha_mode)
    numbers = range(max(made.for_side(side), 1), made.for_side(0) + 1)
    made.paths = {number: str(source.write(0.5**number)) for number in numbers}
    bpy.data.images.remove(image)
    for between in folder.glob("*.between"):
        between.unlink()
    return made
