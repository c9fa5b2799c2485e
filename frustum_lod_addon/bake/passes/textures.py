"""Give each image the size that its closest use needs. The copies go into a folder beside the bake."""

import math
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import bpy

from ...core.arrays import Array
from ...jobs.progress import Progress
from ...levels.workers import cache_folder
from ...simplify.cache import Cache
from ..open_copy import OpenCopy
from ..study import Study
from ..textures import lost_bumps
from ..textures.copies import Copies, bytes_of
from ..textures.demand import Demand
from ..textures.udims import TOKEN, TiledCopies
from ..textures.uses import Whole
from .base import Pass, Summary


class Textures(Pass):
    effort = 1

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        demand, results = Demand(study), Cache(cache_folder())
        self._folder = study.target.with_name(f"{study.target.stem}_textures")
        self._files: list[dict[str, Path]] = [{} for _ in study.shots]  # for each chunk, by image
        self._with_lost_bumps: set[str] = set()
        for_cycles = str(study.scene.render.engine) == "CYCLES"
        for entry in summary.chunks:
            entry["textures"] = {"count": 0, "full": 0, "baked": 0}
        whole = {image: why for image, why in demand.whole.items() if image in study.used}
        for done, (image, surfaces) in enumerate(demand.surfaces.items()):
            progress(done / len(demand.surfaces), f"Resizing {image.name}")
            kind = TiledCopies if image.source == "TILED" else Copies
            try:
                copies = kind(image, {each.use for each in surfaces}, for_cycles, results)
            except OSError:
                whole[image] = Whole.NOT_ONE_FILE
                continue
            with closing(copies):
                self._resize(image.name_full, copies, demand.shares(image, copies.size), study.folder, summary)
        for image, why in whole.items():
            summary.full_textures[image.name_full], size = why, bytes_of(image)
            for memory in summary.memory:
                memory.note_image(image.name_full, size, size)
            if image.source != "GENERATED":
                image.buffers_free()
        results.trim()

    def _resize(self, name: str, copies: Copies | TiledCopies, shares: Array, folder: Path, summary: Summary) -> None:
        if copies.holds_lost_bumps:
            self._with_lost_bumps.add(name)
        sizes = [copies.size_for(share) for share in shares.tolist()]
        if not (written := {size: copies.write(size, folder) for size in set(sizes) if size}):
            summary.full_textures[name] = Whole.NEEDED
        for size, files, entry, memory in zip(sizes, self._files, summary.chunks, summary.memory, strict=True):
            memory.note_image(name, copies.bytes_at(copies.size), copies.bytes_at(size or copies.size))
            if size:
                files[name] = written[size]
                for key, more in (("count", 1), ("full", math.prod(copies.size)), ("baked", math.prod(size))):
                    entry["textures"][key] += more

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        copy.make_local([copy.images[name] for name in self._files[chunk]])
        for name, made in self._files[chunk].items():
            self._folder.mkdir(exist_ok=True)
            # Another chunk, or an image with the same content, may have moved it already.
            for path in list(made.parent.glob(made.name.replace(TOKEN, "*"))):
                path.replace(self._folder / path.name)
            _point_at(copy.images[name], self._folder / made.name)
        normal_maps = {copy.images[name] for name in self._with_lost_bumps.intersection(self._files[chunk])}
        for image in normal_maps:
            image.alpha_mode = "CHANNEL_PACKED"
        if normal_maps:
            lost_bumps.add_to_roughness(normal_maps)


def _point_at(image: Any, path: Path) -> None:
    if image.packed_file:
        image.unpack(method="REMOVE")
    image.filepath = str(path)
    # Saving makes a relative path relative to the bake. On another drive there is none.
    with suppress(ValueError):
        image.filepath = bpy.path.relpath(str(path))
    if path.suffix == ".exr":
        # Blender decoded the floats as it read them.
        if image.alpha_mode == "STRAIGHT":
            image.alpha_mode = "PREMUL"
        if not image.colorspace_settings.is_data:
            blank: Any = bpy.data.images.new("Linear", 1, 1, float_buffer=True)
            image.colorspace_settings.name = blank.colorspace_settings.name
            bpy.data.images.remove(blank)
