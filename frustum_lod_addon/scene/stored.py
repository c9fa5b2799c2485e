"""The add-on's settings on Blender's data, and the version of what it stores in a file."""

from typing import Any

import bpy

from ..core import InputError

FORMAT = 1


def settings(scene: bpy.types.Scene) -> Any:
    found = getattr(scene, "frustum_lod", None)
    if found is None:
        raise InputError("Frustum LOD is not registered: call frustum_lod_addon.register() first")
    return found


def stamp(scene: bpy.types.Scene) -> None:
    """Call before storing anything in a scene."""
    stored = settings(scene).format_version
    if stored > FORMAT:
        raise InputError(f'Scene "{scene.name}" was saved by a newer Frustum LOD: update the extension')
    if stored != FORMAT:
        settings(scene).format_version = FORMAT


def is_local(block: bpy.types.ID) -> bool:
    """Whether what we write to this data-block is saved with the file."""
    return block.library is None and block.override_library is None
