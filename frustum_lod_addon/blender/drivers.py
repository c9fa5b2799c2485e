"""The drivers of the open file."""

from typing import Any

import bpy


def every() -> list[tuple[Any, Any]]:
    """Each after the block that it is in."""
    return [
        (block, curve.driver)
        for block in bpy.data.user_map()
        for owner in (block, getattr(block, "node_tree", None))
        for curve in getattr(getattr(owner, "animation_data", None), "drivers", ())
    ]


def reading(driver: Any, scene: Any) -> list[Any]:
    """Its variables that read a property of the scene, by its name or from the context."""
    return [each for each in driver.variables if each.type == "CONTEXT_PROP" or each.targets[0].id == scene]
