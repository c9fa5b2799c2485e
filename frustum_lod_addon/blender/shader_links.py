"""Follow the links of a material, through reroutes and in and out of node groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import shading


@dataclass(frozen=True)
class Socket:
    """A socket within one use of its node group."""

    socket: Any
    groups: tuple[Any, ...] = ()  # the group nodes around it, the outermost first

    @property
    def node(self) -> Any:
        return self.socket.node

    def input(self, name: str) -> "Socket":
        """An input of the same node."""
        return Socket(self.node.inputs[name], self.groups)

    def source(self) -> "Socket":
        """The output that feeds this input. If there is none, the input whose value it takes."""
        if not self.socket.is_linked or self.socket.links[0].is_muted:
            return self
        found = Socket(self.socket.links[0].from_socket, self.groups)
        return next((each.source() for each in found._across()), found)

    def targets(self) -> Iterator["Socket"]:
        """The inputs that this output feeds."""
        for link in self.socket.links:
            found = Socket(link.to_socket, self.groups)
            if found._is_passage():
                yield from (target for each in found._across() for target in each.targets())
            else:
                yield found

    def constant(self) -> Any:
        """The value of this input, or None unless it is the same everywhere and on every frame."""
        source = self.source()
        if source.socket.is_output and (source.node.type != "VALUE" or source.node.mute):
            return None
        return None if shading.is_animated(source.socket) else source.socket.default_value

    def _is_passage(self) -> bool:
        return self.node.type in ("REROUTE", "GROUP_INPUT", "GROUP_OUTPUT") or _is_group(self.node)

    def _across(self) -> list["Socket"]:
        """The same value, on the other side of a reroute or of a group's boundary."""
        node, is_output = self.node, self.socket.is_output
        if node.type == "REROUTE":
            return [Socket((node.inputs if is_output else node.outputs)[0], self.groups)]
        if _is_group(node):
            kind = "GROUP_OUTPUT" if is_output else "GROUP_INPUT"
            inner = (each for each in node.node_tree.nodes if each.type == kind)
            others, groups = [each for each in inner if getattr(each, "is_active_output", True)], (*self.groups, node)
        elif self._is_passage():
            others, groups = list(self.groups[-1:]), self.groups[:-1]
        else:
            return []
        sockets = (each for other in others for each in (other.inputs if is_output else other.outputs))
        return [Socket(each, groups) for each in sockets if each.identifier == self.socket.identifier]


def nodes_of(tree: Any, groups: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each node, with the group nodes around it. Those of a group are listed for each of its uses."""
    for node in tree.nodes if tree else ():
        yield node, groups
        if _is_group(node) and all(node.node_tree != each.node_tree for each in groups):
            yield from nodes_of(node.node_tree, (*groups, node))


def _is_group(node: Any) -> bool:
    return node.type == "GROUP" and bool(node.node_tree) and not node.mute
