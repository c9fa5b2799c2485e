"""Open and save .blend files for the commands."""

from pathlib import Path

import bpy

from ..core import InputError

MAX_FRAME = 1_048_574


def open_scene(path: Path) -> bpy.types.Scene:
    """Scripts in the file do not run."""
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), use_scripts=False)
    except RuntimeError as error:
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise InputError(f"{path}: not a .blend file that this Blender can open ({reason})") from None
    return bpy.context.scene


def save_copy(path: Path) -> None:
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path.absolute()), copy=True)
    except RuntimeError as error:
        raise InputError(f"{path}: cannot be written ({' '.join(str(error).split())})") from None
