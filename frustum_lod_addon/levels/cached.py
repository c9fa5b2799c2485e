"""Chains that are in no file. They are known by the fingerprint of their mesh, so undo does not affect them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import bpy
from bpy.types import Mesh

from ..blender import bulk, marks, shading
from ..simplify.triangles import Triangles
from . import chains, fingerprint, making
from .chains import Chain, LevelMesh
from .recipes import Label, Made
from .tasks import Task


class CachedChains:
    def __init__(self) -> None:
        self.version = 0
        self._made: dict[str, tuple[Made, Chain]] = {}
        self._keys: dict[object, str] = {}  # by holder
        self._holders = Counter[str]()
        self._meshes: dict[int, Any] | None = None  # all of the file's, by session uid

    def __iter__(self) -> Iterator[Chain]:
        """Those that have levels. One whose levels the user has made, and has changed since, is dropped."""
        for key, (made, chain) in list(self._made.items()):
            theirs = ((self.mesh(each.uid), each.key) for each in made.users_levels if each.uid)
            if not all(mesh and fingerprint.of(mesh) == wanted for mesh, wanted in theirs):
                del self._made[key]
            elif made.levels:
                yield chain

    def has_levels(self, key: str) -> bool:
        return key in self._made and bool(self._made[key][0].levels)

    def has_tried(self, task: Task, mesh: Mesh) -> bool:
        """Whether making it again would give the same."""
        if task.key not in self._made:
            return False
        made = self._made[task.key][0]
        is_alike = made.label.layout.default_names == shading.default_names(mesh)
        if task.needs.generated:
            is_alike &= made.label.layout.texture_space == shading.texture_space(task.objects[0].data)
        is_alike &= [each.key for each in made.users_levels] == list(map(fingerprint.of, task.adopted))
        return is_alike and made.label.measured >= task.needs.attributes_of(mesh)

    def add(self, made: Made) -> None:
        label, self.version = made.label, self.version + 1
        if made.users_levels:
            self.forget()
        chain = making.chain(
            made, lambda arrays, number: CachedMesh(self, arrays, label, number), lambda uid: UsersMesh(self, uid)
        )
        self._made[label.key] = made, chain
        for holder in label.holders:
            old, self._keys[holder] = self._keys.get(holder, ""), label.key
            self._holders.update({label.key: 1})
            self._holders.subtract({old: 1})
            if self._holders[old] <= 0:
                self._made.pop(old, None)

    def mesh(self, uid: int) -> Any:
        """The mesh of this session uid, or None. Undo and Purge delete those of ours that nothing draws."""
        if self._meshes is None:
            self._meshes = dict(zip(bulk.uids(bpy.data.meshes).tolist(), bpy.data.meshes.values(), strict=True))
        return mesh if marks.exists(mesh := self._meshes.get(uid)) else None

    def note_mesh(self, mesh: Any) -> int:
        if self._meshes is not None:
            self._meshes[mesh.session_uid] = mesh
        return mesh.session_uid

    def forget(self) -> None:
        """Drop every reference to Blender's data."""
        self._meshes = None


@dataclass(eq=False)
class CachedMesh(LevelMesh):
    """Nothing but a stand-in ever holds its mesh, so Blender does not save that."""

    owner: CachedChains
    arrays: Triangles
    label: Label
    number: int
    uid: int = 0
    can_be_remade = True

    @property
    def mesh(self) -> Any:
        if (mesh := self.owner.mesh(self.uid)) is None:
            mesh = making.mesh(self.arrays, self.label, self.number, chains.CACHED_ROLE)
            self.uid = self.owner.note_mesh(mesh)
        return mesh

    @property
    def surface(self) -> Triangles:
        # A copy, so that what is worked out from it does not stay in memory.
        return replace(self.arrays)

    @property
    def triangles(self) -> int:
        return len(self.arrays)


@dataclass(frozen=True)
class UsersMesh(LevelMesh):
    owner: CachedChains
    uid: int

    @property
    def mesh(self) -> Any:
        return self.owner.mesh(self.uid)


def keep_out_of_file() -> None:
    """Blender saves no mesh without users, unless a script has given it a fake one."""
    for mesh in (each for each in bpy.data.meshes if each.use_fake_user and marks.role_of(each) == chains.CACHED_ROLE):
        mesh.use_fake_user = False


def delete_meshes() -> None:
    """Those that no stand-in draws."""
    marks.delete_unused([chains.CACHED_ROLE], bpy.data.meshes)
