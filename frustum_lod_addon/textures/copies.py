"""Smaller copies of an image, through the cache. The user's files are only read."""

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import versions
from ..core.arrays import Array
from ..levels.workers import cache_folder
from ..simplify import cache, texels
from ..simplify.cache import Cache
from . import resizing

TOKEN = "<UDIM>"
# With this much of each neighbour, noise loses as much contrast as it does to linear interpolation.
_NEIGHBOUR = 0.1
_STRIP, _PIECE = 1 << 18, 1 << 14  # the texels that a thread takes, and those of them that fit in its core's cache
_CLEAR = 1e-3  # the weight of a colour under no alpha


@dataclass(frozen=True)
class Purpose:
    """What copies are made for."""

    alpha: str  # what the shaders take it for: UNREAD, COVER or DATA
    for_cycles: bool
    folder: Path  # into which they are written
    side: float  # about how many texels wide they will be


def files_of(image: Any) -> dict[int, Path]:
    """By the number of its tile. An image that has no tiles has tile 1001."""
    pattern = bpy.path.abspath(bpy.path.native_pathsep(image.filepath), library=image.library)
    numbers = [tile.number for tile in image.tiles] if image.source == "TILED" else [1001]
    named = ((n, f"u{(n - 1001) % 10 + 1}_v{(n - 1001) // 10 + 1}") for n in numbers)
    return {n: Path(pattern.replace(TOKEN, str(n)).replace("<UVTILE>", uv)).resolve() for n, uv in named}


class Copies:
    """Of all the tiles of an image. Raises OSError if it cannot be read."""

    def __init__(self, image: Any, places: Array, purpose: Purpose) -> None:
        """Surfaces read it at these (n, 2) places."""
        self._is_tiled, self._tiles = image.source == "TILED", {}
        for number, path in files_of(image).items():
            self._tiles[number] = Tile(image, image if image.packed_file else path, places_in(number, places), purpose)
        if len({each.suffix for each in self._tiles.values()}) != 1:
            raise OSError(f"The tiles of {image.name} differ in their depth")
        self._largest = max(self._tiles.values(), key=lambda each: each.size)
        self.size, self.alpha_mode = self._largest.size, self._largest.alpha_mode
        self.texels = sum(math.prod(each.size) for each in self._tiles.values())
        self.bytes = sum(math.prod(each.size) * each.texel_bytes for each in self._tiles.values())

    def detail_lost(self, shares: Array) -> Array:
        """The variance that copies of these shares of the width have lost. Rounding alone loses some."""
        detail = self._largest.facts["detail"]
        return np.interp(-np.log2(shares), range(len(detail)), detail) + 1e-6

    def write(self, share: float) -> Path:
        """Returns the path, or the pattern of the tiles' paths."""
        paths = {number: each.write(share) for number, each in self._tiles.items()}
        if not self._is_tiled:
            return paths[1001]
        stem = hashlib.sha256(repr([(number, path.name) for number, path in paths.items()]).encode()).hexdigest()[:32]
        for number, path in paths.items():
            path.with_stem(f"{stem}.{number}").write_bytes(path.read_bytes())
        return path.with_stem(f"{stem}.{TOKEN}")


class Tile:
    def __init__(self, image: Any, source: Any, places: Array, purpose: Purpose) -> None:
        self._source, self._places, self._folder, self._cache = source, places, purpose.folder, Cache(cache_folder())
        space, self._for_cycles = image.colorspace_settings, purpose.for_cycles
        self._space = None if space.is_data else space.name
        self._alpha = purpose.alpha if image.alpha_mode in ("STRAIGHT", "PREMUL") and not space.is_data else "APART"
        is_heeded = versions.CYCLES_HEEDS_ALPHA_MODE or image.packed_file or not self._for_cycles
        self._mode = image.alpha_mode if is_heeded else None  # if None, the file's format decides
        # Cycles interpolates plain sRGB, and multiplies it by alpha, before it decodes it. A copy has to do likewise.
        self._decodes_last = self._for_cycles and space.name == "sRGB" and versions.working_space() == "Linear Rec.709"
        content = source.read_bytes() if isinstance(source, Path) else image.packed_file.data
        ways = self._space, self._alpha, image.alpha_mode, self._for_cycles, versions.working_space()
        arrays: Any = {"file": np.frombuffer(content, np.uint8), "places": places.astype(np.float32)}
        self._key = cache.key_of((bpy.app.version[:2], *ways), arrays)[:32]
        self.facts = self._cache.read_facts(self._key)
        if not self.facts:
            self._decode(purpose.side, fewest_halvings=1)
        self.size: tuple[int, int] = tuple(self.facts["size"])
        self.suffix, depth, channels = self.facts["format"]
        self.texel_bytes = depth // 8 * (1 if channels == "BW" else 4)
        self.alpha_mode = "CHANNEL_PACKED" if self._alpha == "DATA" else image.alpha_mode

    def write(self, share: float) -> Path:
        name, content = self.copy(share)
        (self._folder / name).write_bytes(content)
        return self._folder / name

    def copy(self, share: float) -> tuple[str, bytes]:
        """The name and content of its file. Other processes may be making the same."""
        width, height = (max(round(each * share), 1) for each in self.size)
        name = f"{self._key}_{width}x{height}{self.suffix}"
        with suppress(OSError, ValueError):
            return name, self._cache.read(name)
        kept = [self._between(n) for n in range(self._halvings(width), 0, -1) if self._between(n).exists()]
        pixels, wanted = _load(kept[0]) if kept else self._decode(width)
        shrink = 1 << max(int(math.log2(pixels.shape[1] / 2 / width)), 0)
        pixels = texels.averaged(pixels, *(math.gcd(side, shrink) for side in pixels.shape[:2]))
        between_texel, pixels = width / pixels.shape[1], resizing.resized(pixels, width, height)
        if self._for_cycles:
            texels.sharpen(pixels, share, between_texel)
        if len(wanted):
            texels.mend(pixels, self._places, wanted)
        self._save(pixels, path := self._folder / f"{os.getpid()}{self.suffix}")
        self._cache.write(name, content := path.read_bytes())
        path.unlink()
        return name, content

    def _between(self, halvings: int) -> Path:
        """Where linear pixels are kept, so that most copies of an image come from one decoding."""
        return self._folder / f"{self._key}_{halvings}.between"

    def _halvings(self, width: float) -> int:
        """To twice this width, but for the first, which is always worth keeping."""
        return max(int(math.log2(self.size[0] / 2 / min(max(width, 1), self.size[0]))), int(width <= self.size[0] / 2))

    def _decode(self, side: float, fewest_halvings: int = 0) -> tuple[Array, Array]:
        """The linear pixels from which to make a copy of this width, and the source's values at the places."""
        with resizing.as_stored(self._source) as image:
            pixels, is_float, is_exr = resizing.pixels_of(image), image.is_float, image.file_format != "PNG"
            channels_stored = image.depth // (32 if is_float else 8)
        height, width = pixels.shape[:2]
        has_alpha, some = channels_stored in (2, 4) and bool((pixels[..., 3] != 1).any()), pixels[::7, ::7]
        if is_float and (is_exr or (has_alpha and self._alpha in ("APART", "DATA"))):
            # Blender would divide the colours of a deep PNG by its alpha.
            suffix, depth = ".exr", 16 if (some.clip(-6e4, 6e4).astype(np.float16) == some).all() else 32
        else:
            suffix, depth = ".png", 16 if is_float else 8
        is_opaque = not has_alpha or (self._alpha == "UNREAD" and suffix == ".png")
        channels = "BW" if channels_stored == 1 else "RGB" if is_opaque else "RGBA"
        is_premultiplied = self._mode == "PREMUL" if self._mode else is_float and is_exr
        # Linear colours that are multiplied by their alpha are right for a mean as they are.
        is_ready = is_premultiplied and is_float and is_exr and self._alpha != "DATA"
        alpha = self._alpha if has_alpha and not is_ready else "APART", is_premultiplied
        facts = {"size": (width, height), "format": (suffix, depth, channels), "alpha": alpha}
        self.facts = facts | {"detail": texels.detail(pixels, self._places)}
        self.size, self.suffix = (width, height), suffix
        # Strips keep the memory of the work small beside that of the image.
        shrink = 1 << (halvings := max(self._halvings(side), fewest_halvings))
        rows, narrow = shrink * max(_STRIP // width // shrink, 1), max(width // shrink, 1)
        strips = [pixels[start : start + rows] for start in range(0, height, rows)]
        curve = resizing.curve_of(self._space) if self._space else None

        def shrunk(strip: Array) -> Array:
            """By as much as divides it evenly, which is several times as quick as Blender's way."""
            for start in range(0, width, step := max(_PIECE // len(strip), math.isqrt(_PIECE))):
                piece = strip[:, start : start + step].copy()
                self._as_seen(piece, curve, *alpha)
                strip[:, start : start + step] = piece
            return texels.averaged(strip, math.gcd(height, shrink), math.gcd(width, shrink))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            strips = [resizing.resized(each, narrow, len(each)) for each in pool.map(shrunk, strips)]
        x, y = (self._places * (width, height)).astype(np.int64).T
        wanted = pixels[y, x]
        if shrink > 1:
            pixels = resizing.resized(np.concatenate(strips), narrow, max(height // shrink, 1))
            with (partial := self._folder / f"{os.getpid()}.partial").open("wb") as file:
                np.save(file, pixels)
                np.save(file, wanted)
            # Windows refuses while another process reads the same pixels.
            with suppress(PermissionError):
                partial.replace(self._between(halvings))
        self._cache.write_facts(self._key, self.facts)
        return pixels, wanted

    def _as_seen(self, pixels: Array, curve: resizing.Curve | None, use: str, is_premultiplied: bool) -> None:
        """Turn stored values into those whose mean is the mean of what the shader gets."""
        colour, alpha = pixels[..., :3], pixels[..., 3:]
        divides = self._decodes_last and use in ("COVER", "DATA")
        if use != "APART" and self._decodes_last != is_premultiplied:
            colour *= alpha if self._decodes_last else 1 / alpha.clip(min=_CLEAR)
        if self._decodes_last:
            texels.blend(pixels, _NEIGHBOUR)
        if divides:
            colour /= alpha.clip(min=_CLEAR)
        if curve:
            curve.decode(pixels)
        if use == "COVER" or (use == "UNREAD" and not self._decodes_last):
            colour *= alpha + _CLEAR * (use == "COVER")
        if use == "UNREAD":
            alpha[:] = 1

    def _save(self, pixels: Array, path: Path) -> None:
        _, depth, channels = self.facts["format"]
        is_weighted, is_premultiplied = self.facts["alpha"][0] == "COVER", self.facts["alpha"][1]
        if is_weighted:
            pixels[..., :3] /= pixels[..., 3:] + _CLEAR
        if self._space:
            resizing.curve_of(self._space).encode(pixels, depth)
        # As it writes a deep PNG, Blender divides by the alpha.
        for _ in range(is_weighted * (is_premultiplied + (depth > 8 and self.suffix == ".png"))):
            pixels[..., :3] *= pixels[..., 3:]
        with resizing.holding(pixels, is_float=depth > 8) as image:
            resizing.save(image, path, depth, channels)


def _load(between: Path) -> tuple[Array, Array]:
    with between.open("rb") as file:
        return np.load(file), np.load(file)


def places_in(tile: int, places: Array) -> Array:
    """Those of most images are all in the first tile, and are not copied."""
    places = places if tile == 1001 else places - divmod(tile - 1001, 10)[::-1]
    is_inside = (np.minimum(*places.T) >= 0) & (np.maximum(*places.T) < 1)
    return places if is_inside.all() else places[is_inside]


def bytes_of(image: Any) -> int:
    """Of an image that stays whole. Each tile of a UDIM counts as much as the first."""
    if not image.colorspace_settings.name:
        return 0  # reading it would give it a colour space, which the render of the source lacks
    size = image.size[0] * image.size[1] * (16 if image.is_float else 4) * max(len(image.tiles), 1)
    if image.source != "GENERATED":
        image.buffers_free()
    return size
