"""Quick renders of the open file, into EXR files. They use the processor: the source may not fit on the card."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import bpy
import addon_utils
import numpy as np

from ..bake import outputs
from ..blender import formats, versions
from ..blender.undoable import force, put
from ..core import InputError
from ..core.arrays import Array
from ..core.exr import Passes
from ..textures import resizing

ENGINES = ("CYCLES", "BLENDER_EEVEE", "BLENDER_EEVEE_NEXT", "BLENDER_WORKBENCH")
_SKY_TABLE = 1024
_LINEAR = ".Frustum LOD Probe"


def try_out(engine: Any, size: tuple[int, int] = (8, 8), into: Path | None = None) -> None:
    """Render nothing, at this height and width. Without a graphics driver, EEVEE ends the process."""
    _enable(engine)
    scene, lens = bpy.data.scenes.new("Trial"), bpy.data.cameras.new("Trial")
    scene.camera = eye = bpy.data.objects.new("Trial", lens)
    scene.render.engine, scene.eevee.taa_render_samples = engine, 1
    scene.render.resolution_y, scene.render.resolution_x = size
    if engine == "CYCLES":
        put(ExitStack(), scene.cycles, samples=1, use_denoising=False)
    scene.render.filepath = outputs.as_text(str(into or ""))
    bpy.ops.render.render(scene=scene.name, write_still=bool(into))
    bpy.data.batch_remove([scene, eye, lens])


def size_of(scene: Any) -> tuple[int, int]:
    """The height and width of its pictures."""
    own, is_cropped = scene.render, scene.render.use_border and scene.render.use_crop_to_border
    shares = (own.border_max_y - own.border_min_y, own.border_max_x - own.border_min_x) if is_cropped else (1, 1)
    sides = (side * own.resolution_percentage // 100 for side in (own.resolution_y, own.resolution_x))
    height, width = (max(round(side * share), 1) for side, share in zip(sides, shares, strict=True))
    return height, width


def set_up(scene: Any, undo: ExitStack, engine: str) -> None:
    """Until `undo` closes. Nothing is written where the scene would write it, and nothing is loaded twice."""
    _enable(engine)
    render = scene.render
    force(undo, render, engine=engine, use_sequencer=False, use_stamp=False, use_render_cache=False, save_output=True)
    force(undo, render, use_single_layer=False)
    # Only switching it off unloads the scene, so at the end it must be off for a moment even if the user has it on.
    force(undo, render, use_persistent_data=False)
    force(undo, render, use_persistent_data=True, use_file_extension=True, compositor_device="CPU")
    if engine == "CYCLES":
        force(undo, scene.cycles, device="CPU", use_denoising=False, use_adaptive_sampling=False, time_limit=0)
        force(undo, scene.cycles, use_guiding=False, use_layer_samples="IGNORE", debug_use_compact_bvh=True)
        force(undo, scene.cycles, auto_scrambling_distance=False, scrambling_distance=1, use_animated_seed=False)
        # The table by which the sky is sampled only steers noise, and a large one takes hundreds of megabytes to make.
        if (sky := scene.world and scene.world.cycles) and sky.sampling_method == "AUTOMATIC":
            force(undo, sky, sampling_method="MANUAL", sample_map_resolution=_SKY_TABLE)
        # With blue noise, the samples of two seeds are related in the same way at every pixel.
        force(undo, scene.cycles, sampling_pattern="TABULATED_SOBOL")


def sample(scene: Any, undo: ExitStack, count: int, seed: int, skips_first: bool = False) -> None:
    """Cycles puts its first sample in the middle of the pixel whatever the seed, so two seeds share that one."""
    first = count * skips_first
    total = first + count if hasattr(scene.cycles, "use_sample_subset") else count
    force(undo, scene.cycles, seed=seed, samples=total, sample_offset=first)
    force(undo, scene.cycles, use_sample_subset=skips_first, sample_subset_length=count)


def render(scene: Any, folder: Path) -> list[Passes]:
    """The file of each view, and what each File Output node writes."""
    with ExitStack() as undo:
        formats.use(undo, scene.render.image_settings, "OPEN_EXR_MULTILAYER", 32, "RGBA")
        put(undo, scene.render, filepath=outputs.as_text(str(folder / "render")))
        for number, node in enumerate(outputs.file_nodes(scene)):
            formats.use(ExitStack(), node.format, "OPEN_EXR_MULTILAYER", 32, "RGBA")
            setattr(node, versions.OUTPUT_FOLDER, outputs.as_text(str(folder / f"node{number}")))
            put(undo, node, file_name="output")
        try:
            bpy.ops.render.render(scene=scene.name, write_still=True)
        except RuntimeError as error:
            if "memory" in str(error).lower():
                raise MemoryError(str(error)) from None
            raise InputError(f"A probe cannot be rendered: {' '.join(str(error).split())}") from None
    return [Passes(path) for path in sorted(folder.rglob("*.exr"))]


def as_shown(scene: Any, light: Array, folder: Path) -> Array:
    """Linear colours, in an array of any shape, through the scene's view transform.

    Its two images stay in the file, with no user. Removing one has Blender evaluate the scene again, and Cycles load
    it, and `bpy.data.temp_data` crashes 4.5.
    """
    path, images = folder / "shown.png", cast(Any, bpy.data.images)
    linear = images.get(_LINEAR) or images.new(_LINEAR, 1, 1, alpha=True, float_buffer=True)
    count = light.size // 3
    side = math.isqrt(count) + 1
    square = np.ones((side * side, 4), np.float32)
    square[:count, :3] = light.reshape(-1, 3)
    linear.scale(side, side)
    linear.pixels.foreach_set(square.ravel())
    resizing.save(linear, path, 16, "RGB", like=scene)
    linear.buffers_free()
    shown = images.load(str(path), check_existing=True)
    shown.colorspace_settings.is_data = True
    pixels = resizing.pixels_of(shown).reshape(-1, 4)[:count, :3].reshape(light.shape)
    shown.buffers_free()
    return pixels


def _enable(engine: str) -> None:
    if engine == "CYCLES" and not hasattr(bpy.types.Scene, "cycles"):
        addon_utils.enable("cycles")
