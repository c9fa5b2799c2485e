"""From simplified arrays to a chain of meshes in the file."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, compress
from typing import Any

from bpy.types import Mesh

from ..blender import marks
from ..blender.shading import Needs
from ..jobs.progress import Progress
from ..simplify import tile_levels
from ..simplify.ladder import Level, Source
from ..simplify.tile_levels import TileLevels
from ..simplify.tiles import Tiles
from ..simplify.triangles import Triangles
from . import chains, conversion
from .chains import Chain, Tile
from .workers import Workers


@dataclass
class Task:
    """One distinct mesh, and the objects that show it."""

    key: str
    mesh: Any  # a copy, where modifiers make it
    opacities: tuple[float, ...]
    objects: list[Any] = field(default_factory=list)
    needs: Needs = field(default_factory=Needs)
    adopted: dict[Mesh, bool] = field(default_factory=dict)  # the user's levels, and whether each is a copy


def chain(task: Task, levels: list[Level]) -> Chain:
    if task.adopted:
        meshes = [mesh.copy() if is_copy else mesh for mesh, is_copy in task.adopted.items()]
        for mesh in compress(meshes, task.adopted.values()):
            _mark(mesh, task, meshes.index(mesh) + 1)
    else:
        meshes = [_mesh(level.mesh, task, number) for number, level in enumerate(levels, 1)]
    errors = list(accumulate((level.error for level in levels), max))
    rendered = list(accumulate((max(level.error, level.worst) for level in levels), max))
    return Chain(task.key, meshes, errors, task.needs.attributes_of(task.mesh), rendered)


def tiled_chain(workers: Workers, task: Task, progress: Progress) -> Generator[None, None, Chain | None]:
    """Steps that give a chain with tiles, or None if the mesh does not lend itself to them."""
    full = conversion.to_arrays(task.mesh, task.needs.attributes_of(task.mesh))
    yield
    tiles, found, made = Tiles.of(full), {}, {}

    def chain_of(mesh: Triangles, is_tile: bool = False) -> list[Level]:
        return workers.ladder(Source.of(mesh, task.opacities, is_tile)).chain()

    def of_tile(number: int) -> TileLevels:
        cut = tiles.cut(full, number)
        return TileLevels(replace(cut), tiles.bounds[number], chain_of(cut, is_tile=True))

    for finished in workers.run(range(len(tiles.bounds)), lambda number: partial(of_tile, number)):
        if finished:
            number, tile = finished
            found[number], made[number] = tile, Tile(_mesh(tile.mesh, task, 0), tile.bounds, chain(task, tile.levels))
            progress(len(found) / len(tiles.bounds), f"Simplifying {task.objects[0].name}")
        yield
    ordered = [found[number] for number in sorted(found)]
    if not tile_levels.are_worth_it(ordered):
        return None
    for whole in workers.run([ordered], lambda each: partial(tile_levels.whole_chain, each, chain_of)):
        if whole:
            return replace(chain(task, whole[1]), tiles=tuple(made[number] for number in sorted(made)))
        yield
    return None


def _mesh(arrays: Triangles, task: Task, number: int) -> Mesh:
    mesh = conversion.to_level(arrays, conversion.Layout.of(task.mesh))
    for index, material in enumerate(task.mesh.materials):
        mesh.materials[index] = material
    return _mark(mesh, task, number)


def _mark(mesh: Any, task: Task, number: int) -> Mesh:
    original = task.objects[0].data
    mesh.id_properties_clear()
    marks.give_role(mesh, chains.ROLE)
    mesh.name, mesh.use_fake_user = f".{original.name[:50]} Level {number}", False
    mesh.texspace_location, mesh.texspace_size = original.texspace_location, original.texspace_size
    return mesh
