"""Which chain of levels a mesh has, if any."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene

from ...blender import bulk, shading
from ...blender.settings import settings_of
from ...blender.shading import Needs, Shading
from ...levels import chains, eligibility, fingerprint
from ...levels.cached import CachedChains
from ...levels.reasons import Reason

Found = tuple[int, Reason | None]  # a row of the catalogue, or -1 and why there is none


class ChainFinder:
    def __init__(self, cached: CachedChains) -> None:
        self._cached, self.is_automatic = cached, False
        self.needs_version = 0
        self._keys: dict[int, str] = {}  # by the session uid of a mesh, or of an object with modifiers
        self._needs: dict[int, Needs] = {}  # by the session uid of a material, or 0 for what is asked of every mesh

    def read_catalogue(self, scene: Scene) -> None:
        self.is_automatic = settings_of(scene).use_automatic_levels
        self.catalogue = chains.Catalogue(self._cached if self.is_automatic else ())
        self._meshes, self._cached_version = bulk.uids(bpy.data.meshes), self._cached.version

    @property
    def has_new_chains(self) -> bool:
        return self.is_automatic and self._cached_version != self._cached.version

    def is_current(self) -> bool:
        """Whether the catalogue still holds: no level was deleted, and no mesh has brought a chain along."""
        meshes = bulk.uids(bpy.data.meshes)
        if np.array_equal(meshes, self._meshes):
            return True
        new = np.flatnonzero(~np.isin(meshes, self._meshes)).tolist()
        present: list[Any] = bpy.data.meshes.values()
        self._meshes = meshes
        brought = (key for index in new for key in chains.keys_on(present[index]))
        return all(map(self.catalogue.get, brought)) and bool(np.isin(self.catalogue.level_uids, meshes).all())

    def forget_fingerprints(self, uids: Iterable[int]) -> None:
        for uid in self._keys.keys() & uids:
            del self._keys[uid]

    def read_materials(self, scene: Scene) -> bool:
        """Returns whether they read other things of a mesh than before."""
        materials, before = Shading(shading.overrides_in(scene)), self._needs
        self.needs_of = cache(materials.needs)
        used = bpy.data.materials if self.catalogue.chains or self.is_automatic else ()
        self._needs = {0: materials.needs(())} | {each.session_uid: materials.needs([each]) for each in used}
        self.needs_version += before != self._needs
        return before != self._needs

    def fingerprint_of(self, obj: Object, mesh: Mesh) -> str:
        """That of the mesh that an object draws."""
        if (uid := (obj if bulk.is_reshaped(obj) else obj.data).session_uid) not in self._keys:
            self._keys[uid] = fingerprint.of(mesh)
        return self._keys[uid]

    def find(self, obj: Object, mesh: Mesh, is_ruled_out: object = False) -> Found:
        """The chain of the mesh that an object draws, whatever its materials."""
        may_have = self.catalogue.may_have(mesh) and not (bulk.mesh_of(obj).is_editmode or is_ruled_out)
        if may_have and (number := self.catalogue.row_of(self.fingerprint_of(obj, mesh))) >= 0:
            return number, None
        return -1, eligibility.for_missing_levels(obj, mesh)

    def reason_against(self, number: int, mesh: Mesh, materials: tuple[Any, ...]) -> Reason | None:
        """Why a chain does not hold for what these materials read, if it does not."""
        return eligibility.for_chain(self.catalogue.chains[number], mesh, self.needs_of(materials))
