"""How a material lays its images on a surface, as far as that is plain. It only sets the first guess."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from mathutils import Euler, Matrix

from ..blender.shader_links import Socket, nodes_of
from ..core.arrays import Array


@dataclass(frozen=True, eq=False)
class Use:
    image: Any
    uv_map: str  # empty for the default one
    mapping: Array | None  # (2, 3): from that map to the image's coordinates. None if it is placed in another way
    extension: str
    alpha: str  # what its alpha is taken for: UNREAD, COVER or DATA
    has_mipmaps: bool = False  # whether EEVEE reads a smaller level of it from afar


def of(tree: Any) -> list[Use]:
    return [_use(node, groups) for node, groups in nodes_of(tree) if getattr(node, "image", None)]


def alpha_of(uses: Iterable[Use]) -> str:
    found = {use.alpha for use in uses}
    return next((each for each in ("DATA", "COVER") if each in found), "UNREAD")


def _use(node: Any, groups: tuple[Any, ...]) -> Use:
    targets = [each for socket in node.outputs[1:] for each in Socket(socket, groups).targets()]
    is_data = [each.node.type.startswith(("BSDF", "BUMP")) and each.socket.name != "Alpha" for each in targets]
    alpha = "DATA" if any(is_data) else "COVER" if targets else "UNREAD"
    is_flat = node.type == "TEX_IMAGE" and node.projection == "FLAT"
    if not (is_flat and (found := _coordinates(Socket(node.inputs["Vector"], groups)))):
        return Use(node.image, "", None, "", alpha)
    own = node.texture_mapping
    matrix = _matrix(own.vector_type, own.translation, own.rotation, own.scale) @ found[1]
    return Use(node.image, found[0], matrix[:2, (0, 1, 3)], node.extension, alpha, node.interpolation == "Linear")


def _coordinates(vector: Socket) -> tuple[str, Array] | None:
    """The UV map that feeds an input, and the matrix of what is done to it on the way."""
    source = vector.source()
    node = source.node
    if not source.socket.is_output:
        return ("", np.identity(4)) if node.type == "TEX_IMAGE" else None
    if node.mute or getattr(node, "from_instancer", False):
        return None
    if node.type == "UVMAP" or (node.type == "TEX_COORD" and source.socket.name == "UV"):
        return getattr(node, "uv_map", ""), np.identity(4)
    if node.type != "MAPPING" or not (before := _coordinates(source.input("Vector"))):
        return None
    values = [Socket(each, source.groups).constant() for each in node.inputs[1:]]
    return None if any(each is None for each in values) else (before[0], _matrix(node.vector_type, *values) @ before[1])


def _matrix(kind: str, *values: Any) -> Array:
    # As Blender converts a number or a colour.
    location, rotation, scale = (np.resize(np.array(each, np.float64), 3).tolist() for each in values)
    matrix = np.array(Matrix.LocRotScale(location if kind in ("POINT", "TEXTURE") else None, Euler(rotation), scale))
    return np.linalg.pinv(matrix) if kind == "TEXTURE" else matrix
