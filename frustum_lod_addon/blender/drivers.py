"""The drivers of the open file."""

from typing import Any

import bpy


def curves_of(block: Any) -> list[Any]:
    """Those of its drivers, and of its own nodes'."""
    owners = (block, getattr(block, "node_tree", None))
    return [curve for each in owners for curve in getattr(getattr(each, "animation_data", None), "drivers", ())]


def every() -> list[tuple[Any, Any]]:
    """Each after the block that it is in."""
    return [(block, curve.driver) for block in bpy.data.user_map() for curve in curves_of(block)]


def reading(driver: Any, scene: Any) -> list[Any]:
    """Its variables that read a property of the scene, by its name or from the context."""
    return [each for each in driver.variables if each.type == "CONTEXT_PROP" or each.targets[0].id == scene]


def reads(driver: Any, name: str) -> bool:
    """Whether it reads a property of this name, of any block."""
    return name in driver.expression or any(each.targets[0].data_path.endswith(name) for each in driver.variables)
