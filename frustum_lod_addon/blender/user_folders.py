"""Where caches go."""

from pathlib import Path

import bpy

_EXTENSION = ".".join(__name__.split(".")[:3])


def of(name: str) -> Path:
    """In the extension's own folder, or for the Python package among Blender's user data."""
    if _EXTENSION.startswith("bl_ext."):
        return Path(bpy.utils.extension_path_user(_EXTENSION), name)
    return Path(bpy.utils.user_resource("DATAFILES", path=f"frustum_lod_{name}"))
