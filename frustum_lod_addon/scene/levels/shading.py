"""What an object's materials ask of its mesh."""

from dataclasses import dataclass
from typing import Any

from .. import nodes

_OF_TOPOLOGY = {"Pointiness", "Random Per Island", "Parametric"}
# With nothing plugged in, these textures do not use generated coordinates.
_NOT_GENERATED = {"TEX_IMAGE", "TEX_ENVIRONMENT", "TEX_COORD", "TEX_WHITE_NOISE"}


@dataclass(frozen=True)
class Needs:
    objection: str = ""
    generated: bool = False  # coordinates that remember the mesh before its modifiers
    radiant: bool = False  # it gives light or holds a volume, so its area matters at any distance
    holdout: bool = False


def of(material: Any) -> Needs:
    found = list(nodes.within(material.node_tree))
    used = {
        socket.name for node in found if node.type in ("NEW_GEOMETRY", "TEX_COORD") for socket in _linked(node.outputs)
    }
    outputs = {socket.name for node in found if node.type == "OUTPUT_MATERIAL" for socket in _linked(node.inputs)}
    objection = ""
    if "Displacement" in outputs and material.displacement_method != "BUMP":
        objection = "its material displaces its vertices"
    elif used & _OF_TOPOLOGY or any(node.type == "WIREFRAME" and _linked(node.outputs) for node in found):
        objection = "its material shows its topology"
    textures = [node for node in found if node.type.startswith("TEX_") and node.type not in _NOT_GENERATED]
    return Needs(
        objection,
        "Generated" in used
        or any("Vector" in node.inputs and not node.inputs["Vector"].is_linked for node in textures),
        "Volume" in outputs or any(map(_emits, found)),
        any(node.type == "HOLDOUT" for node in found),
    )


def _linked(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.is_linked]


def _emits(node: Any) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type == "EMISSION"
    colour, strength = node.inputs["Emission Color"], node.inputs["Emission Strength"]
    return (colour.is_linked or any(colour.default_value[:3])) and (strength.is_linked or strength.default_value > 0)
