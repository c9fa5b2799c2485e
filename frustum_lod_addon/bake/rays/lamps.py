"""What casts sharp shadows: the lights, and the sun in the world's picture or sky."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...blender import nodes
from ...core.arrays import Array, lengths, normalised
from ...core.beams import Beams

_SKY_SIZE = 512, 256
# A sun is what gives this share of the world's light, from within this angle.
_SUN_SHARE, _SUN_RADIUS = 0.15, math.radians(3)


@dataclass(frozen=True)
class Lamp:
    place: Array  # of a sun, the direction towards it
    size: float  # of a sun, its angle
    is_sun: bool

    def beams_from(self, lit: Beams) -> tuple[Beams, Array]:
        """From these places to the lamp, and how far each goes."""
        if self.is_sun:
            directions = np.broadcast_to(self.place, lit.starts.shape)
            return replace(lit, directions=directions, blur=lit.blur + self.size), np.full(len(lit), np.inf)
        ways = self.place - lit.starts
        distances = np.maximum(lengths(ways[:, 0]), 1e-9)
        # It ends short of the lamp, within which nothing casts a sharp shadow.
        return replace(lit, directions=normalised(ways), blur=lit.blur + self.size / distances), distances - self.size


def of(obj: Object, matrix: Array) -> Lamp:
    light: Any = obj.data
    if light.type == "SUN":
        return Lamp(normalised(matrix[:3, 2]), light.angle, is_sun=True)
    return Lamp(matrix[:3, 3], light.size if light.type == "AREA" else 2 * light.shadow_soft_size, is_sun=False)


def in_world(scene: Scene, folder: Path) -> list[Lamp]:
    """Found in a small render of the world, since any nodes may turn or mix its picture."""
    tree = scene.world and scene.world.node_tree
    if not any(node.type in ("TEX_ENVIRONMENT", "TEX_SKY") for node in nodes.within(tree)):
        return []
    width, height = _SKY_SIZE
    up, around = ((np.arange(count) + 0.5) / count - 0.5 for count in (height, width))
    up, around = np.pi * up[:, None], 2 * np.pi * around
    directions = np.dstack(np.broadcast_arrays(np.cos(up) * np.sin(around), np.cos(up) * np.cos(around), np.sin(up)))
    light = np.nan_to_num(_panorama(scene, folder / "world.exr")[..., :3].sum(axis=2)).clip(min=0) * np.cos(up)
    brightest = directions.reshape(-1, 3)[light.argmax()]
    angles = np.arccos((directions @ brightest).clip(-1, 1))
    sun = light * (angles < _SUN_RADIUS)
    if sun.sum() <= _SUN_SHARE * light.sum():
        return []
    return [Lamp(brightest, 2 * float(np.average(angles, weights=sun)), is_sun=True)]


def _panorama(source: Scene, path: Path) -> Array:
    """As seen along +Y, with +X on the right."""
    scene: Any = bpy.data.scenes.new("World")
    lens: Any = bpy.data.cameras.new("World")
    made = [scene, lens, bpy.data.objects.new("World", lens), source.world.copy()]
    try:
        scene.camera, scene.world = made[2:]
        scene.collection.objects.link(scene.camera)
        lens.type, lens.panorama_type, scene.camera.rotation_euler.x = "PANO", "EQUIRECTANGULAR", math.pi / 2
        scene.render.engine, scene.frame_current, scene.world.cycles.sampling_method = (
            "CYCLES",
            source.frame_current,
            "NONE",
        )
        scene.render.resolution_x, scene.render.resolution_y = _SKY_SIZE
        scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.filter_width = 2, False, 0.5
        scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR", str(path)
        bpy.ops.render.render(write_still=True, scene=scene.name)
        made.append(bpy.data.images.load(str(path)))
        pixels = np.empty((*_SKY_SIZE[::-1], 4), np.float32)
        made[-1].pixels.foreach_get(pixels.ravel())
        return pixels
    finally:
        bpy.data.batch_remove(made)
