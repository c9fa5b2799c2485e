"""What a part shows: an object that is placed, an emitter's own surface, or a tile of either."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from bpy.types import Depsgraph, Material, Object

from ...blender import bulk, measure, render_only
from ...core.arrays import Array
from ...levels.reasons import Reason
from . import appearance
from .chain_index import ChainIndex


class Kind(Enum):
    """How it is drawn at full detail."""

    MESH = auto()  # by its mesh
    TILE = auto()  # likewise
    OBJECT = auto()  # as an instance of its object, with all that that draws
    SURFACE = auto()  # as its object's geometry, without what that emits


@dataclass(frozen=True, eq=False)
class Shape:
    kind: Kind
    source: Object
    bounds: Array
    mesh: Any = None  # what it draws, for a MESH or a TILE
    materials: tuple[Any, ...] = ()
    triangles: int = 0
    chain: int = -1  # a row of the catalogue
    reason: Reason | None = None  # why it has no chain

    @property
    def is_special(self) -> bool:
        """Whether it may show through a wall, or let things show through it."""
        return appearance.is_special(self.source)


def of_source(source: Object, index: ChainIndex, depsgraph: Depsgraph, displacing: set[Material]) -> Shape:
    """For a mesh object that gives no instances."""
    evaluated: Any = source.evaluated_get(depsgraph)
    is_plain = not (bulk.is_reshaped(source) or bulk.mesh_of(source).is_editmode)
    is_plain &= not (source.parent and source.parent_type in ("ARMATURE", "LATTICE"))
    bounds = measure.UNKNOWN if render_only.has_more(source, displacing) else measure.own_bounds(evaluated)
    shape = Shape(Kind.OBJECT, source, bounds, triangles=measure.counts_of(evaluated.data)[measure.TRIANGLES])
    if appearance.is_special(source):
        return replace(shape, reason=Reason.OWN_DISPLAY)
    materials = bulk.materials_of(evaluated)
    chain, reason = index.look_up(source, bulk.mesh_of(source if is_plain else evaluated), materials, depsgraph)
    kind, mesh = (Kind.MESH, source.data) if is_plain else (Kind.OBJECT, None)
    return replace(shape, kind=kind, mesh=mesh, materials=materials, chain=chain, reason=reason)


def of_compound(
    source: Object,
) -> Shape:
    """For any other object."""
    return Shape(Kind.OBJECT, source, measure.UNKNOWN, reason=Reason.NESTED_INSTANCES)


def tiles_of(shape: Shape, index: ChainIndex) -> list[Shape]:
    catalogue = index.catalogue
    return [
        replace(
            shape,
            kind=Kind.TILE,
            bounds=tile.bounds,
            mesh=tile.mesh,
            triangles=bulk.triangle_count(tile.mesh),
            chain=catalogue.tile_rows[tile],
        )
        for tile in (catalogue.chains[shape.chain].tiles if shape.chain >= 0 else ())
    ]
