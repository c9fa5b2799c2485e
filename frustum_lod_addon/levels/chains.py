"""Chains on record: on the mesh that one was made for, on a scene if that is linked, or on a scatter's nodes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ..blender import bulk, marks, shading, stored
from ..core.arrays import Array
from ..simplify.triangles import MATERIALS, Triangles
from . import conversion, fingerprint

RECORD = "_frustum_lod_levels"
ROLE, CACHED_ROLE = "level", "cached level"
_AREA_TOLERANCE = 0.02


class LevelMesh:
    """One that comes from the cache is put into the file only when it is first drawn."""

    can_be_remade = False

    @property
    def mesh(self) -> Mesh:
        raise NotImplementedError

    @property
    def surface(self) -> Triangles:
        """Reading it puts nothing into the file. Any new data-block has Blender rebuild its relations, and redraw."""
        return conversion.to_arrays(self.mesh, [MATERIALS], with_shading=False)

    @property
    def triangles(self) -> int:
        return bulk.triangle_count(self.mesh)


@dataclass(frozen=True)
class StoredMesh(LevelMesh):
    block: Mesh

    @property
    def mesh(self) -> Mesh:
        return self.block


@dataclass(frozen=True, eq=False)
class Chain:
    """Levels 1 and up. Errors are in the mesh's own units, and never fall from one level to the next."""

    key: str  # the full mesh's fingerprint
    levels: Sequence[LevelMesh]
    errors: list[float]
    render_errors: list[float]  # the same, but for foliage, where a render must not lose a single twig
    measured: frozenset[str] = frozenset()  # the attributes that the errors cover
    default_names: tuple[str, str] | None = None  # those of its levels, unless the user has made them
    tiles: tuple["Tile", ...] = ()  # of a huge mesh
    solid_errors: list[float] | None = None  # where no attribute shows. A file does not store them
    texture_space: tuple[Any, Any] | None = None  # that of its levels, unless the user has made them

    @property
    def meshes(self) -> list[Mesh]:
        return [level.mesh for level in self.levels]

    def for_solid(self) -> "Chain":
        return replace(self, errors=(self.solid_errors or self.errors)[: len(self.errors)])

    def covers(self, other: "Chain") -> bool:
        """Whether it serves wherever this other chain of the same mesh does."""
        is_alike = self.default_names == other.default_names and bool(self.tiles) >= bool(other.tiles)
        is_alike &= self.texture_space == other.texture_space
        return self.default_names is None or (is_alike and self.measured >= other.measured)

    def keeping_area(self, full: Any) -> "Chain":
        """The levels that suit an emitter or a volume, whose area matters at any distance."""
        area = conversion.area_of(full)
        slack = _AREA_TOLERANCE * area
        kept = list(takewhile(lambda level: abs(conversion.area_of(level.mesh) - area) <= slack, self.levels))
        return replace(
            self, levels=kept, errors=self.errors[: len(kept)], render_errors=self.render_errors[: len(kept)]
        )


@dataclass(frozen=True, eq=False)
class Tile:
    """A piece of a huge mesh. Its levels keep its border, so any two tiles meet without a crack."""

    full: LevelMesh
    bounds: Array
    chain: Chain  # it may have no levels


class Catalogue:
    """The chains in the file and these others, as tables with a row for each and a column for each level from 1."""

    def __init__(self, others: Iterable[Chain] = ()) -> None:
        found = {chain.key: chain for owner in _owners() for chain in _read(owner)}
        found |= {chain.key: chain for chain in others if not (chain.key in found and found[chain.key].covers(chain))}
        self.chains = list(found.values())
        tiles = [tile for chain in self.chains for tile in chain.tiles]
        self.tile_rows = {tile: row for row, tile in enumerate(tiles, len(self.chains))}
        self.chains += [tile.chain for tile in tiles]
        levels = [*(tile.full for tile in tiles), *(level for chain in self.chains for level in chain.levels)]
        self.level_uids = [level.mesh.session_uid for level in levels if not level.can_be_remade]
        self._rows = {key: row for row, key in enumerate(found)}
        self._sizes = {key.rpartition("-")[0] for key in found}
        shape = (len(self.chains), max((len(chain.levels) for chain in self.chains), default=0))
        self.errors: Array = np.full(shape, np.inf)
        self.solid_errors: Array = self.errors.copy()
        self.triangles: Array = np.zeros(shape, np.int64)
        for row, chain in enumerate(self.chains):
            self.errors[row, : len(chain.errors)] = chain.errors
            self.solid_errors[row, : len(chain.errors)] = chain.for_solid().errors
            self.triangles[row, : len(chain.levels)] = [level.triangles for level in chain.levels]

    def may_have(self, mesh: Mesh) -> bool:
        return fingerprint.size_of(mesh) in self._sizes

    def row_of(self, key: str) -> int:
        return self._rows.get(key, -1)

    def get(self, key: str) -> Chain | None:
        return self.chains[self._rows[key]] if key in self._rows else None


def is_ours(mesh: Mesh) -> bool:
    """Whether we made this level, and not the user."""
    return marks.role_of(mesh) in (ROLE, CACHED_ROLE)


def materials_for(level: Any, obj: Object, materials: tuple[Any, ...]) -> tuple[Any, ...]:
    """Our levels take the object's present materials. The user's keep their own, but for slots on the object."""
    if is_ours(level):
        return materials or (None,)
    overrides = {index: slot.material for index, slot in enumerate(obj.material_slots) if slot.link == "OBJECT"}
    return tuple(overrides.get(index, material) for index, material in enumerate(level.materials)) or materials


def owner_of(obj: Object) -> Any:
    return obj.data if stored.is_local(obj.data) else (*obj.users_scene, bpy.context.scene)[0]


def store(owner: Any, chain: Chain) -> None:
    if RECORD not in owner:
        owner[RECORD] = {"format": stored.FORMAT, "chains": {}}
    record = _record_of(chain)
    # The record has room only for numbered levels, so the first holds what is of the whole chain.
    record["1"]["measured"] = json.dumps(sorted(chain.measured))
    if chain.tiles:
        record["1"]["tiles"] = _numbered(
            {"mesh": tile.full.mesh, "bounds": tile.bounds.ravel().tolist(), "levels": _record_of(tile.chain)}
            for tile in chain.tiles
        )
    owner[RECORD]["chains"][chain.key] = record


def keys_on(owner: Any) -> list[str]:
    return list(owner[RECORD]["chains"]) if RECORD in owner and owner[RECORD]["format"] <= stored.FORMAT else []


def discard(owner: Any, keys: Iterable[str]) -> None:
    """Take these chains off the record. `sweep` then deletes their meshes."""
    for key in keys:
        del owner[RECORD]["chains"][key]
        if not owner[RECORD]["chains"]:
            del owner[RECORD]


def sweep() -> None:
    """Delete the stored levels that nothing holds."""
    if unused := [mesh for mesh in bpy.data.meshes if not mesh.users and marks.role_of(mesh) == ROLE]:
        bpy.data.batch_remove(unused)


def _owners() -> list[Any]:
    return [block for block in (*bpy.data.meshes, *bpy.data.scenes, *bpy.data.node_groups) if block.get(RECORD)]


def _numbered(records: Iterable[Any]) -> dict[str, Any]:
    """A custom property cannot hold a list of these."""
    return {str(number): record for number, record in enumerate(records, 1)}


def _in_order(record: Any) -> list[Any]:
    return [record[str(number + 1)] for number in range(len(record))]


def _record_of(chain: Chain) -> dict[str, Any]:
    return _numbered(
        {
            "mesh": mesh,
            "error": error,
            "render_error": rendered,
            "adopted": "" if is_ours(mesh) else fingerprint.of(mesh),
        }
        for mesh, error, rendered in zip(chain.meshes, chain.errors, chain.render_errors, strict=True)
    )


def _read(owner: Any) -> Iterable[Chain]:
    """A chain with a level that was deleted, with an adopted one that was edited, or unmeasured, is not used."""
    for key in keys_on(owner):
        record = owner[RECORD]["chains"][key]
        if "measured" in (first := record["1"]) and (chain := _chain_of(key, record)):
            found = [(each, _chain_of("", each["levels"])) for each in _in_order(first.get("tiles", {}))]
            tiles = [
                Tile(StoredMesh(each["mesh"]), np.reshape(each["bounds"], (2, 3)), own)
                for each, own in found
                if each["mesh"] and own
            ]
            yield replace(
                chain,
                measured=frozenset(json.loads(first["measured"])),
                default_names=shading.default_names(first["mesh"]) if is_ours(first["mesh"]) else None,
                texture_space=shading.texture_space(first["mesh"]) if is_ours(first["mesh"]) else None,
                tiles=tuple(tiles) if len(tiles) == len(found) else (),
            )


def _chain_of(key: str, record: Any) -> Chain | None:
    levels = _in_order(record)
    if not all(
        each["mesh"] and (not each["adopted"] or each["adopted"] == fingerprint.of(each["mesh"])) for each in levels
    ):
        return None
    errors = ([each[name] for each in levels] for name in ("error", "render_error"))
    return Chain(key, [StoredMesh(each["mesh"]) for each in levels], next(errors), next(errors))
