"""Render a few frames with a few samples, and measure each cell's error against the source.

Every probe covers the whole picture, roughly. One that decides also spends more samples where the errors are.
"""

import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import nodes, still_frame, versions
from ..blender.undoable import force
from ..core import patches
from ..core.arrays import Array
from ..core.difference import Estimate, estimates, grid_of
from ..core.limits import Limits
from ..core.patches import Patch
from ..jobs import memory
from . import comparing, probe_renders
from .comparing import Files

# Any two would do. These are unlikely to be the scene's own, to whose noise the bake would then be fitted.
_SEEDS = 7919, 104_729
# A small picture gets about this many paths at first, and then this many.
_FEW_PATHS, _MORE_PATHS = 1 << 18, 1 << 20
# Loading this many bytes takes several times as long as a path, so a heavy source is worth a closer look.
_BYTES_FOR_A_PATH = 1500
_SHARE_OF_SAMPLES, _MOST_AT_FIRST, _MOST_DRAWN = 1 / 32, 4, 16
# With fewer samples, a highlight that is thinner than a pixel is mostly cut off by the view transform.
_ENOUGH_SAMPLES = 8
# A probe stands for a render of at most this many times its samples. More would add only noise.
_MOST_PARTS = 4
# The patches of a probe may trace this many times the paths of the whole picture at its first samples.
_EFFORT, _MOST_PATCHES = 1.2, 3
# A rough probe of a large picture takes about this many of its pixels.
_ROUGH_PIXELS = 520_000
# So many are compared at once, in about 40 MB. That may be while the source is loaded.
_COMPARED_PIXELS = 1 << 15
# Where samples are few, a probe takes every second pixel with twice as many, for the same noise from half the paths.
# The pixel filter spreads a glint over two pixels, so a longer stride could miss one. So many pixels must be left.
_SKIP, _FEWEST_PIXELS = 2, 100_000

Probe = dict[tuple[int, Patch], Files]  # by frame and patch
Sum = list[tuple[float, Probe]]  # probes, each with its weight


@dataclass(frozen=True, eq=False)
class Plan:
    samples: int
    patches: dict[int, list[Patch]]  # by frame
    stride: int = 1  # from one pixel that is rendered to the next


class Probes:
    def __init__(self, scene: Any, engine: str, frames: list[int], folder: Path) -> None:
        self.frames, self._scene, self._engine, self._folder, self._numbers = frames, scene, engine, folder, count()
        render, self._is_traced = scene.render, engine == "CYCLES"
        self._size = probe_renders.size_of(scene)
        self._grid, pixels = grid_of(self._size), math.prod(self._size)
        self._own = scene.cycles.samples if render.engine == "CYCLES" else scene.eevee.taa_render_samples
        self._final = math.inf if self._is_traced and scene.cycles.use_denoising else self._own
        wanted = max(min(self._own * _SHARE_OF_SAMPLES, _MOST_AT_FIRST), _FEW_PATHS / pixels, 1)
        # The compositor and EEVEE read beyond a border, and each view layer loads the scene again.
        reads_all = render.use_border or render.use_freestyle or (render.use_compositing and versions.composites(scene))
        may_crop = self._is_traced and not reads_all
        self._most_patches = may_crop * (_MOST_PATCHES if sum(layer.use for layer in scene.view_layers) == 1 else 1)
        stride = max(round(math.sqrt(pixels / _ROUGH_PIXELS)), 1) if may_crop else 1
        samples, self._goes_by_pixels = min(self._own, 1 << int(math.log2(wanted))), _goes_by_pixels(scene)
        may_skip = may_crop and samples == 1 and pixels >= _SKIP**2 * _FEWEST_PIXELS and not self._goes_by_pixels
        self._close_stride, whole = _SKIP if may_skip else 1, dict.fromkeys(frames, patches.bands(self._grid, 1))
        self.first = Plan(_SKIP, whole, _SKIP) if may_skip and stride == 1 else Plan(samples, whole, stride)
        self._known: dict[int, Array] = {}  # by frame: the table of each picture

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Within it, the scene is loaded only once."""
        with ExitStack() as undo:
            undo.callback(memory.give_back)
            probe_renders.set_up(self._scene, undo, self._engine)
            force(undo, self._scene.eevee, taa_render_samples=min(self._own, _MOST_DRAWN))
            self._hold, self._held_frame = undo.enter_context(ExitStack()), -1
            yield

    def render(self, plans: list[Plan]) -> list[Probe]:
        """What a later plan paints over is left out."""
        found: list[Probe] = [{} for _ in plans]
        # Letting go of a frame costs another evaluation, so the last one of a probe is the first of the next.
        for frame in sorted(plans[0].patches, key=lambda each: each != self._held_frame):
            if frame != self._held_frame:
                self._hold.close()
                self._hold.enter_context(still_frame.held(self._scene, frame))
                self._held_frame = frame
            for probe, plan in zip(found, plans, strict=True):
                own = plan.patches[frame]
                if plan is not plans[-1] and (closer := plans[-1].patches[frame]):
                    own = self._covering(~np.any([each.mask(self._grid) for each in closer], axis=0))
                probe |= {(frame, patch): self._rendered(patch, plan) for patch in own}
        return found

    def compare(self, source: Sum, candidate: Probe, plan: Plan) -> tuple[Estimate, Estimate]:
        """The errors, and the shares of the pixels that are off. Each frame has as many pictures."""
        most = max(_MOST_PARTS, _ENOUGH_SAMPLES / plan.samples) if self._is_traced else 1
        samples = plan.samples, max(min(self._final / plan.samples, most), 1)
        for (frame, patch), files in candidate.items():
            # The source may have been rendered in a larger patch.
            whole = next(each for own, each in source[0][1] if own == frame and each.holds(patch))
            terms = [(weight, probe[frame, whole]) for weight, probe in source]
            size = self._size_of(plan)
            corner = np.subtract(patch.pixels(size, self._grid), whole.pixels(size, self._grid))[:, 0]
            for band in patches.bands(patch.grid, math.ceil(math.prod(files[0][0].shape) / _COMPARED_PIXELS)):
                found = comparing.differences(
                    self._scene, terms, corner, files, patch.grid, band, samples, self._folder
                )
                cells = np.array([each.table(band.grid) for each in found])
                known = self._known.setdefault(frame, np.zeros((len(cells), *self._grid, cells.shape[-1])))
                known[:, *patch.cells][:, *band.cells] = cells
            for each in (each for own in files for each in own if all(probe is not candidate for _, probe in source)):
                shutil.rmtree(each.path.parent, ignore_errors=True)
        return estimates(np.concatenate([self._known[frame] for frame in self.frames]))

    def amend(self, sources: dict[Plan, Sum], plan: Plan, is_due: Array, limits: Limits) -> tuple[Estimate, Estimate]:
        """Repeat the last close look, but only at these cells, and where a rough one finds that it has got worse."""
        for frame, own in zip(self.frames, np.split(is_due, len(self.frames)), strict=True):
            before, rough = self._known[frame].copy(), replace(self.first, patches={frame: self.first.patches[frame]})
            self.compare(sources[self.first], self.render([rough])[0], rough)
            worse = estimates(self._known[frame])[0].surely_beyond(estimates(before)[0].values.clip(min=0))
            cells, parts = (own | limits.open_cells(worse)).any(axis=0), []
            for patch in plan.patches[frame]:
                self._known[frame][:, *patch.cells] = before[:, *patch.cells]
                parts += self._covering(cells & patch.mask(self._grid))
            found = self.compare(sources[plan], self.render([replace(plan, patches={frame: parts})])[0], plan)
        return found

    def is_enough(self, plan: Plan) -> bool:
        return plan.stride == 1 and plan.samples >= min(_ENOUGH_SAMPLES, self._own)

    def plans(self, errors: Estimate, limits: Limits, source_bytes: int) -> list[Plan]:
        """For the probes that decide, from the errors that they are likely to find. Each paints over the one before."""
        first = self.first
        # Larger pixels flatten fine bumps, and with them their errors.
        hidden = first.stride**2 if self._goes_by_pixels else 1
        by_picture = limits.open_cells(Estimate(hidden * errors.values, hidden**2 * errors.variances))
        is_open = by_picture.reshape(len(self.frames), -1, *self._grid).any(axis=1)
        if not (self._is_traced and is_open.any()):
            return [first]
        found = [self._covering(own) for own in np.asarray(is_open)]
        area = sum(each.area for own in found for each in own) / is_open.size
        paths = max(_MORE_PATHS, source_bytes / _BYTES_FOR_A_PATH)
        affordable = max(_EFFORT * first.samples, paths / math.prod(self._size)) / area
        wanted = max(min(_ENOUGH_SAMPLES, self._own), 4 * first.samples * limits.is_noisy(errors))
        if round(min(wanted, affordable)) <= first.samples and first.stride == 1:
            return [first]
        samples = max(round(min(wanted, self._close_stride * affordable)), first.samples)
        return [first, Plan(samples, dict(zip(self.frames, found, strict=True)), self._close_stride)][area == 1 :]

    def _size_of(self, plan: Plan) -> tuple[int, int]:
        return self._size[0] // plan.stride, self._size[1] // plan.stride

    def _covering(self, cells: Array) -> list[Patch]:
        return patches.covering(cells if self._most_patches else cells | cells.any(), self._most_patches)

    def _rendered(self, patch: Patch, plan: Plan) -> Files:
        scene, size, found = self._scene, self._size_of(plan), []
        with ExitStack() as undo:
            if patch.grid != self._grid:
                # Blender rounds a border down.
                ys, xs = ((np.array(patch.pixels(size, self._grid)) + 0.25).T / size).T.tolist()
                force(undo, scene.render, use_border=True, use_crop_to_border=True, border_min_x=xs[0])
                force(undo, scene.render, border_max_x=xs[1], border_min_y=ys[0], border_max_y=ys[1])
            if plan.stride > 1:
                # With the filter narrowed alike, these are some of the pixels of the full picture.
                force(undo, scene.render, resolution_x=size[1], resolution_y=size[0], resolution_percentage=100)
                force(undo, scene.cycles, filter_width=scene.cycles.filter_width / plan.stride)
            # More samples than the user's would show another picture, so those are spent on more seeds.
            samples = int(min(plan.samples, self._final))
            seeds = [seed + n for n in range(plan.samples // samples) for seed in _SEEDS]
            for number, seed in enumerate(seeds if self._is_traced else seeds[:1]):
                if self._is_traced:
                    probe_renders.sample(scene, undo, samples, seed, bool(number) and samples < self._own)
                memory.give_back()
                found.append(probe_renders.render(scene, self._folder / f"probe {next(self._numbers)}"))
        return found


def _goes_by_pixels(scene: Any) -> bool:
    """Whether Cycles shades or dices anything by the size of a pixel."""
    found = [node for each in bpy.data.materials for node in nodes.within(each.node_tree)]
    return (
        any(node.type in ("BUMP", "WIREFRAME", "SCRIPT") for node in found)
        or any(node.type == "OUTPUT_MATERIAL" and node.inputs["Displacement"].is_linked for node in found)
        or any(versions.is_diced(scene, obj, each) for obj in bpy.data.objects for each in obj.modifiers)
    )
