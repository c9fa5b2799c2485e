"""Smaller copies of all the tiles of a UDIM."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import bpy

from ...simplify.cache import Cache
from .copies import Copies
from .uses import Use

TOKEN = "<UDIM>"


class TiledCopies:
    """As `Copies`. Its size is that of its largest tile, and no tile of a copy is larger than the copy's size."""

    def __init__(self, image: Any, uses: Collection[Use], for_cycles: bool, results: Cache) -> None:
        self._images: list[Any] = []
        self._tiles: dict[int, Copies] = {}
        pattern = bpy.path.abspath(image.filepath, library=image.library)
        try:
            for number in (tile.number for tile in image.tiles):
                row, column = divmod(number - 1001, 10)
                path = pattern.replace(TOKEN, str(number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}")
                tile: Any = bpy.data.images.new("Tile", 1, 1)
                self._images.append(tile)
                tile.source, tile.filepath = "FILE", path
                tile.colorspace_settings.name, tile.alpha_mode = image.colorspace_settings.name, image.alpha_mode
                self._tiles[number] = Copies(tile, uses, for_cycles, results)
                self._tiles[number].close()
            if image.packed_file or len({each.is_float for each in self._tiles.values()}) != 1:
                raise OSError(f"The tiles of {image.name} are packed, or differ in their depth")
        except OSError:
            self.close()
            raise
        self._largest = max(self._tiles.values(), key=lambda each: each.size)
        self.size, self.holds_lost_bumps = self._largest.size, self._largest.holds_lost_bumps

    def size_for(self, share: float) -> tuple[int, int] | None:
        return self._largest.size_for(share)

    def bytes_at(self, size: tuple[int, int]) -> int:
        return sum(each.bytes_at(_within(each, size)) for each in self._tiles.values())

    def write(self, size: tuple[int, int], folder: Path) -> Path:
        """Returns the pattern of the tiles' paths."""
        contents = {}
        for number, each in self._tiles.items():
            path = each.write(_within(each, size), folder)
            contents[number] = path.read_bytes()
            each.close()
        stem = hashlib.sha256(repr(list(contents)).encode() + b"".join(contents.values())).hexdigest()[:32]
        for number, content in contents.items():
            (folder / f"{stem}.{number}{path.suffix}").write_bytes(content)
        return folder / f"{stem}.{TOKEN}{path.suffix}"

    def close(self) -> None:
        bpy.data.batch_remove(self._images)


def _within(tile: Copies, size: tuple[int, int]) -> tuple[int, int]:
    return min(tile.size[0], size[0]), min(tile.size[1], size[1])
