"""Render a file, in the worker."""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..bake import outputs
from ..blender import files, formats, versions
from ..blender.undoable import force, put
from ..core import InputError
from ..jobs import memory
from ..jobs.progress import Progress
from ..scatters import ownership
from . import probe_renders

_SAMPLES = re.compile(r"Sample (\d+)/(\d+)|(\d+) / (\d+) samples")
_OUTPUTS = ("COMPOSITE", "GROUP_OUTPUT")


def render(source: files.Source, folder: str | None, still: bool, unsaved: bool, progress: Progress) -> list[str]:
    """The file's frames, by its own output settings but for the folder. Returns the paths."""
    scene = source.open()
    settings, frames = scene.render, files.frames_of(scene)
    if unsaved:
        outputs.as_if_unsaved(scene)
    if folder:
        settings.filepath = outputs.as_text(f"{folder}/") + re.split(r"[/\\]", settings.filepath)[-1]
    settings.use_overwrite |= still
    # A cancel would leave an empty file, which the next render would take for a finished one.
    settings.use_placeholder = False
    if still and settings.is_movie_format:
        formats.use(ExitStack(), settings.image_settings, "PNG", 8, "RGBA", is_packed=True)

    frame_now = frames[0]

    def report(statistics: Any = "", _: Any = None) -> None:
        counts = [int(count) for count in match.groups() if count] if (match := _SAMPLES.search(statistics)) else [0, 1]
        done = sum(frame < frame_now for frame in frames) + counts[0] / max(counts[1], 1)
        progress(done / len(frames), f"Rendering frame {frame_now}")

    def begin(*_: Any) -> None:
        nonlocal frame_now
        frame_now = scene.frame_current
        report()

    bpy.app.handlers.render_pre.append(begin)
    bpy.app.handlers.render_stats.append(report)
    try:
        _render(scene, animation=True)
    finally:
        # A handler that stays would hang the bpy 4.5 wheel at its exit.
        bpy.app.handlers.render_pre.remove(begin)
        bpy.app.handlers.render_stats.remove(report)
    views = [view.name for view in settings.views if view.use] if settings.use_multiview else []
    paths = (Path(settings.frame_path(frame=frame, view=view)) for frame in frames for view in ("", *views))
    return [str(path.resolve()) for path in dict.fromkeys(paths) if path.is_file()]


def sample(source: files.Source, frame: int, full: bool, seeds: int, folder: Path) -> dict[str, Any]:
    """One frame as PNG, in a folder for each seed with a file for each view. Returns what the first seed cost."""
    idle = memory.peak_megabytes()
    scene = source.open()
    settings = scene.render
    formats.use(ExitStack(), settings.image_settings, "PNG", 8, "RGBA", is_packed=True)
    settings.use_file_extension = True
    settings.dither_intensity, settings.use_stamp, settings.use_render_cache = 0, False, False
    for node in outputs.file_nodes(scene):
        node.mute = True
    # A compositor that only writes files would leave both pictures empty, and so equal.
    ends = getattr(versions.compositor_of(scene), "nodes", ())
    settings.use_compositing &= any(each.type in _OUTPUTS and each.inputs[0].is_linked for each in ends)
    # The source stands for full detail.
    for obj in ownership.objects_in(scene.objects) if full else ():
        for group in ownership.groups_of(obj):
            ownership.bypass(group)
    # The second seed must not get the pictures of the first.
    put(ExitStack(), scene.sequence_editor, use_cache_raw=False, use_cache_final=False)
    scene.frame_set(frame)
    opened, started = memory.peak_megabytes(), time.perf_counter()
    settings.filepath = str(folder / "0" / "picture")
    _render(scene, write_still=True)
    cost = {
        "seconds": time.perf_counter() - started,
        "megabytes": memory.peak_megabytes() - idle,
        "file_megabytes": opened - idle,
    }
    # Only Cycles has a seed.
    shown = {scene, *(strip.scene for strip in versions.strips_of(scene) if strip.type == "SCENE")}
    if seeds > 1 and (traced := [each for each in shown if each and each.render.engine == "CYCLES"]):
        for each in traced:
            force(ExitStack(), each.cycles, seed=each.cycles.seed ^ 1)
        settings.filepath = str(folder / "1" / "picture")
        _render(scene, write_still=True)
    return cost


def weigh(source: files.Source, frames: list[int], size: tuple[int, int], is_rough: bool) -> int:
    """The bytes that Cycles needs for these frames on the processor, above those of an empty picture of this size."""
    # Any render loads the libraries for image files to save its picture, so they must not count against textures.
    probe_renders.try_out("CYCLES", into=source.path.with_name("empty"))
    probe_renders.try_out("CYCLES", size)
    empty, scene, undo = memory.peak_megabytes(), source.open(), ExitStack()
    force(undo, scene.render, engine="CYCLES", use_persistent_data=True, use_sequencer=False, use_render_cache=False)
    force(undo, scene.render, use_single_layer=False)
    force(undo, scene.cycles, device="CPU", samples=1, use_layer_samples="IGNORE")
    if is_rough:
        force(undo, scene.cycles, use_denoising=False, max_bounces=0)
        force(undo, scene.render, use_compositing=False)
    for node in outputs.file_nodes(scene):
        force(undo, node, mute=True)
    for frame in frames:
        scene.frame_set(frame)
        _render(scene)
    return round((memory.peak_megabytes() - empty) * 2**20)


def _render(scene: Scene, **options: Any) -> None:
    try:
        bpy.ops.render.render(scene=scene.name, **options)
    except RuntimeError as error:
        raise InputError(f"The render failed: {' '.join(str(error).removeprefix('Error: ').split())}") from None
