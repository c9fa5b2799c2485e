"""How a material lays its images on a surface. What is not understood stays whole."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from bpy.types import Material

from ...blender import versions
from ...core.arrays import Array


class Whole(Enum):
    """Why an image keeps its size. The values are for people."""

    NOT_ONE_FILE = "it is generated, animated, stereo, missing, or in packed tiles"
    NO_COLOUR_SPACE = "it has no colour space"
    OTHER_USER = "something other than a mesh's material reads it"
    COORDINATES = "its coordinates are not a steady UV map"
    NOT_AVERAGED = "its material needs its single texels, as a bump or a threshold does"
    SIZE_UNKNOWN = "an object that shows it is kept, read by another, or reshaped over time"
    WOULD_BE_RENAMED = "it is linked, and a local copy of its object would be renamed"
    NEEDED = "the picture needs its size"


@dataclass(frozen=True, eq=False)
class Use:
    uv_map: str  # empty for the default one
    mapping: Array  # (2, 2): from that map to the image's coordinates
    cuts_out: bool


# These give about the same for the average of some texels, as the average of what they give for each.
_AVERAGING = {"REROUTE", "SEPARATE_COLOR", "COMBINE_COLOR", "SEPXYZ", "COMBXYZ", "INVERT", "RGBTOBW", "NORMAL_MAP"}
_AVERAGING_OPERATIONS = {"MIX", "ADD", "SUBTRACT", "MULTIPLY", "MULTIPLY_ADD"}


def of(material: Material) -> list[tuple[Any, Use | Whole]]:
    """Each image that the material's own nodes read, with how."""
    tree = material.node_tree
    found: list[Any] = [node for node in (tree.nodes if tree else ()) if getattr(node, "image", None)]
    return [(node.image, _use(node)) for node in found if any(socket.is_linked for socket in node.outputs)]


def _use(node: Any) -> Use | Whole:
    if (
        node.type != "TEX_IMAGE"
        or node.projection != "FLAT"
        or not (coordinates := _coordinates(node.inputs["Vector"]))
    ):
        return Whole.COORDINATES
    ends = _shader_inputs(node)
    if ends is None or node.interpolation == "Closest":
        return Whole.NOT_AVERAGED
    return Use(coordinates[0], coordinates[1][:2, :2], node.outputs["Alpha"].is_linked or "Alpha" in ends)


def _coordinates(socket: Any) -> tuple[str, Array] | None:
    """The UV map that feeds a socket, and the (3, 3) linear part of what is done to it on the way."""
    if not socket.is_linked:
        return ("", np.identity(3)) if socket.node.type == "TEX_IMAGE" else None
    link = socket.links[0]
    node = link.from_node
    if link.is_muted or node.mute or getattr(node, "from_instancer", False):
        return None
    if node.type == "UVMAP" or (node.type == "TEX_COORD" and link.from_socket.name == "UV"):
        return getattr(node, "uv_map", ""), np.identity(3)
    if node.type == "REROUTE":
        return _coordinates(node.inputs[0])
    if node.type != "MAPPING" or node.vector_type == "NORMAL" or not (before := _coordinates(node.inputs["Vector"])):
        return None
    animated = (curve.data_path.startswith(node.path_from_id()) for curve in versions.curves_of(node.id_data))
    scale = np.array(node.inputs["Scale"].default_value)
    if any(each.is_linked for each in node.inputs[1:]) or any(animated) or not scale[:2].all():
        return None
    matrix = np.array(node.inputs["Rotation"].default_value.to_matrix()) * scale
    return before[0], (np.linalg.pinv(matrix) if node.vector_type == "TEXTURE" else matrix) @ before[1]


def _shader_inputs(node: Any) -> set[str] | None:
    """The names of the shader inputs that a node's values reach. None if any node on the way does not average."""
    found: set[str] = set()
    for link in (link for socket in node.outputs for link in socket.links):
        target = link.to_node
        operation = getattr(target, "operation", None) or getattr(target, "blend_type", None)
        if target.type != "GROUP" and any(socket.type == "SHADER" for socket in target.outputs):
            found.add("Alpha" if target.type == "MIX_SHADER" else link.to_socket.name)
        elif target.type in _AVERAGING or operation in _AVERAGING_OPERATIONS:
            if (further := _shader_inputs(target)) is None:
                return None
            found |= further
        else:
            return None
    return found
