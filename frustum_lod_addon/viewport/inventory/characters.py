"""What is known of each character, whatever its pose."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from bpy.types import Object

from ...blender import bulk
from ...levels import characters, eligibility, fingerprint
from ...levels.characters import Stack
from ...levels.reasons import Reason
from .chain_finder import ChainFinder
from .versions import Input, Versions


@dataclass(frozen=True)
class Character:
    stack: Stack
    key: str  # the fingerprint of its stored mesh
    chain: int  # that mesh's row of the catalogue, or -1
    lacks_chain: bool  # it could use one
    materials: tuple[Any, ...]


class CharacterReader:
    def __init__(self, finder: ChainFinder, versions: Versions) -> None:
        self._finder, self._versions, self._key_of = finder, versions, cache(fingerprint.of)

    def read(self, obj: Object, stack: Stack) -> Character | Reason | None:
        """Or why it stays as it is."""
        finder, mesh, materials = self._finder, bulk.mesh_of(obj), bulk.materials_of(obj)
        if not (finder.is_automatic and stack.can_be_lightened) or mesh.is_editmode:
            return eligibility.for_missing_levels(obj, mesh)
        # A new pose leaves the stored mesh as it is.
        if self._versions.is_new("meshes of characters", Input.EVERYTHING, Input.SOME_MESH):
            self._key_of.cache_clear()
        needs, key = finder.needs_of(materials), stack.key_for(self._key_of(mesh))
        against = eligibility.for_following_a_cage(mesh, needs)
        may_have_chain = stack.only_moves and not against
        if reason := eligibility.of_materials(needs) if stack.subdivisions else against:
            return None if reason is Reason.SIMPLE_ALREADY else reason
        chain = finder.catalogue.row_of(key) if may_have_chain else -1
        chain = -1 if chain >= 0 and finder.reason_against(chain, mesh, materials) else chain
        return Character(stack, key, chain, may_have_chain and chain < 0, materials)


def stored_triangles(obj: Object, stack: Stack) -> int:
    """Those of its stored mesh when subdivided. Blender would have to subdivide it to tell the true number."""
    mesh = bulk.mesh_of(obj)
    return characters.triangles(len(mesh.loops), len(mesh.polygons), stack.subdivisions)
