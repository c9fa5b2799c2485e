"""Bumps that a smaller normal map averages away still spread a highlight. Its alpha turns them into roughness."""

from collections.abc import Collection
from typing import Any

import bpy
import numpy as np

from ...blender import shading
from ...core.arrays import Array

_GLOSSY = {"BSDF_PRINCIPLED", "BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC", "BSDF_GLASS"}


def squared_tilts(pixels: Array) -> Array:
    return np.square(2 * pixels[..., 0] - 1) + np.square(2 * pixels[..., 1] - 1)


def alpha_of(means: Array) -> Array:
    """1 less the spread of the normals in each texel. `means` has the mean of `squared_tilts` in its alpha."""
    return 1 - np.sqrt((means[..., 3] - squared_tilts(means)).clip(0, 1))


def add_to_roughness(images: Collection[Any]) -> None:
    """Wherever a shader takes its normal from one of these copies."""
    for tree in (*(material.node_tree for material in bpy.data.materials), *bpy.data.node_groups):
        for shader in [node for node in (tree.nodes if tree else ()) if node.type in _GLOSSY]:
            for normal_map in (node for node in _feeding(shader.inputs["Normal"]) if node.type == "NORMAL_MAP"):
                textures = [node for node in _feeding(normal_map.inputs["Color"]) if node.type == "TEX_IMAGE"]
                if len(textures) == 1 and textures[0].image in images:
                    _roughen(tree, shader.inputs["Roughness"], textures[0], normal_map.inputs["Strength"])


def _feeding(socket: Any) -> set[Any]:
    """All the nodes of its tree that an input depends on."""
    found: set[Any] = set()
    pending = [socket]
    while pending:
        nodes = {link.from_node for link in pending.pop().links if not link.is_muted} - found
        found |= nodes
        pending += [each for node in nodes for each in node.inputs if each.is_linked]
    return found


def _roughen(tree: Any, roughness: Any, texture: Any, strength: Any) -> None:
    """The spread of a highlight is the square of the roughness, and spreads add up as squares."""

    def math(operation: str, *values: Any) -> Any:
        node = tree.nodes.new("ShaderNodeMath")
        node.operation, node.label, node.location = operation, "Lost bumps", texture.location
        for socket, value in zip(node.inputs, values, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, socket)
            else:
                socket.default_value = value
        return node.outputs[0]

    if any(shading.is_animated(each) and not each.is_linked for each in (roughness, strength)):
        return  # a link would override its animation
    spread = math("MULTIPLY", math("SUBTRACT", 1, texture.outputs["Alpha"]), _value(strength))
    total = math("MULTIPLY_ADD", spread, spread, math("POWER", _value(roughness), 4))
    tree.links.new(math("POWER", total, 0.25), roughness)


def _value(socket: Any) -> Any:
    return socket.links[0].from_socket if socket.is_linked else socket.default_value
