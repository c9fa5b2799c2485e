"""A huge mesh in tiles, so that each can have the detail that its own distance needs."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, extent
from .triangles import Triangles

# A mesh is huge from this many triangles.
HUGE = 100_000
# Borders stay as they are, so smaller tiles would leave too much.
_FEWEST_TRIANGLES, _MOST_TILES = 3000, 256


@dataclass(frozen=True, eq=False)
class Tiles:
    triangles: list[Array]  # the numbers of each tile's
    bounds: Array  # (n, 2, 3)

    @classmethod
    def of(cls, mesh: Triangles) -> "Tiles":
        """Each cut halves a tile across its longest side."""
        places = [column.take(mesh.indices[:, 0]) for column in mesh.positions.T]
        tiles: list[Array] = [np.arange(len(mesh), dtype=np.int32)]
        while len(tiles) < _MOST_TILES and len(tiles[0]) >= 2 * _FEWEST_TRIANGLES:
            tiles = [half for tile in tiles for half in _halves(tile, places)]
        return cls(tiles, np.array([extent(mesh.positions[mesh.indices[tile].ravel()]) for tile in tiles]))

    def merged(self, count: int) -> "Tiles":
        """So many at a time, a power of two. They are the halves of one earlier tile."""
        blocks = self.bounds.reshape(-1, 2 * count, 3)
        triangles = [np.concatenate(self.triangles[n : n + count]) for n in range(0, len(self.triangles), count)]
        return Tiles(triangles, np.stack([blocks.min(axis=1), blocks.max(axis=1)], axis=1))

    def cut(self, mesh: Triangles, number: int) -> Triangles:
        return mesh.subset(3 * self.triangles[number][:, None].astype(np.int64) + np.arange(3))


def _halves(tile: Array, places: list[Array]) -> tuple[Array, Array]:
    along = max(places, key=lambda column: np.ptp(column[tile[::16]]))[tile]
    # Ties go to one side where they can, so that a cut through a grid is straight.
    is_low = along < np.median(along[::16])
    if not 0.25 < is_low.mean() < 0.75:
        is_low = along.argsort(kind="stable").argsort() < len(tile) // 2
    return tile[is_low], tile[~is_low]
