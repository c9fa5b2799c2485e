"""Write the baked copies of a file. It replaces the open file, so it runs in a process of its own."""

import json
import shutil
from pathlib import Path
from typing import Any

from bpy.types import Scene

from ..blender import files
from ..blender.settings import stamp_format
from ..core import InputError
from ..jobs import workspace
from ..jobs.progress import Progress, part
from ..levels.reasons import in_words
from . import outputs, scatters, warnings
from .memory import Memory
from .open_copy import OpenCopy
from .passes import PASSES, Pass, Summary
from .study import Study

_LIST_FORMAT = 1
_SCRIPTS = "Scripts and Python drivers do not run in the bake: turn what they animate into keyframes"


def run(
    source: files.Source, target: Path, frames: range | None, chunk: int | None, progress: Progress
) -> dict[str, Any]:
    """Returns the summary that `api.bake` describes."""
    progress(0, f"Opening {source.name}")
    scene = source.open()
    stamp_format(scene)
    frames = frames or files.frames_of(scene)
    size = chunk or len(frames)
    chunks = [frames[start : start + size] for start in range(0, len(frames), size)]
    paths = [
        target.with_name(f"{target.stem}_{each[0]:04}-{each[-1]:04}.blend") if chunk else target for each in chunks
    ]
    for path in paths:
        files.check_not_in_use(path, source)
    summary = Summary([{"path": str(path)} for path in paths], [Memory() for _ in paths], warnings=warnings.of(scene))
    chunk_list = target.with_suffix(".json") if chunk else None
    if chunk_list:
        workspace.check_is_ours(chunk_list, lambda listed: listed.keys() == {"format", "chunks"})
    with workspace.beside(target) as scratch:
        source = scatters.prepared(scene, source, scratch / "source.blend", summary.warnings, part(progress, 0.02, 0.1))
        passes = _plan(
            Study(scene, chunks, target, scratch, part(progress, 0.1, 0.25)), summary, part(progress, 0.25, 0.9)
        )
        if chunk_list:
            # The list is written last, so a list means that all its files are there.
            chunk_list.unlink(missing_ok=True)
        for number, path in enumerate(paths):
            progress(0.9 + 0.1 * number / len(paths), f"Baking frames {chunks[number][0]}-{chunks[number][-1]}")
            copy = OpenCopy(scene if number == 0 and _is_as_opened(scene) else source.open())
            for each in passes:
                each.apply(copy, number)
            _write(copy.scene, source, path)
        if chunk_list:
            listed = [{"file": path.name, **entry["frames"]} for entry, path in zip(summary.chunks, paths, strict=True)]
            (scratch / "list").write_text(json.dumps({"format": _LIST_FORMAT, "chunks": listed}, indent=1), "utf-8")
            (scratch / "list").replace(chunk_list)
    full_detail = in_words(summary.full_detail)
    full_textures = {name: why.value for name, why in summary.full_textures.items()}
    for entry, memory in zip(summary.chunks, summary.memory, strict=True):
        entry |= {"triangles": memory.triangles(), "memory": memory.by_kind()}
        entry["largest_whole"] = memory.largest_whole(full_detail, full_textures)
    return {
        "files": summary.chunks,
        "list": chunk_list and str(chunk_list),
        "full_detail": full_detail,
        "full_textures": full_textures,
        "warnings": summary.warnings,
    }


def _plan(study: Study, summary: Summary, progress: Progress) -> list[Pass]:
    if files.has_blocked_scripts():
        summary.warnings.append(_SCRIPTS)
    for shot, entry in zip(study.shots, summary.chunks, strict=True):
        entry["instances"] = {key: shot.instances[key] for key in ("count", "triangles")}
    passes = [kind() for kind in PASSES]
    total, done = sum(each.effort for each in passes), 0
    for each in passes:
        each.plan(study, summary, part(progress, done / total, (done + each.effort) / total))
        done += each.effort
    return passes


def _is_as_opened(scene: Scene) -> bool:
    """Whether the study has left the scene as it was, so that a heavy file need not be opened again.

    It has not if it ran a simulation, nor if the engine is one that is not installed here: that reads as EEVEE.
    """
    engine: str = scene.render.engine
    return engine == "CYCLES" and not any(warnings.unbaked_simulations(scene))


def _write(scene: Scene, source: files.Source, path: Path) -> None:
    outputs.rebase(scene, source.home, path)
    # Blender finds disk caches by the file's name.
    if source.home and (caches := source.home.with_name(f"blendcache_{source.home.stem}")).is_dir():
        shutil.copytree(caches, path.with_name(f"blendcache_{path.stem}"), dirs_exist_ok=True)
    files.save_copy(path)


def check(target: Path, frames: range | None, chunk: int | None) -> None:
    """Refuse a request that is wrong in itself, before any work is done."""
    if target.suffix.lower() != ".blend":
        raise InputError(f"{target}: the name of a bake must end in .blend")
    if frames is not None and not (isinstance(frames, range) and frames and frames.step > 0):
        raise InputError(f"The frames must be a rising range that is not empty, not {frames!r}")
    if frames and not 0 <= frames[0] <= frames[-1] <= files.MAX_FRAME:
        raise InputError(f"Blender renders frames from 0 to {files.MAX_FRAME}, not {frames[0]} to {frames[-1]}")
    if chunk is not None and chunk < 1:
        raise InputError(f"A chunk must have at least one frame, not {chunk}")
