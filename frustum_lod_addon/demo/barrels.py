"""An asset as a studio makes one: a collection of textured meshes, to be placed as instances."""

import math
from pathlib import Path
from typing import Any

import bpy
import bmesh
import numpy as np
from bpy.types import Collection

from ..blender import versions
from . import parts

_TEXELS, _STAVES = 2048, 24


def asset(texture: Path) -> Collection:
    """Three barrels. Their texture is written to this path."""
    mesh, collection = _barrel(), bpy.data.collections.new("Barrels")
    mesh.materials.append(surface := parts.material("Oak", (0.3, 0.17, 0.07)))
    tree = versions.node_tree(surface)
    image = tree.nodes.new("ShaderNodeTexImage")
    image.image = _staves(texture)
    tree.links.new(image.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    for place in ((-0.55, 0, 0.6), (0.55, 0, 0.6), (0, 0, 1.8)):
        parts.add("Barrel", mesh, place, collection)
    return collection


def _barrel() -> Any:
    """A sphere, with its poles pressed flat and its sides nearly straight."""
    shape = bmesh.new()
    shape.loops.layers.uv.new("UVMap")
    bmesh.ops.create_uvsphere(shape, u_segments=96, v_segments=48, radius=1, calc_uvs=True)
    for vertex in shape.verts:
        x, y, z = vertex.co.to_tuple()
        widening = 0.52 / max(math.hypot(x, y), 0.5) ** 0.7
        vertex.co = (x * widening, y * widening, min(max(0.7 * z, -0.6), 0.6))
    mesh = parts.mesh("Barrel", [])
    shape.to_mesh(mesh)
    mesh.shade_smooth()
    return mesh


def _staves(path: Path) -> Any:
    up, around = np.mgrid[0:_TEXELS, 0:_TEXELS].astype(np.float32) / _TEXELS
    stave, across = np.divmod(around * _STAVES, 1)
    shade = (0.8 + 0.15 * np.sin(stave * 5) + 0.05 * np.sin(across * 40 + up * 25)) * np.where(across < 0.06, 0.4, 1)
    pixels = np.ones((_TEXELS, _TEXELS, 4), np.float32)
    pixels[..., :3] = shade[..., None] * (0.66, 0.46, 0.26)
    pixels[np.abs(np.abs(up - 0.5) - 0.16) < 0.02, :3] = 0.22
    image: Any = bpy.data.images.new("Staves", _TEXELS, _TEXELS)
    image.pixels.foreach_set(pixels.ravel())
    image.filepath_raw = str(path.absolute())
    image.save()
    return image
