"""Open and save .blend files for the commands."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..core import InputError
from . import external_files, unsaved_paint

MAX_FRAME = 1_048_574
STRIP_OF = "_frustum_lod_edit"


@dataclass(frozen=True)
class Source:
    path: Path
    scene: str | None = None  # None for the one that the file shows
    home: Path | None = None  # the user's own file, of which `path` may be a snapshot
    runs_scripts: bool = False
    percent: int | None = None  # the size to open it at, in place of the scene's own
    paint: Path | None = None  # a folder of what was painted and not saved
    strip_of: tuple[str, str] | None = None  # the edit in which the scene is a strip, and the camera of that

    def as_request(self) -> dict[str, Any]:
        return {name: str(each.absolute()) if isinstance(each, Path) else each for name, each in vars(self).items()}

    @classmethod
    def of_request(cls, values: dict[str, Any]) -> "Source":
        paths: dict[str, Any] = {name: Path(values[name]) for name in ("path", "home", "paint") if values[name]}
        return cls(**values | paths)

    @property
    def name(self) -> str:
        return (self.home or self.path).name

    def open(self) -> Any:
        scene = open_scene(self.path, self.runs_scripts)
        # A file opens in the mode that it was saved in, which may hold its meshes apart from their data-blocks.
        if (active := bpy.context.view_layer.objects.active) and active.mode not in ("OBJECT", "POSE"):
            with bpy.context.temp_override(active_object=active, object=active):
                bpy.ops.object.mode_set(mode="OBJECT")
        if self.home:
            external_files.make_unlisted_absolute(self.home.parent)
        if self.scene and scene.name != self.scene:
            if (scene := bpy.data.scenes.get(self.scene)) is None:
                raise InputError(f'Scene "{self.scene}" has no users, so Blender does not save it: give it a fake user')
            for window in bpy.context.window_manager.windows:
                window.scene = scene
        if self.paint:
            unsaved_paint.put_back(self.paint)
        if self.percent:
            scene.render.resolution_percentage = self.percent
        if self.strip_of:
            # The pointer makes the edit's other scenes count as ones that this render needs.
            scene[STRIP_OF] = bpy.data.scenes[self.strip_of[0]]
            if self.strip_of[1]:
                scene.camera = bpy.data.objects[self.strip_of[1]]
                scene.timeline_markers.clear()
        return scene


def digest(paths: Iterable[Path]) -> list[str]:
    found = []
    for path in paths:
        with path.open("rb") as file:
            found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return found


def frames_of(scene: Scene) -> range:
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def check_not_in_use(target: Path, source: Source) -> None:
    libraries = [Path(bpy.path.abspath(library.filepath)) for library in bpy.data.libraries]
    if target.exists() and any(path and path.exists() and path.samefile(target) for path in (source.home, *libraries)):
        raise InputError(f"{target}: the bake would replace the file that it is made from, so choose another name")


def check_exists(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")


def open_scene(path: Path, runs_scripts: bool = False) -> Scene:
    """Open a file, and return the scene that it shows."""
    check_exists(path)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), use_scripts=runs_scripts)
    except RuntimeError as error:
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise InputError(f"{path}: not a .blend file that this Blender can open ({reason})") from None
    return bpy.context.scene


def save_copy(path: Path) -> None:
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path.absolute()), copy=True)
    except RuntimeError as error:
        raise InputError(f"{path}: cannot be written ({' '.join(str(error).split())})") from None
