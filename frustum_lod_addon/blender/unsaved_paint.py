"""Carry the pixels of images that are painted and not saved to another process. The images stay as they are."""

import json
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array
from . import versions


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
            _pack(image, np.load(folder / f"{number}.npy"))


def _pack(image: Any, pixels: Array) -> None:
    """By way of a new image. Packing this one would drop a painted alpha, and read floats as its file's colours."""
    is_float, is_colour = pixels.dtype != np.uint8, not image.colorspace_settings.is_data
    if is_float and is_colour and image.alpha_mode == "STRAIGHT":
        # Blender multiplies these by their alpha as it loads them.
        np.divide(pixels[..., :3], pixels[..., 3:], out=pixels[..., :3], where=pixels[..., 3:] > 0)
    carrier: Any = bpy.data.images.new("Paint", *pixels.shape[1::-1], alpha=True, float_buffer=is_float, is_data=True)
    carrier.pixels.foreach_set(pixels.ravel() / np.float32(1 if is_float else 255))
    carrier.pack()
    image.source = "FILE"
    image.pack(data=carrier.packed_file.data, data_len=carrier.packed_file.size)
    bpy.data.images.remove(carrier)
    if is_float and is_colour:
        image.colorspace_settings.name = versions.working_space()
    image.buffers_free()


def _painted() -> list[Any]:
    return [each for each in bpy.data.images if each.is_dirty and each.source != "VIEWER"]


def _can_be_carried(image: Any) -> bool:
    return image.source in ("FILE", "GENERATED") and not (image.library or image.use_multiview)
