"""What an object's materials ask of its mesh."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from bpy.types import Material

from ..blender import nodes

_OF_TOPOLOGY = {"Pointiness", "Random Per Island", "Parametric"}
# With nothing plugged in, these textures do not use generated coordinates.
_NOT_GENERATED = {"TEX_IMAGE", "TEX_ENVIRONMENT", "TEX_COORD", "TEX_WHITE_NOISE"}


@dataclass(frozen=True)
class Needs:
    displaces: bool = False
    topology: bool = False  # the shading shows the edges or the islands
    generated: bool = False  # it reads coordinates that remember the mesh before its modifiers
    radiant: bool = False  # it gives light or holds a volume, so its area matters at any distance
    holdout: bool = False


class Shading:
    """Reads each material once."""

    def __init__(self) -> None:
        self._of_material = cache(_read)

    def needs(self, materials: Iterable[Material | None]) -> Needs:
        """What any of these materials asks of a mesh."""
        each = [vars(self._of_material(material)).values() for material in materials if material]
        return Needs(*map(any, zip(*each, strict=True)))


def _read(material: Material) -> Needs:
    found = list(nodes.within(material.node_tree))
    used = {
        socket.name for node in found if node.type in ("NEW_GEOMETRY", "TEX_COORD") for socket in _linked(node.outputs)
    }
    outputs = {socket.name for node in found if node.type == "OUTPUT_MATERIAL" for socket in _linked(node.inputs)}
    textures = [node for node in found if node.type.startswith("TEX_") and node.type not in _NOT_GENERATED]
    unmapped = any("Vector" in node.inputs and not node.inputs["Vector"].is_linked for node in textures)
    wireframe = any(node.type == "WIREFRAME" and _linked(node.outputs) for node in found)
    return Needs(
        displaces="Displacement" in outputs and material.displacement_method != "BUMP",
        topology=bool(used & _OF_TOPOLOGY) or wireframe,
        generated="Generated" in used or unmapped,
        radiant="Volume" in outputs or any(map(_emits, found)),
        holdout=any(node.type == "HOLDOUT" for node in found),
    )


def _linked(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.is_linked]


def _emits(node: Any) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type == "EMISSION"
    colour, strength = node.inputs["Emission Color"], node.inputs["Emission Strength"]
    return (colour.is_linked or any(colour.default_value[:3])) and (strength.is_linked or strength.default_value > 0)
