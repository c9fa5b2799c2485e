"""How the modifier, and what it is made of, are recognised. Everything hangs from the one node group."""

from typing import Any

import bpy
from bpy.types import ID, Object

from ..blender import marks, nodes

NAME = "Frustum LOD Instances"
GROUP, PART = "scatter", "scatter part"
_SWEPT = (GROUP, PART, marks.SCATTER_STAND_IN)


def builder(name: str) -> nodes.Builder:
    tree = nodes.Builder(f".{name}", PART)
    tree.group.is_modifier = False
    return tree


def part(block: ID) -> Any:
    return marks.give_role(block, PART)


def any_in_file() -> bool:
    return any(marks.with_role(bpy.data.node_groups, GROUP))


def groups_of(obj: Object) -> set[Any]:
    """Our node groups on an object, whether as a modifier or within the user's own trees."""
    tops = nodes.groups_of(obj)
    theirs = [group for group in tops if marks.role_of(group) != GROUP]
    inner = (getattr(node, "node_tree", None) for group in theirs for node in nodes.within(group))
    return set(marks.with_role((*tops, *inner), GROUP))


def objects_in(objects: Any) -> list[Any]:
    return [obj for obj in objects if obj.modifiers and groups_of(obj)] if any_in_file() else []


def bypass(group: Any) -> None:
    """Wire the group's input to its output, so that it does nothing in viewports or renders. This cannot be undone."""
    ends = {node.type: node for node in group.nodes}
    group.links.new(ends["GROUP_INPUT"].outputs[0], ends["GROUP_OUTPUT"].inputs[0])


def sweep() -> None:
    """Delete what is left when a modifier or a stand-in has been removed."""
    if any(marks.with_role(bpy.data.node_groups, *_SWEPT)):
        marks.delete_unused(_SWEPT, bpy.data.node_groups, bpy.data.objects, bpy.data.meshes)
