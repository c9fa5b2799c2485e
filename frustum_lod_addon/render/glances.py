"""Small, quick renders, by which two states of a scene that should be the same are compared."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..blender.undoable import force
from ..core.arrays import Array
from ..core.difference import Difference, grid_of
from . import probe_renders, survey

Glance = list[Array]  # by two seeds

# A region differs if it is off by this squared error, which is 50 dB, and by this many standard errors more.
_DIFFERS_BY, _BY_CHANCE = 1e-5, 4.5
_SKY_TABLE = 256


def at(scene: Any, frames: Sequence[int], folder: Path) -> list[Glance]:
    """Cycles loads the scene once for all of them."""
    found = []
    with survey.set_up(scene), ExitStack() as undo:
        # A bake may have another table for its sky, which would change all the noise.
        if scene.world and scene.world.cycles.sampling_method == "MANUAL":
            force(undo, scene.world.cycles, sample_map_resolution=_SKY_TABLE)
        for frame in frames:
            if (scene.frame_current, scene.frame_subframe) != (frame, 0):
                scene.frame_set(frame)
            found.append([_picture(scene, seed, folder / "glance") for seed in (1, 2)])
    return found


def are_same(first: list[Glance], second: list[Glance]) -> bool:
    """Noise does not count: it changes with the order of lamps, and with a tree that was refitted."""
    for one, other in zip(first, second, strict=True):
        if one[0].shape != other[0].shape:
            return False
        errors = Difference([b - a for a, b in zip(one, other, strict=True)]).errors(grid_of(one[0].shape)).regions()
        if (errors.values - _BY_CHANCE * np.sqrt(errors.variances)).max() > _DIFFERS_BY:
            return False
    return True


def _picture(scene: Any, seed: int, folder: Path) -> Array:
    with ExitStack() as undo:
        probe_renders.sample(scene, undo, 1, seed)
        light = survey.light_of(probe_renders.render(scene, folder)).clip(min=0) * 2**scene.view_settings.exposure
    # Roughly as any view transform shows it.
    return np.sqrt(light / (1 + light))
