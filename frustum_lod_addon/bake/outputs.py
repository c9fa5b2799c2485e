"""Where a scene writes its pictures. Blender does not remap these paths when a file is saved elsewhere."""

import os
from pathlib import Path
from typing import Any

from bpy.types import Scene

from ..blender import nodes, versions


def file_nodes(scene: Scene) -> list[Any]:
    return [node for node in nodes.within(versions.compositor_of(scene)) if node.type == "OUTPUT_FILE"]


def rebase(scene: Scene, old: Path, new: Path) -> None:
    """Keep relative output paths pointing where they did."""
    try:
        way = f"//{Path(os.path.relpath(old, new)).as_posix()}/"
    except ValueError:  # on another drive
        way = f"{old.as_posix()}/"
    for owner, name in [(scene.render, "filepath"), *((node, versions.OUTPUT_FOLDER) for node in file_nodes(scene))]:
        if way != "//./" and getattr(owner, name).startswith("//"):
            setattr(owner, name, way + getattr(owner, name)[2:])
