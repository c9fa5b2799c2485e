"""Carry the pixels of images that are painted and not saved to another process. The images stay as they are."""

import json
from pathlib import Path
from typing import Any

import bpy
import numpy as np


def not_carried() -> list[str]:
    """The names of those that cannot be: Blender hands out only one tile or frame, and saves nothing linked."""
    return [each.name for each in _painted() if not _can_be_carried(each)]


def write(folder: Path) -> None:
    carried = list(filter(_can_be_carried, _painted()))
    for number, image in enumerate(carried):
        pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        np.save(folder / f"{number}.npy", pixels if image.is_float else np.rint(pixels * 255).astype(np.uint8))
    (folder / "names.json").write_text(json.dumps([image.name for image in carried]))


def put_back(folder: Path) -> None:
    """They are packed, so that a bake holds them."""
    for number, name in enumerate(json.loads((folder / "names.json").read_bytes())):
        image: Any = bpy.data.images.get((name, None))
        if image:
            pixels = np.load(folder / f"{number}.npy")
            image.scale(*pixels.shape[1::-1])
            image.pixels.foreach_set(pixels.ravel() / np.float32(255 if pixels.dtype == np.uint8 else 1))
            image.pack()


def _painted() -> list[Any]:
    return [each for each in bpy.data.images if each.is_dirty and each.source != "VIEWER"]


def _can_be_carried(image: Any) -> bool:
    return image.source in ("FILE", "GENERATED") and not (image.library or image.use_multiview)
