"""Write the baked copies of a file. It replaces the open file, so it runs in a process of its own."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from ..bake import scatters, warnings
from ..bake.draft import Draft
from ..bake.study import Study
from ..blender import external_files, files, scripts
from ..blender.settings import settings_of
from ..core import InputError
from ..jobs import memory, workspace
from ..jobs.progress import Progress, part
from ..levels.workers import cache_folder, meshoptimizer
from ..simplify import cache, meshopt
from . import first_guess, probe_renders, search

_LIST_FORMAT = 1
_DRIVERS = "Python drivers did not run, so what they move was left whole. Let Blender trust the file, or key them"
_HANDLERS = "Everything was left whole, since a script that may move it did not run: {}. Turn its work into keyframes"
_IN_CYCLES = "The scene's render engine cannot run here, so the picture was checked in Cycles"


def run(source: files.Source, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Returns the summary that `api.bake` describes."""
    progress(0, f"Opening {source.name}")
    idle = memory.held_megabytes()
    scene, target, chunk = source.open(), Path(request["target"]), request["chunk"]
    opened = round((memory.held_megabytes() - idle) * 2**20)
    frames = range(*request["frames"]) if request["frames"] else files.frames_of(scene)
    chunks = [frames[start : start + chunk] for start in range(0, len(frames), chunk)] if chunk else [frames]
    paths = [target.with_name(f"{target.stem}_{n[0]:04}-{n[-1]:04}.blend") if chunk else target for n in chunks]
    for path in paths:
        files.check_not_in_use(path, source)
    if chunk_list := chunk and target.with_suffix(".json"):
        workspace.check_is_ours(chunk_list, lambda listed: listed.keys() == {"format", "chunks"})
    notes, not_run = warnings.of(scene), scripts.handlers_not_run(request["handlers"])
    notes += [_HANDLERS.format(", ".join(not_run))] if not_run else []
    summary: dict[str, Any] = {"files": [], "list": None, "full_detail": {}, "full_textures": {}}
    is_own = scene.render.engine in probe_renders.ENGINES and not request["in_cycles"]
    budget = request["memory"] or round(settings_of(scene).render_memory * 2**30)
    means = search.Means(scene.render.engine if is_own else "CYCLES", request["crashes"], budget)
    if means.engine != "CYCLES":
        progress(0, search.STARTING_ENGINE)
        probe_renders.try_out(means.engine)
    state = _state_of(source, request["handlers"], means.engine, budget)
    with workspace.beside(target) as scratch:
        source = scatters.prepared(scene, source, scratch / "source.blend", notes, part(progress, 0.01, 0.03))
        # Nothing is written until every chunk is known to fit. The second time round, the cache has the steps.
        rounds = [(span, None) for span in chunks if budget and chunks[1:]] + list(zip(chunks, paths, strict=True))
        for number, (span, path) in enumerate(rounds):
            stage = part(progress, 0.03 + 0.97 * number / len(rounds), 0.03 + 0.97 * (number + 1) / len(rounds))
            (folder := scratch / str(number)).mkdir()
            study = Study(source.open() if number else scene, span, target, folder, bool(not_run), part(stage, 0, 0.05))
            notes += [_DRIVERS] if study.dependencies.scripted else []
            draft = Draft(study, notes)
            first_guess.measure(draft, part(stage, 0.05, 0.2))
            outcome = _decided(draft, cache.key_of((state, span), {}), means, opened, part(stage, 0.2, 0.97))
            if path is None:
                continue
            if outcome.is_streamed:
                draft.stream()
            notes += outcome.warnings + ([] if is_own or not outcome.checked else [_IN_CYCLES])
            entry, objects, images = draft.summary(outcome.guesses, outcome.measured)
            summary["files"].append({"path": str(path), **entry, "checked": outcome.checked, "budget": outcome.budget})
            summary["full_detail"] |= objects
            summary["full_textures"] |= images
            stage(0.97, f"Writing {path.name}")
            if chunk_list:
                # The list is written last, so a list means that all its files are there.
                chunk_list.unlink(missing_ok=True)
            draft.write(source, path)
        if chunk_list:
            listed = [{"file": Path(each["path"]).name, **each["frames"]} for each in summary["files"]]
            (scratch / "list").write_text(json.dumps({"format": _LIST_FORMAT, "chunks": listed}, indent=1), "utf-8")
            summary["list"] = str((scratch / "list").replace(chunk_list))
    return summary | {"warnings": list(dict.fromkeys(notes))}


def check(target: Path, frames: range | None, chunk: int | None, budget: int | None) -> None:
    """Refuse a request that is wrong in itself, before any work is done."""
    if target.suffix.lower() != ".blend":
        raise InputError(f"{target}: the name of a bake must end in .blend")
    if frames is not None and not (isinstance(frames, range) and frames and frames.step > 0):
        raise InputError(f"The frames must be a rising range that is not empty, not {frames!r}")
    if frames and not 0 <= frames[0] <= frames[-1] <= files.MAX_FRAME:
        raise InputError(f"Blender renders frames from 0 to {files.MAX_FRAME}, not {frames[0]} to {frames[-1]}")
    if chunk is not None and chunk < 1:
        raise InputError(f"A chunk must have at least one frame, not {chunk}")
    if budget is not None and budget < 1 << 20:
        raise InputError(f"A budget of memory is in bytes, and at least a megabyte: {budget:,} is too little")


def _decided(draft: Draft, key: str, means: search.Means, opened: int, progress: Progress) -> search.Outcome:
    """What the probes of this very source have shown before need not be shown again."""
    results, names = cache.Cache(cache_folder()), [each.name for each in draft.changes]
    if (known := results.read_facts(key)) and known.pop("names") == names:
        draft.make(known["steps"], progress)
        if [each.step for each in draft.changes] == known["steps"]:
            return search.Outcome(**known)
        draft.make([0] * len(names), progress)
    outcome = search.run(draft, means, opened, progress)
    results.write_facts(key, {"names": names, **asdict(outcome)})
    return outcome


def _state_of(source: files.Source, *more: Any) -> Any:
    """All that a render of the open source depends on."""
    with source.path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    read = {path for each in external_files.references() for path in each.files()}
    read |= {Path(os.path.normpath(each)) for each in (*bpy.utils.blend_paths(absolute=True), os.getenv("OCIO", "."))}
    read |= set(source.home.parent.glob("blendcache_*/*") if source.home else ())
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in sorted(read) if each.is_file()]
    return content, stamps, source.scene, source.runs_scripts, bpy.app.version, meshopt.name_of(meshoptimizer()), more
