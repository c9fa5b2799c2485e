"""The levels of a huge mesh: a chain for each tile, and one for the whole that is made of theirs."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from . import meshopt
from .error import ErrorMeter
from .ladder import SUSPECT_AREA, Level
from .tools import Tools
from .triangles import Triangles

# From this many triangles, a mesh that is drawn only once or twice is worth its tiles in the viewport.
WORTH_TILES = 250_000
# Of a tile's triangles, for each level. Most of what is in view is near, so the first steps are small.
_SHARES, _LEAST_GAIN = (1 / 2, 1 / 4, 1 / 8, 1 / 32), 0.8
# Tiles that keep more of their triangles than this are mostly border, as those of foliage are.
_MOST_LEFT = 0.2
# From nearer than a level this heavy is right for, the tiles do better.
_HEAVIEST_WHOLE = 150_000


@dataclass(frozen=True, eq=False)
class TileLevels:
    mesh: Triangles
    bounds: Array
    levels: list[Level]

    def at(self, number: int) -> Level:
        """The level of this number, or the last."""
        return [Level(0, self.mesh, 0.0), *self.levels][min(number, len(self.levels))]


def of_tile(tile: Triangles, tools: Tools, library: ctypes.CDLL | None) -> list[Level]:
    """Each keeps the tile's border. A tile is part of a large surface, so its errors are those of a render."""
    full = tile.welded()
    if not (np.isfinite(full.positions).all() and full.area):
        return []
    meshes = [full]
    for share in _SHARES:
        target = round(share * len(full))
        if library:
            mesh = meshopt.collapse(library, meshes[-1], target, keeps_borders=True)[0]
        else:
            mesh = tools.decimate(meshes[-1], target, meshes[-1].border(), is_strict=True)
        if len(mesh) > _LEAST_GAIN * len(meshes[-1]) or mesh.area < SUSPECT_AREA * full.area:
            break
        meshes.append(mesh)
    errors = ErrorMeter(full, tools).measure(meshes[1:]) if meshes[1:] else []
    # A copy leaves behind what was computed to measure it.
    return [Level(0, replace(mesh), error.in_renders) for mesh, error in zip(meshes[1:], errors, strict=True)]


def are_worth_it(tiles: Sequence[TileLevels]) -> bool:
    return sum(len(tile.at(len(tile.levels)).mesh) for tile in tiles) < _MOST_LEFT * sum(len(t.mesh) for t in tiles)


def whole_chain(tiles: Sequence[TileLevels], chain_of: Callable[[Triangles], list[Level]]) -> list[Level]:
    """The first level is the tiles' own, joined. The rest are made from that, so their errors add up."""
    for number in range(1, max(len(tile.levels) for tile in tiles) + 1):
        levels = [tile.at(number) for tile in tiles]
        if sum(len(level.mesh) for level in levels) <= _HEAVIEST_WHOLE:
            break
    mesh, error = (
        levels[0].mesh.joined(*(each.mesh for each in levels[1:])).welded(),
        max(each.error for each in levels),
    )
    return [Level(0, mesh, error), *(Level(0, each.mesh, error + each.error) for each in chain_of(mesh))]
