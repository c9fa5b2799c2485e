"""Have Cycles load a bake once for all of its frames, where renders show that this changes none of them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..bake import outputs, render_depsgraph
from ..blender import formats
from ..blender.undoable import force
from ..core.arrays import Array
from ..levels.workers import cache_folder
from ..simplify.cache import Cache
from ..textures import resizing
from . import probe_renders

_FEWEST_FRAMES, _SIDE = 3, 256
# A tree that was refitted sends a few rays another way.
_DIFFERS_BY, _MOST_DIFFERING = 0.02, 0.001


def switch_on_if_same(scene: Any, frames: range, key: str, folder: Path) -> None:
    if scene.render.engine != "CYCLES" or scene.render.use_persistent_data or len(frames) < _FEWEST_FRAMES:
        return
    results, key = Cache(cache_folder()), f"{key}-persistent"
    if (is_same := results.read_facts(key)) is None:
        chosen = [frames[0], frames[len(frames) // 2], frames[-1]]
        kept, fresh = _pictures(scene, chosen, True, folder)[1:], _pictures(scene, chosen[1:], False, folder)
        is_same = all(
            (np.abs(a - b).max(axis=2) > _DIFFERS_BY).mean() <= _MOST_DIFFERING
            for a, b in zip(kept, fresh, strict=True)
        )
        results.write_facts(key, bool(is_same))
    scene.render.use_persistent_data = is_same


def _pictures(scene: Any, frames: list[int], is_persistent: bool, folder: Path) -> list[Array]:
    render, found = scene.render, []
    with render_depsgraph.time_kept(scene), ExitStack() as undo:
        probe_renders.set_up(scene, undo, "CYCLES")
        probe_renders.sample(scene, undo, 1, 0)
        percent = min(
            max(100 * _SIDE // max(render.resolution_x, render.resolution_y), 1), render.resolution_percentage
        )
        force(undo, render, use_persistent_data=is_persistent, use_compositing=False, resolution_percentage=percent)
        formats.use(undo, render.image_settings, "PNG", 8, "RGBA", is_packed=True)
        for frame in frames:
            scene.frame_set(frame)
            (own := folder / f"{is_persistent} {frame}").mkdir()
            force(undo, render, filepath=outputs.as_text(str(own / "picture")), dither_intensity=0)
            bpy.ops.render.render(scene=scene.name, write_still=True)
            with resizing.as_stored(min(own.iterdir())) as image:
                found.append(resizing.pixels_of(image))
    return found
