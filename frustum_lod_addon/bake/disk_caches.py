"""Bring along the disk caches of simulations. Blender finds them by the name of the file that holds their object."""

import glob
import shutil
from pathlib import Path
from typing import Any

import bpy

from ..blender import marks
from ..blender.external_files import caches_of


class DiskCaches:
    """Make it before linked objects become local."""

    def __init__(self) -> None:
        # The object's full name, the folder, how the files' names start, and whether that is after the object.
        self._linked: list[tuple[str, Path, str, bool]] = []
        for obj in (obj for obj in bpy.data.objects if obj.modifiers and obj.library):
            folder = caches_of(Path(bpy.path.abspath(obj.library.filepath)))
            for cache in (each for each in _caches_on(obj) if each.use_disk_cache and each.use_library_path):
                self._linked.append((obj.name_full, folder, cache.name or _in_hex(obj.name), not cache.name))

    def copy(self, objects: dict[str, Any], home: Path | None, target: Path) -> None:
        """`objects` has each by the full name that it had."""
        if home and caches_of(home).is_dir() and home != target:
            shutil.copytree(caches_of(home), caches_of(target), dirs_exist_ok=True)
        for name, folder, start, is_after_object in self._linked:
            if marks.exists(obj := objects[name]) and not obj.library:
                caches_of(target).mkdir(exist_ok=True)
                for path in folder.glob(f"{glob.escape(start)}_*.bphys"):
                    own = _in_hex(obj.name) if is_after_object else start
                    shutil.copyfile(path, caches_of(target) / f"{own}{path.name.removeprefix(start)}")


def _caches_on(obj: Any) -> list[Any]:
    canvases = [each.canvas_settings for each in obj.modifiers if getattr(each, "canvas_settings", None)]
    owners = [*obj.modifiers, *obj.particle_systems, *(each for canvas in canvases for each in canvas.canvas_surfaces)]
    return [
        each
        for owner in owners
        if hasattr(owner, "point_cache")
        for each in owner.point_cache.point_caches or [owner.point_cache]
    ]


def _in_hex(name: str) -> str:
    return name.encode().hex().upper()
