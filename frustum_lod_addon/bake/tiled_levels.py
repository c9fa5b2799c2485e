"""One huge mesh, fine near the camera and coarse far away. Its tiles keep their borders, so no crack opens."""

from collections.abc import Callable
from dataclasses import replace

from bpy.types import Mesh

from ..core.arrays import Array
from ..jobs.progress import Progress
from ..levels import conversion
from ..levels.workers import Workers
from ..simplify.ladder import Source
from ..simplify.tiles import Tiles
from ..simplify.triangles import Triangles
from .mesh_groups import Group

# Triangles with normals of their own take more memory than the quads that they may replace.
_WORTH_IT = 0.8


def make(workers: Workers, group: Group, tiles: Tiles, limits: Array, progress: Progress) -> list[Mesh | None]:
    """A level for each chunk, or None for the full mesh. `limits` has the error of each chunk and tile."""
    full = conversion.to_arrays(group.mesh, group.needs.attributes_of(group.mesh))
    count = len(full)
    pieces: dict[int, list[Triangles]] = {}

    def prepare(number: int) -> Callable[[], list[Triangles]]:
        def work() -> list[Triangles]:
            tile = tiles.cut(full, number)
            ladder = workers.ladder(Source.of(tile, group.opacities, is_tile=True))
            found = [ladder.coarsest_within(limit) if limit else None for limit in limits[:, number].tolist()]
            # A copy leaves behind what was computed to measure it.
            return [replace(level.mesh if level else tile) for level in found]

        return work

    for number, found in filter(None, workers.run(range(len(tiles.bounds)), prepare)):
        pieces[number] = found
        progress(len(pieces) / len(tiles.bounds), f"Simplifying {group.mesh.name}")
    full = full.subset(full.indices[:0])  # frees its memory before the levels take theirs
    made: list[Mesh | None] = []
    for chunk in range(len(limits)):
        first, *others = (pieces[number][chunk] for number in sorted(pieces))
        is_lighter = len(first) + sum(map(len, others)) < _WORTH_IT * count
        made.append(conversion.to_baked_level(first.joined(*others).welded(), group.mesh) if is_lighter else None)
    return made
