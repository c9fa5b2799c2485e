"""Smaller images. The copies go into a folder beside the bake."""

import glob
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...blender.external_files import texture_caches_of
from ...core.arrays import Array
from ...levels.workers import Workers
from ...textures import helpers, streamed
from ...textures.copies import TOKEN, Copies, Purpose, files_of
from ..image_demand import Demand, Whole
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

_SMALLEST = 16
# A texel as wide as a pixel counts as the default Render Pixel Error.
_ERROR_PER_TEXEL = 0.25
# The texture cache is slow to prepare, and slows each frame. Under this many bytes, an image is not worth it.
_WORTH_STREAMING = 48 << 20


class ImageChange(Change):
    """All the data-blocks that show one file in one way."""

    kind = "textures"

    def __init__(self, study: Study, images: list[Any], demand: Demand) -> None:
        reach = demand.reach_of(images)
        super().__init__(images[0].name_full, list(reach), 0, 1)
        self.images, self.reach = [each.name_full for each in images], np.array(list(reach.values()))
        self._folder = study.target.with_name(f"{study.target.stem}_textures")
        for_cycles = str(study.scene.render.engine) == "CYCLES"
        self._described, self._places = helpers.described(images[0]), cache(partial(demand.places_of, images))
        self._open = lambda purpose: Copies(images[0], self._places(), purpose)
        self._purpose = partial(Purpose, demand.reading_of(images), for_cycles, study.folder)
        self._render_share = partial(_share_in_render, study.scene)
        # EEVEE blends between halvings, so a copy that is one of those looks as the source does.
        self._steps_to_halve = 4 if for_cycles else 1
        self.is_readable, self.texels = True, np.zeros(1)
        self.is_streamed, self._has_tiles = False, images[0].source == "TILED"
        self._own_file = None if images[0].packed_file or self._has_tiles else files_of(images[0])[1001]
        may_stream = streamed.can_be_used(study.scene)
        self.was_streamed = bool(may_stream and self._own_file and texture_caches_of(self._own_file))
        self._stream = partial(streamed.write, colour_space=images[0].colorspace_settings.name, folder=study.folder)

    def measure(self, limit: float, workers: Workers) -> None:
        try:
            copies = self._copies = workers.ask(partial(self._open, self._purpose_at(limit)))
        except OSError:
            self.is_readable = False
            return
        side, steps = max(copies.size), self._steps_to_halve
        count = int(steps * math.log2(max(min(copies.size) / _SMALLEST, 1)))
        shares = 0.5 ** (np.arange((steps + 1) // 2, count + 1) / steps)
        held, full = np.array([each * self._render_share(each * side) for each in shares]), self._render_share(side)
        # A copy that Cycles would cut down to its limit is no use.
        useful = (held < full) & np.isclose(held, shares * self._render_share(1))
        self._shares, self._held = np.r_[1, shares[useful]], np.r_[full, held[useful]]
        self.counts, self.texels = copies.bytes * self._held**2, copies.texels * self._shares**2
        self.errors = np.r_[0, _ERROR_PER_TEXEL / (self._held[1:] * math.sqrt(math.prod(copies.size)))]

    def make(self, step: int, workers: Workers) -> None:
        self.step, self.is_streamed = step, False
        self._file = workers.ask(partial(self._copies.write, self._shares[step])) if step else Path()

    def order_to_measure(self, limit: float) -> helpers.Order:
        return helpers.Order(self._described, self._places(), self._purpose_at(limit))

    def order_to_make(self, step: int) -> helpers.Order:
        share = float(self._shares[step])
        return helpers.Order(self._described, self._places(), self._purpose(share * max(self._copies.size)), share)

    def _purpose_at(self, limit: float) -> Purpose:
        # Probes mostly settle on a copy that is a little smaller than the first guess.
        return self._purpose(0.7 * _ERROR_PER_TEXEL / max(limit, 1e-30))

    @property
    def is_applied(self) -> bool:
        return bool(self.step or self.is_streamed)

    def stream(self) -> bool:
        """Put the present step into the texture cache, if it is worth that, until the next is made."""
        file = self._file if self.step else self._own_file
        if file and not self._has_tiles and self.counts[self.step] >= _WORTH_STREAMING:
            self._file, self.is_streamed = self._stream(file, alpha_mode=self._copies.alpha_mode), True
        return self.is_streamed

    def losses(self, pixels: Array) -> Array:
        """The detail that a step averages away, as far as the pixel filter would have let it through."""
        texels = (pixels[1:] / _ERROR_PER_TEXEL) ** 3
        return np.r_[0, self._copies.detail_lost(self._held[1:]) * texels / (texels + 8)]

    def blocks(self, copy: OpenCopy) -> list[Any]:
        return [copy.images[name] for name in self.images]

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        self._applied = []
        for image in self.blocks(copy):
            smaller = image.copy()
            undo.callback(bpy.data.images.remove, smaller)
            copy.rename_later(smaller, image.name, undo)
            if smaller.packed_file:
                smaller.unpack(method="REMOVE")
            smaller.filepath, smaller.alpha_mode = str(self._file), self._copies.alpha_mode
            image.user_remap(smaller)
            undo.callback(smaller.user_remap, image)
            self._applied.append(smaller)

    def finish(self, copy: OpenCopy) -> None:
        self._folder.mkdir(exist_ok=True)
        # An image with the same content may have moved it already.
        for path in list(self._file.parent.glob(glob.escape(self._file.name).replace(TOKEN, "*"))):
            path.replace(self._folder / path.name)
        for image, smaller in zip(self.blocks(copy), self._applied, strict=True):
            image.use_fake_user, smaller.filepath = False, str(self._folder / self._file.name)
            # Saving makes a relative path relative to the bake. On another drive there is none.
            with suppress(ValueError):
                smaller.filepath = bpy.path.relpath(smaller.filepath)


def find(study: Study, whole: dict[Any, Whole]) -> Iterator[Change]:
    """`whole` gets the images that may not change."""
    demand, alike = Demand(study), defaultdict(list)
    for image in (image for image in bpy.data.images if image in study.used):
        if why := demand.reason_against(image):
            whole[image] = why
        else:
            file = image.name_full if image.packed_file else tuple(files_of(image).items())
            alike[file, image.colorspace_settings.name, image.alpha_mode].append(image)
    return (ImageChange(study, images, demand) for images in alike.values())


def _share_in_render(scene: Any, side: float) -> float:
    """How much of an image's width Cycles keeps, under Simplify."""
    if not (scene.render.engine == "CYCLES" and scene.render.use_simplify):
        return 1.0
    share, limit = getattr(scene.cycles, "texture_resolution_render", 1.0), scene.cycles.texture_limit_render
    return share if limit == "OFF" else min(share, 0.5 ** max(math.ceil(math.log2(side / int(limit))), 0))
