"""The table by which Cycles samples a sky. It is made 4096 wide even for a small or smooth one, which takes 340 MB."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ..blender import nodes
from ..blender.undoable import put

_AUTOMATIC, _SMALLEST = 4096, 2048


def images_of(scene: Any) -> list[str] | None:
    """Those that make up the sky. None if there is no table to fit: the user has chosen it, or Cycles finds the sun."""
    world = scene.world
    if not (scene.render.engine == "CYCLES" and world and world.node_tree):
        return None
    found = list(nodes.within(world.node_tree))
    if world.cycles.sampling_method != "AUTOMATIC" or any(each.type == "TEX_SKY" and each.sun_disc for each in found):
        return None
    return [each.image.name_full for each in found if each.type == "TEX_ENVIRONMENT" and each.image]


def fit(scene: Any, images: list[str] | None, texels: Mapping[str, float], undo: ExitStack) -> None:
    """It only steers noise, and one that is finer than the images steers it no better."""
    width = max((math.sqrt(2 * texels.get(name, math.inf)) for name in images or ()), default=0)
    if images is not None and width < _AUTOMATIC:
        put(undo, scene.world.cycles, sampling_method="MANUAL", sample_map_resolution=max(round(width), _SMALLEST))
