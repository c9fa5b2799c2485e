"""What a chain is made from, and its making. Nothing here holds Blender's data, so another process can do it."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ..core.arrays import Array
from ..jobs.progress import Progress, part
from ..simplify import tile_levels
from ..simplify.error import ErrorMeter
from ..simplify.ladder import Level, Source
from ..simplify.tile_levels import TileLevels
from ..simplify.tiles import Tiles
from ..simplify.triangles import Triangles
from .conversion import Layout
from .workers import Workers


@dataclass(frozen=True, eq=False)
class UsersLevel:
    arrays: Triangles
    uid: int  # the session uid of its mesh, or 0 where modifiers make it
    key: str  # its fingerprint


@dataclass(frozen=True, eq=False)
class Label:
    """Which mesh a chain is for."""

    key: str  # its fingerprint
    name: str
    holders: tuple[object, ...]  # what shows it. When one of them shows another mesh, this chain may go
    layout: Layout
    measured: frozenset[str]  # the attributes that the errors cover
    wires: Array  # every level has them as they are


@dataclass(frozen=True, eq=False)
class Recipe:
    label: Label
    source: Source
    wants_tiles: bool = False
    users_levels: Sequence[UsersLevel] = ()


@dataclass(frozen=True, eq=False)
class Made:
    """With no levels, the mesh cannot be made any simpler."""

    label: Label
    levels: list[Level]
    tiles: list[TileLevels] = field(default_factory=list)
    users_levels: Sequence[UsersLevel] = ()


@dataclass(frozen=True, eq=False)
class Order:
    """A recipe that is read only when its turn comes, since all at once might not fit in memory."""

    read: Callable[[Workers], Recipe]
    corners: int  # the size of the work
    wants_tiles: bool


AnyOrder = TypeVar("AnyOrder", bound=Order)


def make(
    orders: Sequence[AnyOrder], workers: Workers, progress: Progress, in_halves: bool = True
) -> Iterator[tuple[AnyOrder, Made] | None]:
    """Yield each order with its result as it is done, and None now and then in between."""
    total, done = sum(order.corners for order in orders), 0
    plain = [order for order in orders if not order.wants_tiles]
    for order in (order for order in orders if order.wants_tiles):
        stage = part(progress, done / total, (done + order.corners) / total)
        if tiled := (yield from _in_tiles(order.read(workers), workers, stage)):
            done += order.corners
            yield order, tiled
        else:
            plain.append(order)
    for finished in workers.run(plain, lambda order: partial(_whole, order.read(workers), workers, in_halves)):
        if finished:
            done += finished[0].corners
            progress(done / total, f"Simplifying {finished[1].label.name}")
        yield finished


def _whole(recipe: Recipe, workers: Workers, in_halves: bool) -> Made:
    if not recipe.users_levels:
        return Made(recipe.label, workers.ladder(recipe.source).chain(in_halves))
    full, meshes = recipe.source.read(), [each.arrays for each in recipe.users_levels]
    if not all(np.isfinite(each.positions).all() and each.area for each in (full, *meshes)):
        return Made(recipe.label, [], users_levels=recipe.users_levels)
    errors = ErrorMeter(replace(full, attributes={}).welded(), workers.tools).measure(meshes, same_look=False)
    levels = [Level(0, replace(mesh), error.largest) for mesh, error in zip(meshes, errors, strict=True)]
    return Made(recipe.label, levels, users_levels=recipe.users_levels)


def _in_tiles(recipe: Recipe, workers: Workers, progress: Progress) -> Generator[None, None, Made | None]:
    """None if the mesh does not lend itself to tiles."""
    full = recipe.source.read()
    yield
    tiles, found = Tiles.of(full), {}

    def chain_of(mesh: Triangles, is_tile: bool = False) -> list[Level]:
        return workers.ladder(Source.of(mesh, recipe.source.opacities, is_tile)).chain()

    def of_tile(number: int) -> TileLevels:
        cut = tiles.cut(full, number)
        return TileLevels(replace(cut), tiles.bounds[number], chain_of(cut, is_tile=True))

    for finished in workers.run(range(len(tiles.bounds)), lambda number: partial(of_tile, number)):
        if finished:
            found[finished[0]] = finished[1]
            progress(len(found) / len(tiles.bounds), f"Simplifying {recipe.label.name}")
        yield
    ordered = [found[number] for number in sorted(found)]
    if not tile_levels.are_worth_it(ordered):
        return None
    for whole in workers.run([ordered], lambda each: partial(tile_levels.whole_chain, each, chain_of)):
        if whole:
            return Made(recipe.label, [replace(each, mesh=replace(each.mesh)) for each in whole[1]], ordered)
        yield
    return None
