"""Render a few frames with a few samples, and compare what the user would get with what the source gives."""

import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..blender.undoable import force
from ..core import limits
from ..core.arrays import Array
from ..core.difference import Difference, cells_of, grid_of
from ..core.limits import Verdict
from . import memory, probe_renders
from .exr import Passes

# Any two would do. These are unlikely to be the scene's own, to whose noise the bake would then be fitted.
_SEEDS = 7919, 104_729
# A small picture gets about this many paths at first, and any may get this many to settle a doubt.
_FEW_PATHS, _MANY_PATHS = 1 << 18, 1 << 22
_SHARE_OF_SAMPLES, _MOST_AT_FIRST, _MOST_DRAWN = 1 / 32, 4, 16
_NOT_VALUES = ("Crypto", "Debug", "Render Time")

Probe = dict[tuple[int, int], dict[str, Passes]]  # by frame and seed: the files
Sum = list[tuple[float, Probe]]  # probes, each with its weight


class Probes:
    def __init__(self, scene: Any, engine: str, frames: list[int], pixels: int, folder: Path) -> None:
        self.frames, self._scene, self._engine, self._pixels, self._folder = frames, scene, engine, pixels, folder
        self._seeds, self._numbers = range(2 if engine == "CYCLES" else 1), count()
        self._writes_passes = scene.render.image_settings.file_format == "OPEN_EXR_MULTILAYER"
        self._own = scene.cycles.samples if scene.render.engine == "CYCLES" else scene.eevee.taa_render_samples
        wanted = max(min(self._own * _SHARE_OF_SAMPLES, _MOST_AT_FIRST), _FEW_PATHS / pixels, 1)
        self.samples = min(self._own, 1 << int(math.log2(wanted)))

    def refine(self) -> bool:
        """Take four times the samples from now on, unless that is too dear."""
        most = max(_MANY_PATHS, 4 * _SHARE_OF_SAMPLES * self._own * self._pixels)
        is_affordable = self._engine == "CYCLES" and 4 * self.samples * self._pixels <= most
        self.samples *= 4 if is_affordable else 1
        return is_affordable

    def render(self) -> Probe:
        scene, found, folder = self._scene, {}, self._folder / f"probe {next(self._numbers)}"
        memory.give_back()
        with ExitStack() as undo:
            undo.callback(memory.give_back)
            probe_renders.set_up(scene, undo, self._engine)
            force(undo, scene.eevee, taa_render_samples=min(self._own, _MOST_DRAWN))
            for frame in self.frames:
                for seed in self._seeds:
                    if self._engine == "CYCLES":
                        skips_first = bool(seed) and self.samples < self._own
                        probe_renders.sample(scene, undo, self.samples, _SEEDS[seed], skips_first)
                    found[frame, seed] = probe_renders.render(scene, frame, folder / f"{frame} {seed}")
        return found

    def discard(self, probe: Probe) -> None:
        for files in probe.values():
            for each in files.values():
                shutil.rmtree(each.path.parent, ignore_errors=True)

    def compare(self, source: Sum, candidate: Probe, pixel_error: float) -> tuple[Verdict, list[dict[str, Any]]]:
        """Also each frame's figures: the worst of all that it writes. Each frame has as many pictures in the verdict."""
        errors, off, figures = [], [], []
        grid = grid_of(next(each.shape for name, each in candidate[self.frames[0], 0].items() if "render" in name))
        for frame in self.frames:
            own = []
            for difference in self._differences(source, candidate, frame):
                errors.append(difference.errors(grid))
                off.append(difference.off())
                own.append(difference.figures())
            worst = {key: (max if key == "off_percent" else min)(each[key] for each in own) for key in own[0]}
            figures.append({"frame": frame, **worst})
        return limits.judge(errors, off, pixel_error), figures

    def _differences(self, source: Sum, candidate: Probe, frame: int) -> Iterator[Difference]:
        for number, (file, passes) in enumerate(candidate[frame, 0].items()):
            for name, letters in passes.channels.items():
                is_written = self._writes_passes or name.endswith("Combined") or not file.startswith("render")
                if not is_written or any(each in name for each in _NOT_VALUES):
                    continue
                before, after = (
                    [_read(probes, (frame, seed), number, name) for seed in self._seeds]
                    for probes in (source, [(1, candidate)])
                )
                if not {"R", "G", "B"} <= letters.keys():
                    yield _of_data(before, after)
                    continue
                yield self._of_light([each[..., :3] for each in before], [each[..., :3] for each in after])
                if "A" in letters and self._scene.render.film_transparent:
                    yield Difference([(new - old)[..., 3:] for old, new in zip(before, after, strict=True)])

    def _of_light(self, before: list[Array], after: list[Array]) -> Difference:
        """Through the view transform.

        A few samples are often black or too bright, where the transform is flat. That dims a change as it dims the
        picture, and half as much with twice the samples. So the mean of two seeds tells what the final render regains.
        """

        def shown(light: Array) -> Array:
            return probe_renders.as_shown(self._scene, light.clip(min=0), self._folder)

        if all(map(np.array_equal, before, after)):
            return Difference([np.zeros_like(each) for each in before])
        olds, gains = list(map(shown, before)), np.float32(1)
        if len(before) > 1 and (is_denoised := self._scene.cycles.use_denoising) | (self.samples < self._own):
            cells = cells_of(olds[0].shape, grid_of(olds[0].shape))
            pictures = shown((before[0] + before[1]) / 2), (olds[0] + olds[1]) / 2
            twice, once = (np.bincount(cells.ravel(), np.einsum("yxc->yx", each).ravel()) + 1e-3 for each in pictures)
            power = 2 if is_denoised else 2 * (1 - self.samples / self._own)
            gains = ((twice / once).clip(1, 2) ** power).astype(np.float32)[cells][..., None]
        return Difference([gains * (shown(new) - old) for old, new in zip(olds, after, strict=True)])


def _read(probes: Sum, key: tuple[int, int], file: int, name: str) -> Array:
    return reduce(np.add, (weight * np.nan_to_num(list(each[key].values())[file].read(name)) for weight, each in probes))


def _of_data(before: list[Array], after: list[Array]) -> Difference:
    """Such as Vector or Depth, over the range that it has. Blender gives the background a depth of 1e10."""
    sizes = np.abs(before[0][::3, ::3])
    span = max(float(np.quantile(np.where(sizes < 1e9, sizes, 0), 0.999)), 1)
    # A pass that takes the first sample alone is the same for both seeds, or empty for the one that skips it.
    if np.array_equal(before[0], before[-1]) or not np.ptp(before[-1], axis=(0, 1)).any():
        # Such a pass jumps wherever an outline moves at all, so it may take any value of the pixels around.
        allowed = after[0].clip(_around(before[0], np.minimum), _around(before[0], np.maximum))
        return Difference([((after[0] - allowed) / span).clip(-1, 1)])
    return Difference([((new - old) / span).clip(-1, 1) for old, new in zip(before, after, strict=True)])


def _around(values: Array, combine: Any) -> Array:
    """Each pixel, combined with its eight neighbours."""
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
