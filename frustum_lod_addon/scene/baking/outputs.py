"""Where a scene writes its pictures. Blender does not remap these paths when a file is saved elsewhere."""

import os
from pathlib import Path
from typing import Any

from .. import compat, nodes


def file_nodes(scene: Any) -> list[Any]:
    return [node for node in nodes.within(compat.compositor_of(scene)) if node.type == "OUTPUT_FILE"]


def rebase(scene: Any, old: Path, new: Path) -> None:
    """Keep relative output paths pointing where they did."""
    try:
        way = f"//{Path(os.path.relpath(old, new)).as_posix()}/"
    except ValueError:  # on another drive
        way = f"{old.as_posix()}/"
    for owner, name in [(scene.render, "filepath"), *((node, compat.OUTPUT_FOLDER) for node in file_nodes(scene))]:
        if way != "//./" and getattr(owner, name).startswith("//"):
            setattr(owner, name, way + getattr(owner, name)[2:])
