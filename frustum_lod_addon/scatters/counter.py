"""The modifier counts its instances in a message, which its panel shows and the report reads."""

import re
from typing import Any, NamedTuple

from bpy.types import Object

from ..blender import versions
from ..blender.nodes import Builder
from . import ownership

_WORDS = ("Instances:", "of", "- Triangles:", "of")
_PATTERN = re.compile(" ".join(rf"{word} (\d+)" for word in _WORDS))


class Counts(NamedTuple):
    instances_drawn: int = 0
    instances_full: int = 0
    triangles_drawn: int = 0
    triangles_full: int = 0


def write(tree: Builder, drawn: tuple[Any, Any], full: tuple[Any, Any]) -> None:
    """Add the nodes that count. `drawn` and `full` are each the instances, and a field of their triangles."""
    if not versions.HAS_NODE_MESSAGES:
        return
    tree.section("Count")
    counter = _build_counter()
    counts = zip(tree.call(counter, *drawn), tree.call(counter, *full), strict=True)
    pieces = zip(_WORDS, (number for pair in counts for number in pair), strict=True)
    texts = [text for word, number in pieces for text in (tree.out("FunctionNodeInputString", string=word), number)]
    message = tree.node("GeometryNodeStringJoin", " ")
    for text in reversed(texts):
        tree.group.links.new(text, message.inputs["Strings"])
    tree.node("GeometryNodeWarning", tree.out("GeometryNodeIsViewport"), message.outputs[0], warning_type="INFO")


def read(obj: Object) -> Counts | None:
    """What the object's modifiers have counted, or None if they have not."""
    modifiers = [each for each in obj.modifiers if each.type == "NODES" and each.show_viewport]
    messages = (warning.message for each in modifiers for warning in getattr(each, "node_warnings", ()))
    counts = [map(int, match.groups()) for match in map(_PATTERN.fullmatch, messages) if match]
    return Counts(*map(sum, zip(*counts, strict=True))) if counts else None


def _build_counter() -> Any:
    tree = ownership.builder("Count Instances")
    instances, triangles = tree.input("Instances", "Geometry"), tree.input("Triangles", "Int")
    count = tree.node("GeometryNodeAttributeDomainSize", instances, component="INSTANCES").outputs["Instance Count"]
    # A million floats would not sum rightly, so equal ones are counted first.
    alike = tree.sums("INT", 1, triangles, "INSTANCE")
    products = tree.math("MULTIPLY", alike["Total"], triangles)
    total = tree.node(
        "GeometryNodeAttributeStatistic", instances, tree.no(alike["Trailing"]), products, domain="INSTANCE"
    )
    numbers = {"Count": count, "Total": total.outputs["Sum"]}
    return tree.finish(
        None, {name: ("String", tree.out("FunctionNodeValueToString", n)) for name, n in numbers.items()}
    )
