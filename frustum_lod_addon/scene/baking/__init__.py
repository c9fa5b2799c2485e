"""Write the baked copies of a file. It replaces the open file, so it runs in a process of its own."""

import json
import shutil
from pathlib import Path
from typing import Any

from ... import workspace
from ...core import InputError
from ...jobs import Progress, part
from .. import files, stored
from . import outputs, rewriting, scatters, warnings
from .planning import Plan, Planner

_REMOVAL = "What is off screen was removed: its shadows, reflections and bounced light are gone"
_BUDGET = "The render point budget is spent, so clouds are coarser than asked: raise it, or bake in chunks"
_SCRIPTS = "Scripts and Python drivers do not run in the bake: turn what they animate into keyframes"


def run(
    source: files.Source, target: Path, frames: range | None, chunk: int | None, progress: Progress
) -> dict[str, Any]:
    """Returns the summary that `api.bake` describes."""
    progress(0, f"Opening {source.name}")
    scene = source.open()
    stored.stamp(scene)
    frames = frames or files.frames_of(scene)
    size = chunk or len(frames)
    chunks = [frames[start : start + size] for start in range(0, len(frames), size)]
    paths = [
        target.with_name(f"{target.stem}_{each[0]:04}-{each[-1]:04}.blend") if chunk else target for each in chunks
    ]
    for path in paths:
        files.check_not_in_use(path, source)
    settings = stored.settings(scene)
    removing, budget = settings.remove_off_screen, settings.render_point_budget
    notes = [*warnings.of(scene), *[_REMOVAL] * removing]
    with workspace.beside(target) as scratch:
        source = scatters.prepared(scene, source, scratch / "source.blend", notes, part(progress, 0.02, 0.1))
        planner = Planner(scene, chunks, removing, part(progress, 0.1, 0.9))
        notes += [_SCRIPTS] * files.has_blocked_scripts()
        plans, full_detail = planner.plans(scratch / "levels.blend"), planner.full_detail
        queue = target.with_suffix(".json")
        if chunk:
            # The list is written last, so a list means that all its files are there.
            queue.unlink(missing_ok=True)
        for index, (plan, path) in enumerate(zip(plans, paths, strict=True)):
            progress(0.9 + 0.1 * index / len(plans), f"Baking frames {plan.frames[0]}-{plan.frames[-1]}")
            scene = source.open()
            rewriting.carry_out(scene, plan, scratch / "levels.blend")
            _write(scene, source, path)
        entries = [_describe(plan, path) for plan, path in zip(plans, paths, strict=True)]
        if chunk:
            listed = [{"file": path.name, **entry["frames"]} for entry, path in zip(entries, paths, strict=True)]
            (scratch / "queue").write_text(json.dumps({"format": stored.FORMAT, "chunks": listed}, indent=1), "utf-8")
            (scratch / "queue").replace(queue)
    notes += [_BUDGET] * any(entry["points"] > 0.95 * budget for entry in entries)
    return {"files": entries, "list": str(queue) if chunk else None, "full_detail": full_detail, "warnings": notes}


def _write(scene: Any, source: files.Source, path: Path) -> None:
    if source.home:
        outputs.rebase(scene, source.home.parent, path.parent)
        # Blender finds disk caches by the file's name.
        if (caches := source.home.with_name(f"blendcache_{source.home.stem}")).is_dir():
            shutil.copytree(caches, path.with_name(f"blendcache_{path.stem}"), dirs_exist_ok=True)
    files.save_copy(path)


def _describe(plan: Plan, path: Path) -> dict[str, Any]:
    return {
        "path": str(path),
        "frames": {"start": plan.frames[0], "end": plan.frames[-1], "step": plan.frames.step},
        "levels": {str(level): count for level, count in sorted(plan.levels.items()) if count},
        "triangles": {key: plan.triangles[key] for key in ("full", "baked")},
        "instances": {key: plan.instances[key] for key in ("count", "triangles")},
        "points": sum(choice.count for choice in plan.clouds.values()),
    }


def check(target: Path, frames: range | None, chunk: int | None) -> None:
    """What can be refused before any work is done."""
    if target.suffix.lower() != ".blend":
        raise InputError(f"{target}: the name of a bake must end in .blend")
    if frames is not None and not (isinstance(frames, range) and frames and frames.step > 0):
        raise InputError(f"The frames must be a rising range that is not empty, not {frames!r}")
    if frames and not 0 <= frames[0] <= frames[-1] <= files.MAX_FRAME:
        raise InputError(f"Blender renders frames from 0 to {files.MAX_FRAME}, not {frames[0]} to {frames[-1]}")
    if chunk is not None and chunk < 1:
        raise InputError(f"A chunk must have at least one frame, not {chunk}")
