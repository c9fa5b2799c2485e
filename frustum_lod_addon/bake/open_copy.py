"""The source file, open in order to become the bake of one chunk."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import ID, Collection, Object, Scene

from ..blender import names, stored
from ..blender.relations import Relations
from ..blender.undoable import put
from .disk_caches import DiskCaches


class OpenCopy:
    """Finds data-blocks by the full names that they had in the source, even after they were made local."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.objects, self.meshes = _by_name(bpy.data.objects), _by_name(bpy.data.meshes)
        self.materials, self.images = _by_name(bpy.data.materials), _by_name(bpy.data.images)
        self.scenes = _by_name(bpy.data.scenes)
        self.disk_caches = DiskCaches()
        self.final_names: dict[ID, str] = {}  # given once unused data is gone, and the names are free

    def rename_later(self, block: ID, name: str, undo: ExitStack) -> None:
        self.final_names[block] = name
        undo.callback(self.final_names.pop, block)

    def give_own_mesh(self, obj: Any, undo: ExitStack) -> None:
        """A copy of its mesh, which may be altered."""
        mesh = obj.data.copy()
        undo.callback(bpy.data.meshes.remove, mesh)
        self.rename_later(mesh, obj.data.name, undo)
        put(undo, obj, data=mesh)

    def make_local(self, blocks: list[Any]) -> None:
        """Make these data-blocks local, with all the linked ones that use them, so that changes are saved."""
        if all(map(stored.is_local, blocks)):
            return
        relations = Relations()
        wanted = set().union(*map(relations.linked_users, blocks))
        # A block with no linked user left is made local in place, which is much faster.
        ordered = sorted(wanted, key=lambda block: len(relations.linked_users(block)))
        picked = {block: block.name for block in wanted if isinstance(block, Object | Collection)}
        copies = {block: block.make_local(clear_liboverride=True) for block in ordered}
        for block, copy in copies.items():
            if copy != block:
                block.user_remap(copy)
        for block, name in picked.items():
            # A local object had its name, as the empty that places an asset often does. Nodes pick instances in the
            # order of their names, in which a dot comes first.
            if copies[block].name != name:
                start = f"{name.encode()[:50].decode(errors='ignore')}."
                copies[block].name = names.with_same_random(name, start) if isinstance(copies[block], Object) else start
        self.scene = copies.get(self.scene, self.scene)
        for found in (self.objects, self.meshes, self.materials, self.images, self.scenes):
            found.update({name: copies.get(block, block) for name, block in found.items()})


def _by_name(blocks: Any) -> dict[str, Any]:
    return {block.name_full: block for block in blocks}
