"""Let what fetches points follow Blender's Online Access."""

import os
from functools import cache
from pathlib import Path

import bpy

from ..blender import user_folders
from ..points import remote


def follow() -> None:
    own = os.environ.get("FRUSTUM_LOD_CACHE")
    remote.access.is_online = bpy.app.online_access
    remote.access.folder = Path(own, "points") if own else _folder()


@cache
def _folder() -> Path:
    return user_folders.of("points")
