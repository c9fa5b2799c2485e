"""Images at a half, a quarter and so on of their size, for the viewport. Another process makes them."""

import hashlib
import json
import math
import os
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import other_blender
from ..jobs import processes, workspace
from ..jobs.processes import Job
from ..jobs.progress import Progress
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
        self._wanted: dict[Original, tuple[str, float]] = {}  # the file to read, and the side
        self._running: dict[str, Original] = {}
        self._job: Job | None = None
        self._folder: Any = None
        self._files = ExitStack()

    @property
    def count_due(self) -> int:
        return len(self._wanted) + len(self._running)

    def ask_for(self, original: Original, image: Any, side: float) -> None:
        """That size, and all that are smaller."""
        if original in self._running.values():
            return
        self._folder = self._folder or self._files.enter_context(workspace.temporary())
        path = Path(original.path or self._folder / f"{_name_of(original)}.packed")
        if not (original.path or path.exists()):
            path.write_bytes(image.packed_file.data)
        self._wanted[original] = str(path), side

    def poll(self) -> None:
        """Take what the other process has made, and start it on what waits."""
        if self._job:
            is_done = self._job.done
            for path in self._folder.glob("*.made"):
                size, size_in_bytes, alpha_mode, paths = json.loads(path.read_bytes())
                path.unlink()
                self._note(path.stem, Halvings(size, size_in_bytes, alpha_mode, dict(paths)))
            if is_done:
                self._job.cancel()
                self._job = None
                for name in list(self._running):
                    self._note(name, Halvings())
        if self._wanted and not self._job:
            wanted, self._wanted = sorted(self._wanted.items(), key=lambda each: -each[1][1]), {}
            self._running = {_name_of(original): original for original, _ in wanted}
            orders = [
                asdict(each) | {"name": _name_of(each), "path": path, "side": side} for each, (path, side) in wanted
            ]
            request = {"folder": str(self._folder), "cache": str(cache_folder()), "orders": orders}
            self._job = other_blender.start("textures.smaller", request)

    def close(self) -> None:
        """End the other process, and delete the files. What it has finished is in the cache."""
        if self._job:
            self._job.cancel()
        self._files.close()
        self._job = self._folder = None
        self.made, self._wanted, self._running = {}, {}, {}

    def _note(self, name: str, made: Halvings) -> None:
        self.made[self._running.pop(name)] = made
        self.version += 1


def main() -> None:
    processes.serve(_work, abrupt=True)


def _work(request: dict[str, Any], _progress: Progress) -> None:
    os.environ["FRUSTUM_LOD_CACHE"], folder = request["cache"], Path(request["folder"])
    if hasattr(os, "nice"):
        os.nice(10)
    for order in request["orders"]:
        # One that cannot be read gets no answer, and is left to Blender.
        with suppress(OSError, RuntimeError, TypeError):
            (path := folder / f"{order['name']}.partial").write_text(json.dumps(_halve(order, folder)))
            path.replace(path.with_suffix(".made"))
    Cache(cache_folder()).trim()


def _halve(order: dict[str, Any], folder: Path) -> list[Any]:
    image: Any = bpy.data.images.load(order["path"])
    image.colorspace_settings.name, image.alpha_mode = order["colour_space"], order["alpha_mode"]
    side = max(order["side"], _SMALLEST_SIDE)
    source = Copies(image, np.empty((0, 2)), Purpose(order["alpha"], False, folder, side))
    made = Halvings(source.size)
    numbers = range(max(made.for_side(side), 1), made.for_side(0) + 1)
    paths = [(number, str(source.write(0.5**number))) for number in numbers]
    bpy.data.images.remove(image)
    for between in folder.glob("*.between"):
        between.unlink()
    return [source.size, source.bytes, source.alpha_mode, paths]


def _name_of(original: Original) -> str:
    return hashlib.sha256(repr(original).encode()).hexdigest()[:32]
