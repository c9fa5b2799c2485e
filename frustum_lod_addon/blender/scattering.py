"""Tell the objects that Geometry Nodes only place as instances from those whose geometry they read."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Object

from . import nodes

_SOURCES = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}
_PLACING = {
    *(f"GeometryNode{verb}Instances" for verb in ("Rotate", "Scale", "Translate")),
    *("GeometryNodeJoinGeometry", "GeometryNodeTransform", "GeometryNodeSetInstanceTransform", "GeometryNodeSwitch"),
    *("GeometryNodeGeometryToInstance", "GeometryNodeViewer", "NodeReroute"),
}
_BY_DOMAIN = {"GeometryNodeStoreNamedAttribute", "GeometryNodeDeleteGeometry", "GeometryNodeSeparateGeometry"}


def reading_sockets(obj: Object) -> Iterator[Any]:
    """The object and collection sockets of its modifiers' nodes that lead to more than instances."""
    groups = list(filter(None, nodes.groups_of(obj)))
    for number, group in enumerate(groups, 1):
        for node, outer in _sources(group, ()):
            geometry = next(socket for socket in node.outputs if socket.type == "GEOMETRY")
            choice = node.inputs.get("As Instance")
            is_instance = not choice or (choice.default_value and not choice.is_linked)
            # A later modifier may do anything with the instances.
            if geometry.is_linked and not (is_instance and number == len(groups) and _only_placed(geometry, outer)):
                yield node.inputs[0]


def _sources(tree: Any, outer: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each with the group nodes that it is within."""
    for node in tree.nodes:
        if node.bl_idname in _SOURCES:
            yield node, outer
        elif getattr(node, "node_tree", None):
            yield from _sources(node.node_tree, (*outer, node))


def _only_placed(socket: Any, outer: tuple[Any, ...]) -> bool:
    return all(_only_places(link.to_node, link.to_socket, outer) for link in socket.links)


def _only_places(node: Any, socket: Any, outer: tuple[Any, ...]) -> bool:
    number = list(node.inputs).index(socket)
    if node.type == "GROUP_OUTPUT":
        return not outer or _only_placed(outer[-1].outputs[number], outer[:-1])
    if getattr(node, "node_tree", None):
        starts = (each for each in node.node_tree.nodes if each.type == "GROUP_INPUT")
        return all(_only_placed(each.outputs[number], (*outer, node)) for each in starts)
    places = (
        node.bl_idname in _PLACING
        or (node.bl_idname == "GeometryNodeInstanceOnPoints" and socket.name == "Instance")
        or (node.bl_idname in _BY_DOMAIN and node.domain == "INSTANCE")
    )
    return places and all(_only_placed(each, outer) for each in node.outputs if each.type == "GEOMETRY")
