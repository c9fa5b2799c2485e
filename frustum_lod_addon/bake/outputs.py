"""Where a scene writes its pictures. Blender does not remap these paths when a file is saved elsewhere."""

import os
import re
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..blender import nodes, versions

# The templates that name the .blend file, and the doubled braces that are not templates.
_TEMPLATE = re.compile(r"\{\{|\}\}|\{blend_(?P<kind>dir|name)(?:_lib)?\}")


def file_nodes(scene: Scene) -> list[Any]:
    return [node for node in nodes.within(versions.compositor_of(scene)) if node.type == "OUTPUT_FILE"]


def rebase(scene: Scene, home: Path | None, target: Path) -> None:
    """Have the copy at `target` write where the file at `home` does. That of an unsaved file writes beside itself."""
    way = _way(home.parent, target.parent) if home else "//"
    name = as_text(home.stem) if home else "Unsaved"
    folder = as_text(f"{home.parent}{os.sep}") if home else ""

    def fill(match: re.Match[str]) -> str:
        if match["kind"] == "dir":
            return folder if match.start() else way
        return name if match["kind"] else match[0]

    for owner, field in _paths(scene):
        path = getattr(owner, field)
        start, rest = (way, path[2:]) if path.startswith("//") else ("", path)
        if (new := start + (_TEMPLATE.sub(fill, rest) if versions.HAS_PATH_TEMPLATES else rest)) != path:
            setattr(owner, field, new)


def as_if_unsaved(scene: Scene) -> None:
    """A file that was never saved takes its relative paths from the working folder."""
    for owner, field in _paths(scene):
        if (path := getattr(owner, field)).startswith("//"):
            setattr(owner, field, as_text(f"{Path.cwd()}{os.sep}") + path[2:])


def write_into(scene: Scene, folder: str) -> None:
    """Have all pictures go to this folder beside the file, under the names that they had."""
    taken: dict[str, str] = {}
    for owner, field in (each for each in _paths(scene) if each[1] != "file_name"):
        *above, name = re.split(r"[/\\]", getattr(owner, field))
        # Pictures that had folders of their own may have the same names.
        inner = taken.setdefault("/".join(above), f"{len(taken)}_{above[-1] if above else ''}/" if taken else "")
        setattr(owner, field, f"//{as_text(folder)}/{inner}{name}")


def number_movie(scene: Scene) -> None:
    """Blender adds no frames to a movie's name that has its extension, so chunks would replace one another."""
    render, frames = scene.render, f"{scene.frame_start:04}-{scene.frame_end:04}"
    has_frames = re.search(rf"{scene.frame_start}-0*{scene.frame_end}", Path(render.frame_path()).name)
    if render.is_movie_format and not has_frames:
        render.filepath = re.sub(r"(\.\w+)?$", rf"_{frames}\1", render.filepath, count=1)


def _paths(scene: Scene) -> list[tuple[Any, str]]:
    """The scenes that its strips show write by their own nodes."""
    every = dict.fromkeys(node for each in (scene, *bpy.data.scenes) for node in file_nodes(each))
    fields = [(node, field) for node in every for field in (versions.OUTPUT_FOLDER, "file_name")]
    return [(scene.render, "filepath"), *(each for each in fields if hasattr(*each))]


def _way(old: Path, new: Path) -> str:
    try:
        return "//" if old == new else as_text(f"//{Path(os.path.relpath(old, new)).as_posix()}/")
    except ValueError:
        # It is on another drive or share. With forward slashes, Blender would take a share for a relative path.
        return as_text(f"{old}{os.sep}")


def as_text(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}") if versions.HAS_PATH_TEMPLATES else text
