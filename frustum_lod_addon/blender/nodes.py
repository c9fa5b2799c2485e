"""Build Geometry Nodes groups from code, laid out for a person to read."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

import bpy
from bpy.types import NodeTree, Object

from . import marks
from .relations import reached

SHADING = "SHADING"
_SHADES = {"GeometryNodeSetShadeSmooth", "GeometryNodeSetMeshNormal", "NodeGroupInput", "NodeReroute"}


def find(role: str) -> Any:
    """Our local group for a job. Users can rename groups, so the name does not identify it."""
    return next((group for group in marks.with_role(bpy.data.node_groups, role) if group.library is None), None)


def within(tree: Any) -> Iterator[Any]:
    """The nodes of any kind of tree, and of the groups in it."""
    trees = reached([tree], lambda each: [getattr(node, "node_tree", None) for node in each.nodes] if each else ())
    return (node for each in trees if each for node in each.nodes)


def modifiers_of(obj: Object) -> list[Any]:
    return [modifier for modifier in obj.modifiers if modifier.type == "NODES"]


def kind_of(modifier: Any) -> str:
    """Its type, or SHADING for nodes that pass a mesh on with other normals, as Shade Auto Smooth's do."""
    if modifier.type != "NODES":
        return modifier.type
    giving = (node for node in within(modifier.node_group) if any(each.type == "GEOMETRY" for each in node.outputs))
    return SHADING if _SHADES.issuperset(node.bl_idname for node in giving) else "NODES"


def add_modifier(obj: Object, name: str, group: NodeTree) -> Any:
    modifier: Any = obj.modifiers.new(name, "NODES")
    modifier.node_group = group
    return modifier


def groups_of(obj: Object) -> list[Any]:
    """The node groups of an object's Geometry Nodes modifiers."""
    return [modifier.node_group for modifier in modifiers_of(obj)]


def modifier_of(obj: Object, role: str) -> Any:
    return next((m for m in modifiers_of(obj) if marks.role_of(m.node_group) == role), None)


def remove_modifier(obj: Object, modifier: Any) -> None:
    group = modifier.node_group
    obj.modifiers.remove(modifier)
    if not group.users:
        bpy.data.node_groups.remove(group)


class Builder:
    """Inputs are given as sockets, which get linked, or as plain values."""

    def __init__(self, name: str, role: str | None) -> None:
        groups: Any = bpy.data.node_groups
        self.group = groups.new(name, "GeometryNodeTree")
        self.group.is_modifier = True
        if role:
            marks.give_role(self.group, role)
        self._inputs = self.group.nodes.new("NodeGroupInput")
        self._frame = None

    def input(self, name: str, kind: str, **options: Any) -> Any:
        socket = self.group.interface.new_socket(name, in_out="INPUT", socket_type=f"NodeSocket{kind}")
        for option, value in options.items():
            setattr(socket, option, value)
        return self._inputs.outputs[name]

    def section(self, label: str) -> None:
        """The nodes that follow go in a frame with this label."""
        self._frame = self.group.nodes.new("NodeFrame")
        self._frame.label, self._frame.select = label, False

    def node(self, kind: str, *inputs: Any, named: dict[str, Any] | None = None, **options: Any) -> Any:
        """Positional inputs fill the sockets that the options leave available; None skips one."""
        node = self.group.nodes.new(kind)
        node.parent, node.select = self._frame, False
        for option, value in options.items():
            setattr(node, option, value)
        sockets = [socket for socket in node.inputs if socket.enabled]
        by_name = {socket.name: socket for socket in sockets}
        pairs = [*zip(sockets, inputs, strict=False), *((by_name[k], v) for k, v in (named or {}).items())]
        for socket, value in pairs:
            if isinstance(value, bpy.types.NodeSocket):
                self.group.links.new(value, socket)
            elif value is not None:
                socket.default_value = value
        return node

    def out(self, kind: str, *inputs: Any, named: dict[str, Any] | None = None, **options: Any) -> Any:
        """A node's first output."""
        return next(s for s in self.node(kind, *inputs, named=named, **options).outputs if s.enabled)

    def math(self, operation: str, *inputs: Any) -> Any:
        return self.out("ShaderNodeMath", *inputs, operation=operation)

    def vector(self, operation: str, *inputs: Any) -> Any:
        return self.out("ShaderNodeVectorMath", *inputs, operation=operation)

    def scale(self, vector: Any, factor: Any) -> Any:
        return self.vector("SCALE", vector, factor)

    def all(self, *conditions: Any) -> Any:
        return reduce(lambda a, b: self.out("FunctionNodeBooleanMath", a, b, operation="AND"), conditions)

    def no(self, condition: Any) -> Any:
        return self.out("FunctionNodeBooleanMath", condition, operation="NOT")

    def index(self) -> Any:
        return self.out("GeometryNodeInputIndex")

    def position(self) -> Any:
        return self.out("GeometryNodeInputPosition")

    def geometry_of(self, obj: Any, as_instance: Any = None) -> Any:
        return self.node("GeometryNodeObjectInfo", obj, as_instance).outputs["Geometry"]

    def call(self, group: Any, *inputs: Any) -> Any:
        return self.node("GeometryNodeGroup", *inputs, node_tree=group, width=170).outputs

    def sums(self, kind: str, value: Any, group: Any, domain: str) -> dict[str, Any]:
        """Leading, Trailing and Total."""
        node = self.node("GeometryNodeAccumulateField", value, group, data_type=kind, domain=domain)
        return {socket.name: socket for socket in node.outputs if socket.enabled}

    def at(self, kind: str, value: Any, index: Any, domain: str) -> Any:
        named = {"Value": value, "Index": index}
        return self.out("GeometryNodeFieldAtIndex", named=named, data_type=kind, domain=domain)

    def sample(self, points: Any, kind: str, value: Any, index: Any) -> Any:
        return self.out("GeometryNodeSampleIndex", points, value, index, data_type=kind)

    def select(self, geometry: Any, selection: Any, domain: str) -> Any:
        return self.out("GeometryNodeDeleteGeometry", geometry, self.no(selection), domain=domain)

    def with_id(self, geometry: Any, number: int) -> Any:
        return self.out("GeometryNodeSetID", geometry, None, self.out("FunctionNodeInputInt", integer=number))

    def capture(self, geometry: Any, domain: str, fields: dict[str, tuple[str, Any]]) -> list[Any]:
        """The geometry, and then each field as it is here. `fields` has the data type and the value, by name."""
        node = self.node("GeometryNodeCaptureAttribute", geometry, domain=domain)
        for name, (kind, value) in fields.items():
            node.capture_items.new("MATRIX" if kind == "FLOAT4X4" else kind.removeprefix("FLOAT_"), name)
            self.group.links.new(value, node.inputs[name])
        return [node.outputs[0], *(node.outputs[name] for name in fields)]

    def split(self, vector: Any) -> Any:
        return self.node("ShaderNodeSeparateXYZ", vector).outputs

    def combine(self, x: Any, y: Any, z: Any) -> Any:
        return self.out("ShaderNodeCombineXYZ", x, y, z)

    def switch(self, kind: str, condition: Any, if_false: Any, if_true: Any) -> Any:
        return self.out("GeometryNodeSwitch", condition, if_false, if_true, input_type=kind)

    def attribute(self, name: str, kind: str) -> Any:
        return self.out("GeometryNodeInputNamedAttribute", name, data_type=kind)

    def store(self, geometry: Any, name: str, kind: str, value: Any, domain: str = "POINT") -> Any:
        named = {"Name": name, "Value": value}
        return self.out("GeometryNodeStoreNamedAttribute", geometry, named=named, data_type=kind, domain=domain)

    def join(self, *geometries: Any) -> Any:
        node = self.node("GeometryNodeJoinGeometry")
        # The last link comes first.
        for geometry in reversed(geometries):
            self.group.links.new(geometry, node.inputs[0])
        return node.outputs[0]

    def finish(self, geometry: Any, others: dict[str, tuple[str, Any]] | None = None) -> Any:
        """`others` has the socket type and the value of further outputs, by name."""
        outputs = ({"Geometry": ("Geometry", geometry)} if geometry else {}) | (others or {})
        for name, (kind, _) in outputs.items():
            self.group.interface.new_socket(name, in_out="OUTPUT", socket_type=f"NodeSocket{kind}")
        self._frame = None
        self.node("NodeGroupOutput", *(value for _, value in outputs.values()))
        self._lay_out()
        return self.group

    def _lay_out(self) -> None:
        """Sections run left to right. Within one, each node stands right of those that feed it."""
        feeders = defaultdict(list)
        for link in self.group.links:
            feeders[link.to_node].append(link.from_node)
        columns: dict[Any, int] = {}
        heights: dict[int, int] = defaultdict(int)
        section, start = None, 0
        for node in (node for node in self.group.nodes if node.type != "FRAME"):
            if node.parent != section:
                section, start = node.parent, max(columns.values()) + 2
            column = columns[node] = max([start, *(columns.get(feeder, 0) + 1 for feeder in feeders[node])])
            node.location = (190 * column, -heights[column])
            heights[column] += 120 + 24 * sum(socket.enabled for socket in (*node.inputs, *node.outputs))
