"""Read, decode, resize and write pixels, all by Blender. A copy keeps the colour space and depth of its source."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import formats
from ..core.arrays import Array
from ..jobs import workspace

_CURVE_STEPS = 4080  # each byte is one of them


@contextmanager
def holding(pixels: Array, is_float: bool = True) -> Iterator[Any]:
    """An image of these pixels."""
    size = pixels.shape[1::-1]
    image: Any = bpy.data.images.new("Pixels", *size, alpha=True, float_buffer=is_float, is_data=True)
    try:
        image.pixels.foreach_set(np.ascontiguousarray(pixels, np.float32).ravel())
        yield image
    finally:
        bpy.data.images.remove(image)


@contextmanager
def as_stored(source: Any) -> Iterator[Any]:
    """An image, or the file at a path, whose pixels are the numbers in the file."""
    image: Any = bpy.data.images.load(str(source)) if isinstance(source, Path) else source.copy()
    try:
        image.colorspace_settings.is_data, image.alpha_mode = True, "CHANNEL_PACKED"
        if not all(image.size):
            raise OSError(f"{image.filepath} is not an image")
        yield image
    except RuntimeError as error:
        raise OSError(str(error).strip()) from None
    finally:
        bpy.data.images.remove(image)


def pixels_of(image: Any) -> Array:
    pixels: Array = np.empty((image.size[1], image.size[0], image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.channels < 4:
        return np.dstack([np.broadcast_to(pixels, (*pixels.shape[:2], 3)), np.ones_like(pixels[..., 0])])
    return pixels


def resized(pixels: Array, width: int, height: int) -> Array:
    """Each texel is the mean of its area."""
    if pixels.shape[:2] == (height, width):
        return pixels
    with holding(pixels) as image:
        image.scale(width, height)
        return pixels_of(image)


def save(image: Any, path: Path, depth: int, channels: str, like: Any = None) -> None:
    """As PNG or EXR, by the suffix. With a scene to be `like`, through its view transform."""
    with ExitStack() as undo:
        scene: Any = like or bpy.data.scenes.new("Saving")
        if not like:
            undo.callback(bpy.data.scenes.remove, scene)
        kind = "OPEN_EXR" if path.suffix == ".exr" else "PNG"
        formats.use(undo, scene.render.image_settings, kind, depth, channels, is_packed=not like)
        scene.render.dither_intensity = 0
        try:
            image.save_render(str(path), scene=scene)
        except RuntimeError as error:
            raise OSError(str(error).strip()) from None


class Curve:
    """From the stored values of a colour space to linear ones, and back. Its primaries play no part in a mean."""

    def __init__(self, space: str) -> None:
        self._stored = np.linspace(0, 1, _CURVE_STEPS + 1)
        ramp = np.dstack([*[self._stored] * 3, np.ones_like(self._stored)])
        with workspace.temporary() as folder, holding(ramp) as image:
            save(image, folder / "ramp.exr", 32, "RGB")
            with as_stored(folder / "ramp.exr") as decoded:
                decoded.colorspace_settings.name = space
                self._linear = np.maximum.accumulate(pixels_of(decoded)[0, :, 1])
        self.is_straight = np.allclose(self._linear, self._stored * self._linear[-1], atol=2e-3)

    def decode(self, pixels: Array) -> None:
        if not self.is_straight:
            alpha = pixels[..., 3].copy()
            pixels *= _CURVE_STEPS
            pixels += 0.5
            self._linear.take(pixels.astype(np.int64), mode="clip", out=pixels)
            pixels[..., 3] = alpha

    def encode(self, pixels: Array, depth: int) -> None:
        if self.is_straight:
            return
        if depth > 8:
            pixels[..., :3] = np.interp(pixels[..., :3], self._linear, self._stored)
            return
        # A table is many times as fast. By the square root, it is fine enough in the dark.
        table = np.interp(self._stored**2 * self._linear[-1], self._linear, self._stored).astype(np.float32)
        roots = np.sqrt(pixels[..., :3].clip(min=0) / self._linear[-1])
        pixels[..., :3] = table.take((roots * np.float32(_CURVE_STEPS) + 0.5).astype(np.int32), mode="clip")


curve_of = cache(Curve)
