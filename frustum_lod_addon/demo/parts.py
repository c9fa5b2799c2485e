"""Small makers that the demo's scene and picture share."""

from collections.abc import Sequence
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Vector

from ..blender import versions


def add(name: str, data: Any, location: Any = (0, 0, 0), collection: Any = None) -> Any:
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    (collection or bpy.context.scene.collection).objects.link(obj)
    return obj


def mesh(name: str, vertices: Any, edges: Any = (), faces: Any = (), surface: Any = None) -> Any:
    data = bpy.data.meshes.new(name)
    data.from_pydata(vertices, edges, faces)
    if surface:
        data.materials.append(surface)
    return data


def material(name: str, colour: Sequence[float], glow: bool = False, alpha: float = 1.0) -> Any:
    surface = bpy.data.materials.new(name)
    surface.diffuse_color = (*colour, alpha)
    inputs = versions.node_tree(surface).nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (0, 0, 0, 1) if glow else (*colour, 1)
    inputs["Emission Color"].default_value = (*colour, 1)
    inputs["Emission Strength"].default_value = float(glow)
    inputs["Specular IOR Level"].default_value = 0
    inputs["Alpha"].default_value = alpha
    return surface


def aim(obj: Object, target: Sequence[float]) -> None:
    obj.rotation_euler = (Vector(target) - obj.location).to_track_quat("-Z", "Y").to_euler()
