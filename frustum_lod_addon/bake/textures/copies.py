"""Smaller copies of an image, through the cache. The user's file is only read."""

import math
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array
from ...simplify import cache
from ...simplify.cache import Cache
from . import lost_bumps
from .uses import Use

_SMALLEST = 16
_STEPS = 8  # of size, for each halving
_GAMMA = 2.2
# With this much of each neighbour, noise loses as much contrast as it does to linear interpolation.
_NEIGHBOUR = 0.1
_BYTES = np.arange(256) / 255
_LINEAR = np.where(_BYTES <= 0.04045, _BYTES / 12.92, ((_BYTES + 0.055) / 1.055) ** 2.4).astype(np.float32)


class Copies:
    """Use it in a `closing` block, which frees the decoded image. Raises OSError if the image cannot be read."""

    def __init__(self, image: Any, uses: Collection[Use], for_cycles: bool, results: Cache) -> None:
        self._image, self._cache = image, results
        packed, space = image.packed_file, image.colorspace_settings
        content = packed.data if packed else Path(bpy.path.abspath(image.filepath, library=image.library)).read_bytes()
        self._is_encoded = not space.is_data and "lin" not in space.name.lower()
        # Where alpha cuts the surface out, the colour under it must not bleed in.
        has_cut_outs = any(use.cuts_out for use in uses)
        has_alpha = image.alpha_mode == "STRAIGHT" and not space.is_data
        self._weighs_by_alpha = has_alpha and has_cut_outs
        # Where nothing reads the alpha, Blender multiplies the colour by it.
        self._flattens = has_alpha and not has_cut_outs
        # Cycles blends neighbouring texels before it decodes them, which darkens fine detail. A copy does likewise.
        self._blends_first = self._is_encoded and for_cycles and not self._weighs_by_alpha
        # EEVEE's own smaller copies lose the bumps of the source too.
        is_normal_map = space.is_data and not has_cut_outs and all(use.inputs == {"Normal"} for use in uses)
        self.holds_lost_bumps = for_cycles and is_normal_map
        ways = self._weighs_by_alpha, self._blends_first, self.holds_lost_bumps
        facts = bpy.app.version[:2], space.name, image.alpha_mode, *ways
        self._key = cache.key_of(facts, {"file": np.frombuffer(content, np.uint8)})
        if not (known := results.read_facts(self._key)):
            if not all(image.size):
                raise OSError(f"{image.filepath} is not an image")
            known = [*image.size, image.is_float, image.depth]
            results.write_facts(self._key, known)
        self.size: tuple[int, int] = known[0], known[1]
        self.is_float: bool = known[2]
        # A copy has four channels, of bytes or of full floats. So it must be this many times smaller to gain by it.
        self._least_gain = 1.4 if known[3] in (24, 32) and not self.is_float else 7.9

    def size_for(self, share: float) -> tuple[int, int] | None:
        """A size of at least this share of the width and height, or None. Sizes go in steps, for the cache's sake."""
        least = min(max(share, _SMALLEST / min(self.size)), 1)
        step = 2 ** (math.ceil(_STEPS * math.log2(least)) / _STEPS)
        return (round(self.size[0] * step), round(self.size[1] * step)) if step**-2 >= self._least_gain else None

    def bytes_at(self, size: tuple[int, int]) -> int:
        return size[0] * size[1] * (16 if self.is_float else 4)

    def write(self, size: tuple[int, int], folder: Path) -> Path:
        name = f"{self._key[:32]}_{size[0]}x{size[1]}.{'exr' if self.is_float else 'png'}"
        with suppress(OSError, ValueError):
            (folder / name).write_bytes(self._cache.read(name))
            return folder / name
        copy: Any = bpy.data.images.new("Copy", *size, alpha=True, float_buffer=self.is_float, is_data=True)
        try:
            copy.pixels.foreach_set(self._shrunk(size).astype(np.float32).ravel())
            copy.file_format = "OPEN_EXR" if self.is_float else "PNG"
            copy.save(filepath=str(folder / name))
        except RuntimeError as error:
            raise OSError(str(error).strip()) from None
        finally:
            bpy.data.images.remove(copy)
        self._cache.write(name, (folder / name).read_bytes())
        return folder / name

    def close(self) -> None:
        self._image.buffers_free()

    def _shrunk(self, size: tuple[int, int]) -> Array:
        """Each texel is the mean of the light in its area. Blender gives floats as linear already."""
        pixels: Array = np.empty((self.size[1], self.size[0], self._image.channels), np.float32)
        self._image.pixels.foreach_get(pixels.ravel())
        if pixels.shape[2] < 4:
            pixels = np.dstack([np.broadcast_to(pixels, (*pixels.shape[:2], 3)), np.ones_like(pixels[..., 0])])
        decodes, weighs = (each and not self.is_float for each in (self._is_encoded, self._weighs_by_alpha))
        if self._flattens and not self.is_float and self._image.depth == 32:
            pixels[..., :3] *= pixels[..., 3:]
            pixels[..., 3] = 1
        if self._blends_first:
            pixels = _blended(pixels.clip(min=0) ** (1 / _GAMMA)) ** _GAMMA if self.is_float else _blended(pixels)
        if decodes:
            alpha = pixels[..., 3].copy()
            pixels = _LINEAR.take((pixels * 255 + 0.5).astype(np.uint8))
            pixels[..., 3] = alpha
        if self.holds_lost_bumps:
            pixels = _blended(pixels)
            pixels[..., 3] = lost_bumps.squared_tilts(pixels)
        if weighs:
            pixels[..., :3] *= pixels[..., 3:] + 1e-3
        pixels = _means(_means(pixels, size[1]).swapaxes(0, 1), size[0]).swapaxes(0, 1)
        if self.holds_lost_bumps:
            pixels[..., 3] = lost_bumps.alpha_of(pixels)
        if weighs:
            pixels[..., :3] /= pixels[..., 3:] + 1e-3
        if decodes:
            pixels[..., :3] = np.interp(pixels[..., :3], _LINEAR, _BYTES)
        return pixels


def bytes_of(image: Any) -> int:
    """Of an image that stays whole. Each tile of a UDIM counts as much as the first."""
    if not image.colorspace_settings.name:
        return 0  # reading it would give it a colour space, which the render of the source lacks
    return image.size[0] * image.size[1] * (16 if image.is_float else 4) * max(len(image.tiles), 1)


def _blended(pixels: Array) -> Array:
    for view in (pixels, pixels.swapaxes(0, 1)):
        steps = view[1:] - view[:-1]
        steps *= _NEIGHBOUR
        view[:-1] += steps
        view[1:] -= steps
    return pixels


def _means(rows: Array, count: int) -> Array:
    """`count` rows, each the mean of an equal span of these."""
    edges, found = np.linspace(0, len(rows), count + 1), np.empty((count, *rows.shape[1:]), np.float32)
    for number in range(count):
        start, end = edges[number : number + 2]
        within = np.arange(math.floor(start), min(math.ceil(end), len(rows)))
        weights = (np.minimum(within + 1, end) - np.maximum(within, start)) / (end - start)
        found[number] = np.einsum("n,nwc->wc", weights.astype(np.float32), rows[within[0] : within[-1] + 1])
    return found
