"""What differs between Blender versions."""

from typing import Any

import bpy


def get_input(modifier: Any, name: str) -> Any:
    """The value of a Geometry Nodes modifier's input."""
    identifier = _identifier(modifier, name)
    if bpy.app.version >= (5, 2):
        return getattr(modifier.properties.inputs, identifier).value
    return modifier.get(identifier)


def set_input(modifier: Any, name: str, value: Any) -> None:
    """Set an input, and have the object evaluated again, if the value is new."""
    if get_input(modifier, name) == value:
        return
    identifier = _identifier(modifier, name)
    if bpy.app.version >= (5, 2):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value
    modifier.id_data.update_tag()


def node_tree(owner: Any) -> Any:
    """The nodes of a new material or world."""
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    return owner.node_tree


def _identifier(modifier: Any, name: str) -> str:
    items = modifier.node_group.interface.items_tree
    return next(i.identifier for i in items if i.name == name and getattr(i, "in_out", "") == "INPUT")
