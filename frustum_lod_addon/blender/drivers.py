"""The drivers that read a scene."""

from typing import Any

import bpy


def reading(scene: Any) -> list[tuple[Any, Any]]:
    """Each variable that reads a property of it, by its name or from the context, after the block that it is in."""
    return [
        (block, variable)
        for block in bpy.data.user_map()
        for owner in (block, getattr(block, "node_tree", None))
        for curve in getattr(getattr(owner, "animation_data", None), "drivers", ())
        for variable in curve.driver.variables
        if variable.type == "CONTEXT_PROP" or variable.targets[0].id == scene
    ]
