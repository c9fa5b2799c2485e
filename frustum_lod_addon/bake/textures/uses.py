"""How a material lays its images on a surface. What is not understood stays whole."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from bpy.types import Material
from mathutils import Euler

from ...blender.shader_links import Socket, nodes_of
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
    inputs: frozenset[str]  # the names of the shader inputs that it reaches

    @property
    def sharpness(self) -> float:
        """How finely its detail shows, where that of a colour is 1."""
        return max((_SHARPNESS.get(name, 1) for name in self.inputs), default=1)


# These give about the same for the average of some texels, as the average of what they give for each.
_AVERAGING = {"SEPARATE_COLOR", "COMBINE_COLOR", "SEPXYZ", "COMBXYZ", "INVERT", "RGBTOBW", "NORMAL_MAP"}
# These only tint or spread the light that a colour gives, so their finest detail shows less.
_SHARPNESS = {"Normal": 2 / 3, "Roughness": 1 / 2, "Metallic": 1 / 2, "Specular IOR Level": 1 / 2}
_AVERAGING_OPERATIONS = {"MIX", "ADD", "SUBTRACT", "MULTIPLY", "MULTIPLY_ADD"}


def of(material: Material) -> list[tuple[Any, Use | Whole]]:
    """Each image that the material reads, with how."""
    return [
        (node.image, _use(node, groups))
        for node, groups in nodes_of(material.node_tree)
        if getattr(node, "image", None) and any(socket.is_linked for socket in node.outputs)
    ]


def _use(node: Any, groups: tuple[Any, ...]) -> Use | Whole:
    is_flat = node.type == "TEX_IMAGE" and node.projection == "FLAT"
    if not (is_flat and (coordinates := _coordinates(Socket(node.inputs["Vector"], groups)))):
        return Whole.COORDINATES
    inputs = _shader_inputs(node, groups)
    if inputs is None or node.interpolation == "Closest":
        return Whole.NOT_AVERAGED
    cuts_out = node.outputs["Alpha"].is_linked or "Alpha" in inputs
    return Use(coordinates[0], coordinates[1][:2, :2], cuts_out, frozenset(inputs))


def _coordinates(vector: Socket) -> tuple[str, Array] | None:
    """The UV map that feeds an input, and the (3, 3) linear part of what is done to it on the way."""
    source = vector.source()
    node = source.node
    if not source.socket.is_output:
        return ("", np.identity(3)) if node.type == "TEX_IMAGE" else None
    if node.mute or getattr(node, "from_instancer", False):
        return None
    if node.type == "UVMAP" or (node.type == "TEX_COORD" and source.socket.name == "UV"):
        return getattr(node, "uv_map", ""), np.identity(3)
    if node.type != "MAPPING" or node.vector_type == "NORMAL" or not (before := _coordinates(source.input("Vector"))):
        return None
    # A location may vary over the surface, and so stretch the image too.
    location, rotation, scale = (Socket(each, source.groups).constant() for each in node.inputs[1:])
    if location is None or rotation is None or scale is None or not _vector(scale)[:2].all():
        return None
    matrix = np.array(Euler(_vector(rotation).tolist()).to_matrix()) * _vector(scale)
    return before[0], (np.linalg.pinv(matrix) if node.vector_type == "TEXTURE" else matrix) @ before[1]


def _vector(value: Any) -> Array:
    """As Blender converts a number or a colour."""
    return np.resize(np.array(value, np.float64), 3)


def _shader_inputs(node: Any, groups: tuple[Any, ...]) -> set[str] | None:
    """The names of the shader inputs that a node's values reach. None if any node on the way does not average."""
    found: set[str] = set()
    pending, seen = [(node, groups)], set()
    while pending:
        node, groups = pending.pop()
        for target in (target for socket in node.outputs for target in Socket(socket, groups).targets()):
            reader = target.node
            operation = getattr(reader, "operation", None) or getattr(reader, "blend_type", None)
            if reader.type != "GROUP" and any(socket.type == "SHADER" for socket in reader.outputs):
                found.add("Alpha" if reader.type == "MIX_SHADER" else target.socket.name)
            elif reader.type not in _AVERAGING and operation not in _AVERAGING_OPERATIONS:
                return None
            elif (reader, target.groups) not in seen:
                seen.add((reader, target.groups))
                pending.append((reader, target.groups))
    return found
