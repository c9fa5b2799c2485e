"""From simplified arrays to a chain."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from bpy.types import Mesh

from ..blender import marks
from ..simplify.ladder import Level
from ..simplify.triangles import Triangles
from . import conversion
from .chains import Chain, LevelMesh, Tile
from .recipes import Label, Made


def chain(made: Made, ours: Callable[[Triangles, int], LevelMesh], theirs: Callable[[int], LevelMesh]) -> Chain:
    """`ours` takes a level's arrays and number, and `theirs` the session uid of a mesh that the user has made."""

    def of(levels: list[Level], uids: list[int]) -> Chain:
        meshes = [
            theirs(uids[index]) if uids and uids[index] else ours(level.mesh, index + 1)
            for index, level in enumerate(levels)
        ]
        errors = list(accumulate((level.error for level in levels), max))
        rendered = list(accumulate((max(level.error, level.worst) for level in levels), max))
        in_solid = list(accumulate((min(level.error, level.in_solid) for level in levels), max))
        return Chain(made.label.key, meshes, errors, rendered, made.label.measured, solid_errors=in_solid)

    tiles = tuple(Tile(ours(tile.mesh, 0), tile.bounds, of(tile.levels, [])) for tile in made.tiles)
    whole = of(made.levels, [each.uid for each in made.users_levels])
    if made.users_levels:
        return whole
    layout = made.label.layout
    return replace(whole, tiles=tiles, default_names=layout.default_names, texture_space=layout.texture_space)


def mesh(arrays: Triangles, label: Label, number: int, role: str) -> Mesh:
    """Its material slots are empty."""
    made = marks.give_role(conversion.to_level(arrays, label.layout, wires=label.wires), role)
    made.name = f".{label.name[:50]} Level {number}"
    return made
