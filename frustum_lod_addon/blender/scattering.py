"""Tell the objects that Geometry Nodes only place as instances from those whose geometry they read."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Object

from . import animation, nodes, versions

_SOURCES = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}
_PLACING = {
    *(f"GeometryNode{verb}Instances" for verb in ("Rotate", "Scale", "Translate")),
    *("GeometryNodeJoinGeometry", "GeometryNodeTransform", "GeometryNodeSetInstanceTransform", "GeometryNodeSwitch"),
    *("GeometryNodeGeometryToInstance", "GeometryNodeViewer", "NodeReroute"),
    *("GeometryNodeIndexSwitch", "GeometryNodeMenuSwitch"),
}
_BY_DOMAIN = {"GeometryNodeStoreNamedAttribute", "GeometryNodeDeleteGeometry", "GeometryNodeSeparateGeometry"}


def reading_sockets(obj: Object) -> Iterator[Any]:
    """The object and collection sockets of its modifiers' nodes that lead to more than instances."""
    modifiers = [each for each in nodes.modifiers_of(obj) if each.node_group]
    for modifier in modifiers:
        for node, outer in _sources(modifier.node_group, (modifier,)):
            geometry = next(socket for socket in node.outputs if socket.type == "GEOMETRY")
            choice = node.inputs.get("As Instance")
            is_instance = not choice or (choice.default_value and not choice.is_linked)
            # A later modifier may do anything with the instances.
            if geometry.is_linked and not (is_instance and modifier == modifiers[-1] and _only_placed(geometry, outer)):
                yield node.inputs[0]


def inputs_of(obj: Object) -> Iterator[Any]:
    """All through which a linked socket may get an object: the groups, and what the modifiers hand to them."""
    for modifier in (each for each in nodes.modifiers_of(obj) if each.node_group):
        yield modifier.node_group
        for item in modifier.node_group.interface.items_tree:
            if (
                getattr(item, "socket_type", "") in ("NodeSocketObject", "NodeSocketCollection")
                and item.in_out == "INPUT"
            ):
                yield versions.input_of(modifier, item.identifier)


def _sources(tree: Any, outer: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each with the modifier and the group nodes that it is within."""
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
        return not outer[1:] or _only_placed(outer[-1].outputs[number], outer[:-1])
    if getattr(node, "node_tree", None):
        starts = (each for each in node.node_tree.nodes if each.type == "GROUP_INPUT")
        return all(_only_placed(each.outputs[number], (*outer, node)) for each in starts)
    # That counts only the instances themselves.
    if node.bl_idname == "GeometryNodeAttributeDomainSize" or _is_switched_off(node, outer):
        return True
    places = (
        node.bl_idname in _PLACING
        or (node.bl_idname == "GeometryNodeInstanceOnPoints" and socket.name == "Instance")
        or (node.bl_idname in _BY_DOMAIN and node.domain == "INSTANCE")
    )
    return places and all(_only_placed(each, outer) for each in node.outputs if each.type == "GEOMETRY")


def _is_switched_off(node: Any, outer: tuple[Any, ...]) -> bool:
    """Whether its result goes only to switches that the modifier has off, such as Realize Instances."""
    modifier, *groups = outer

    def is_off(switch: Any, socket: Any) -> bool:
        if switch.bl_idname != "GeometryNodeSwitch" or socket.name != "True" or not switch.inputs[0].is_linked:
            return False
        link = switch.inputs[0].links[0]
        return link.from_node.type == "GROUP_INPUT" and not versions.input_of(modifier, link.from_socket.identifier)

    links = (link for each in node.outputs for link in each.links)
    are_off = not groups and all(is_off(link.to_node, link.to_socket) for link in links)
    return are_off and not animation.animates(modifier.id_data, "modifiers[")
