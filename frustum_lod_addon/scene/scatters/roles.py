"""How the modifier, and what it is made of, are recognised. Everything hangs from the one node group."""

from typing import Any

import bpy

from .. import nodes

NAME = "Frustum LOD Instances"
GROUP, PART = "scatter", "scatter part"


def builder(name: str) -> nodes.Builder:
    tree = nodes.Builder(f".{name}", PART)
    tree.group.is_modifier = False
    return tree


def part(block: Any) -> Any:
    nodes.give_role(block, PART)
    return block


def any_in_file() -> bool:
    return any(nodes.role_of(group) == GROUP for group in bpy.data.node_groups)


def groups_of(obj: Any) -> set[Any]:
    """Ours, as a modifier or within the user's own trees."""
    tops = [modifier.node_group for modifier in obj.modifiers if modifier.type == "NODES"]
    theirs = [group for group in tops if nodes.role_of(group) != GROUP]
    inner = (getattr(node, "node_tree", None) for group in theirs for node in nodes.within(group))
    return {group for group in (*tops, *inner) if nodes.role_of(group) == GROUP}


def objects_in(objects: Any) -> list[Any]:
    return [obj for obj in objects if obj.modifiers and groups_of(obj)] if any_in_file() else []


def bypass(group: Any) -> None:
    """For good, and in renders too."""
    ends = {node.type: node for node in group.nodes}
    group.links.new(ends["GROUP_INPUT"].outputs[0], ends["GROUP_OUTPUT"].inputs[0])


def sweep() -> None:
    """Delete what is left when the modifier has been removed."""
    kinds = (bpy.data.node_groups, bpy.data.objects, bpy.data.meshes)
    found = any(nodes.role_of(group) in (GROUP, PART) for group in bpy.data.node_groups)
    while found and (
        unused := [b for kind in kinds for b in kind if not b.users and nodes.role_of(b) in (GROUP, PART)]
    ):
        bpy.data.batch_remove(unused)
