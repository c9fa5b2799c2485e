"""Give each image the size that its closest use needs. The copies go into a folder beside the bake."""

from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import bpy

from ...jobs.progress import Progress
from ...levels.workers import cache_folder
from ...simplify.cache import Cache
from ..open_copy import OpenCopy
from ..study import Study
from ..textures.copies import Copies
from ..textures.demand import Demand
from ..textures.uses import Whole
from .base import Pass, Summary


class Textures(Pass):
    effort = 1

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        demand, results = Demand(study), Cache(cache_folder())
        for_cycles = str(study.scene.render.engine) == "CYCLES"
        self._folder = study.target.with_name(f"{study.target.stem}_textures")
        self._files: list[dict[str, Path]] = [{} for _ in study.shots]  # for each chunk, by image
        totals = [Counter(count=0, full=0, baked=0) for _ in study.shots]
        summary.full_textures |= {image.name_full: why for image, why in demand.whole.items()}
        for done, (image, surfaces) in enumerate(demand.surfaces.items()):
            progress(done / len(demand.surfaces), f"Resizing {image.name}")
            try:
                copies = Copies(image, any(each.use.cuts_out for each in surfaces), for_cycles, results)
            except OSError:
                summary.full_textures[image.name_full] = Whole.NOT_ONE_FILE
                continue
            with closing(copies):
                sizes = [copies.size_for(share) for share in demand.shares(image, copies.size).tolist()]
                written = {size: copies.write(size, study.folder) for size in set(sizes) if size}
            if not written:
                summary.full_textures[image.name_full] = Whole.NEEDED
            for size, files, total in zip(sizes, self._files, totals, strict=True):
                if size:
                    files[image.name_full] = written[size]
                    total.update(count=1, full=copies.size[0] * copies.size[1], baked=size[0] * size[1])
        for entry, total in zip(summary.chunks, totals, strict=True):
            entry["textures"] = dict(total)
        results.trim()

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        copy.make_local([copy.images[name] for name in self._files[chunk]])
        for name, made in self._files[chunk].items():
            self._folder.mkdir(exist_ok=True)
            # Another chunk, or an image with the same content, may have moved it already.
            if made.exists():
                made.replace(self._folder / made.name)
            _point_at(copy.images[name], self._folder / made.name)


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
