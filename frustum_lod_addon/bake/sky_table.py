"""The table by which Cycles samples a sky. It is made 4096 wide for any smaller image, which takes 340 MB."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ..blender import nodes
from ..blender.undoable import put

_AUTOMATIC, _SMALLEST = 4096, 2048


def images_of(scene: Any) -> list[str]:
    """Those that make up the sky. There are none if the user has chosen the table, or a Sky Texture needs it."""
    world = scene.world
    if not (scene.render.engine == "CYCLES" and world and world.node_tree):
        return []
    found = list(nodes.within(world.node_tree))
    if world.cycles.sampling_method != "AUTOMATIC" or any(each.type == "TEX_SKY" for each in found):
        return []
    return [each.image.name_full for each in found if each.type == "TEX_ENVIRONMENT" and each.image]


def fit(scene: Any, images: list[str], texels: Mapping[str, float], undo: ExitStack) -> None:
    """It only steers noise, and one that is finer than the images steers it no better."""
    width = max((math.sqrt(2 * texels.get(name, math.inf)) for name in images), default=math.inf)
    if width < _AUTOMATIC:
        put(undo, scene.world.cycles, sampling_method="MANUAL", sample_map_resolution=max(round(width), _SMALLEST))
