"""The levels of a huge mesh: a chain for each tile, and one for the whole that is made of theirs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.arrays import Array
from .ladder import Level
from .triangles import Triangles

# From this many triangles, a mesh that is drawn only once or twice is worth its tiles in the viewport.
WORTH_TILES = 250_000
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
