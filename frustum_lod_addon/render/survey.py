"""Ask Cycles where in the picture each object shows.

Cryptomatte names what the camera sees first. For the rest, objects are hidden from all other rays, and what changes is
their reflections, their shadows and the light that they bounce. Each suspect is hidden in its own few of the renders,
so that the renders in which a pixel changes spell out which one it shows.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from ..blender import bulk
from ..blender.shading import Shading
from ..blender.undoable import force, put
from ..core.arrays import Array
from ..core.blame import Footprints
from ..core.difference import SPOTS, Grid, grid_of, spots_of
from ..core.exr import Passes
from ..core.few_samples import around
from . import probe_renders

NOTHING, UNKNOWN = -1, -2
_PIXELS = 60_000
_OTHER_RAYS = ("visible_diffuse", "visible_glossy", "visible_transmission", "visible_volume_scatter", "visible_shadow")
# A sharp image that changes less than this in all is not worth looking for: one pixel, by a tenth.
FAINT = 0.01
# A render counts for a pixel if it changed it by this share of the most that any did.
_TELLING = 0.3
_SURE, _MOST_PATTERNS = 1.9, 4000


class Survey:
    """Of the present frame. Use it within `set_up`."""

    def __init__(self, scene: Any, objects: Sequence[Any], grid: Grid, folder: Path) -> None:
        self._scene, self._folder, self._shading = scene, folder / "survey", Shading()
        rows = defaultdict(list)
        for row, obj in enumerate(objects):
            rows[obj.name].append(row)
        files = probe_renders.render(scene, self._folder)
        self._light, shape = light_of(files), files[0].shape
        self._base = self._shown(self._light)
        self.area = (scene.render.resolution_percentage / 100) ** -2  # of a pixel here, in those of the render
        self.size, self._per_cell = math.prod(grid) * SPOTS, math.prod(shape) / math.prod(grid)
        self._spots = np.tile(spots_of(shape, grid), (len(self._base) // shape[0], 1))
        # One sample is noisy, so each pixel takes the mean of the nine around it.
        tones = around(self._base[..., :3].mean(axis=2, keepdims=True), np.add).reshape(-1, math.prod(shape)) / 9
        found = []
        for number, (passes, name) in enumerate((f, n) for f in files for n in f.channels if "CryptoObject00" in n):
            bits, names = passes.read(name)[..., 0].view(np.uint32).ravel(), passes.cryptomatte_names()
            points = passes.read(name.replace("CryptoObject00", "Position")).reshape(-1, 3)
            order = np.argsort(bits, kind="stable")
            for pixels in np.split(order, np.flatnonzero(np.diff(bits[order])) + 1):
                # Linked objects may have the same name.
                own = rows.get(names.get(int(bits[pixels[0]]), ""), [UNKNOWN]) if bits[pixels[0]] else [NOTHING]
                facts = self._spots.ravel()[pixels], points[pixels], tones[number % len(tones), pixels]
                found += [(np.full(len(pixels), row), *facts) for row in own]
        # For each pixel of each view and layer: the row of its object, its spot, the point that it shows, and its tone.
        self.rows, self.spots, self.points, self.tones = map(np.concatenate, zip(*found, strict=True))

    def direct(self, rows: Array) -> Footprints:
        """`rows` has the thing that each pixel shows, and a negative number for none."""
        return self._summed(self.spots[rows >= 0], rows[rows >= 0], np.ones((rows >= 0).sum()))

    def strength(self, suspects: Sequence[Sequence[Any]], are_unseen: bool) -> float:
        """How strongly they show, all together. It takes one render."""
        return float(_sharp(self._without([obj for each in suspects for obj in each], are_unseen), 1).sum())

    def indirect(self, suspects: Sequence[Sequence[Any]], are_unseen: bool) -> tuple[Footprints, Array, Array]:
        """Where these sets of objects show. Also how strongly each shows for sure, and in how many pixels."""
        strengths, pixels, found = np.zeros(len(suspects)), np.zeros(len(suspects)), []
        if not suspects:
            return Footprints.joined([]), strengths, pixels
        # Hiding a lamp changes the noise everywhere, so lamps have renders of their own.
        materials = ([own for obj in each for own in bulk.materials_of(obj)] for each in suspects)
        glows = np.array([self._shading.needs(tuple(each)).radiant for each in materials])
        codes, renders = np.zeros(len(suspects), np.int64), list[Array]()
        for are_lamps in np.unique(glows).tolist():
            codes[glows == are_lamps] = _codes((glows == are_lamps).sum()) << len(renders)
            for number in range(len(renders), int(codes.max()).bit_length()):
                hidden = [obj for own in np.flatnonzero(codes >> number & 1) for obj in suspects[own]]
                renders.append(self._without(hidden, are_unseen, are_lamps))
        changes, bits = np.array(renders), 1 << np.arange(len(renders))
        strong, every = (np.einsum("n,nyx->yx", bits, changes > share * changes.max(axis=0)) for share in (_TELLING, 0))
        # Where what lies behind a suspect looks much like it, only the slightest changes complete its code.
        patterns = np.where(np.isin(strong, [n for n in np.unique(strong) if not (codes & ~n).all()]), strong, every)
        weights = _sharp(changes.max(axis=0), patterns)
        totals = np.bincount(np.unique(patterns, return_inverse=True)[1].ravel(), weights.ravel())
        for pattern in np.unique(patterns)[np.argsort(-totals)[: min((totals > 0).sum(), _MOST_PATTERNS)]]:
            matches, here = np.flatnonzero(codes & ~pattern == 0), (patterns == pattern) & (weights > 0)
            if len(matches) == 1:
                strengths[matches] += weights[here].sum()
                pixels[matches] += here.sum() * self.area
            spots, own = np.repeat(self._spots[here], len(matches)), np.repeat(weights[here], len(matches))
            found.append(self._summed(spots, np.tile(matches, here.sum()), own / max(len(matches), 1)))
        return Footprints.joined(found), strengths, pixels

    def _without(self, objects: list[Any], are_unseen: bool, are_lamps: bool = False) -> Array:
        """How much each pixel changes. What the camera does not see first may still lie behind something clear."""
        with ExitStack() as undo:
            for obj in objects:
                put(undo, obj, **dict.fromkeys((*_OTHER_RAYS, "visible_camera")[: 5 + are_unseen], False))
            light = light_of(probe_renders.render(self._scene, self._folder))
        changes, shown = light - self._light, np.zeros(self._spots.shape)
        if (differs := changes.any(axis=2)).any():
            shown[differs] = np.abs(self._shown(light[differs]) - self._base[differs]).max(axis=1)
        # Among noise, a true change is one on which neighbours agree.
        pairs = np.zeros(self._spots.shape)
        pairs[1:] += np.einsum("yxc,yxc->yx", changes[1:], changes[:-1])
        pairs[:, 1:] += np.einsum("yxc,yxc->yx", changes[:, 1:], changes[:, :-1])
        sums, squares = (np.bincount(self._spots.ravel() // SPOTS, each.ravel()) for each in (pairs, pairs**2))
        return shown * (sums > _SURE * np.sqrt(squares))[self._spots // SPOTS] if are_lamps else shown

    def _shown(self, light: Array) -> Array:
        return np.concatenate([probe_renders.as_shown(self._scene, light[..., :3], self._folder), light[..., 3:]], -1)

    def _summed(self, spots: Array, things: Array, weights: Array) -> Footprints:
        pairs, inverse = np.unique(things.astype(np.int64) * self.size + spots, return_inverse=True)
        return Footprints(*np.divmod(pairs, self.size)[::-1], np.bincount(inverse, weights) / self._per_cell)


@contextmanager
def set_up(scene: Any) -> Iterator[Grid]:
    """Small renders of one sample. It gives the cells of the scene's own pictures."""
    render, grid = scene.render, grid_of(probe_renders.size_of(scene))
    width, height = (each * render.resolution_percentage // 100 for each in (render.resolution_x, render.resolution_y))
    percentage = max(min(round(100 * math.sqrt(_PIXELS / max(width * height, 1))), 100), 1)
    with ExitStack() as undo:
        probe_renders.set_up(scene, undo, "CYCLES")
        probe_renders.sample(scene, undo, 1, 0)
        force(undo, render, resolution_x=width, resolution_y=height, resolution_percentage=percentage)
        force(undo, render, use_compositing=False, use_freestyle=False)
        for layer in scene.view_layers:
            put(undo, layer, use_pass_cryptomatte_object=True, pass_cryptomatte_depth=2, use_pass_position=True)
        yield grid


def _codes(number: int) -> Array:
    """With as few bits as can be. No code is part of another, so a pixel that shows two is not taken for a third."""
    bits = next(n for n in count(1) if math.comb(n, max(n // 2, 1)) >= number)
    chosen = islice(combinations(range(bits), max(bits // 2, 1)), number)
    return np.random.default_rng(0).permutation([sum(1 << n for n in each) for each in chosen])


def light_of(files: list[Passes]) -> Array:
    """Views and layers lie one above the other."""
    pictures = [each.read(name) for each in files for name in each.channels if name.endswith(".Combined")]
    return np.nan_to_num(np.concatenate(pictures))


def _sharp(changes: Array, patterns: Any) -> Array:
    """Each pixel's change times its neighbour's, where they agree. Scattered light reaches single pixels."""
    patterns = np.broadcast_to(patterns, changes.shape)
    found = np.zeros_like(changes)
    for sums, values, own in ((found, changes, patterns), (found.T, changes.T, patterns.T)):
        sums[1:] += values[1:] * values[:-1] * (own[1:] == own[:-1]) / 2
    return found
