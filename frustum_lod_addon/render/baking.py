"""Write the baked copies of a file. It replaces the open file, so it runs in a process of its own."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..bake import outputs, scatters, warnings
from ..bake.draft import Draft
from ..bake.study import Study
from ..blender import external_files, files, scripts
from ..blender.settings import settings_of
from ..jobs import memory, workspace
from ..jobs.progress import Progress, part
from ..levels.workers import cache_folder, meshoptimizer
from ..simplify import cache, meshopt
from . import chunking, first_guess, probe_renders, search, writing

AUTOMATIC = "auto"  # for the length of chunks
_LIST_FORMAT = 1
_DRIVERS = "Python drivers did not run, so what they move was left whole. Let Blender trust the file, or key them"
_HANDLERS = "Everything was left whole, since a script that may move it did not run: {}. Turn its work into keyframes"
_STAMP = "The stamp shows the frame range of each baked file, and not that of the whole shot"
_ONE_PIECE = "All the frames are in one file, since the shot would render differently in chunks"
_IN_CYCLES = "The scene's render engine cannot run here, so the picture was checked in Cycles"


@dataclass(frozen=True)
class Opened:
    scene: Any
    size: int  # the bytes that opening it has taken


class Chunks:
    """The files of a bake. It refuses to replace what is the user's."""

    def __init__(self, source: files.Source, target: Path, frames: range, length: int | None) -> None:
        spans = [frames[start : start + length] for start in range(0, len(frames), length)] if length else [frames]
        paths = [target.with_name(f"{target.stem}_{n[0]:04}-{n[-1]:04}.blend") if length else target for n in spans]
        self.spans_and_paths, self._list = list(zip(spans, paths, strict=True)), length and target.with_suffix(".json")
        for path in paths:
            files.check_not_in_use(path, source)
        if self._list:
            workspace.check_is_ours(self._list, lambda listed: listed.keys() == {"format", "chunks"})

    def direct_output(self, scene: Any, source: files.Source, path: Path) -> None:
        """Have the file at this path write where the source does."""
        outputs.rebase(scene, source.home, path)
        if self.spans_and_paths[1:]:
            outputs.number_movie(scene)

    def drop_list(self) -> None:
        """The list is written last, so a list means that all its files are there."""
        if self._list:
            self._list.unlink(missing_ok=True)

    def write_list(self, entries: list[dict[str, Any]], scratch: Path) -> str | None:
        if not self._list:
            return None
        listed = [{"file": Path(each["path"]).name, **each["frames"]} for each in entries]
        (scratch / "list").write_text(json.dumps({"format": _LIST_FORMAT, "chunks": listed}, indent=1), "utf-8")
        return str((scratch / "list").replace(self._list))


def open_source(source: files.Source, progress: Progress) -> Opened:
    progress(0, f"Opening {source.name}")
    idle = memory.held_megabytes()
    return Opened(source.open(), round((memory.held_megabytes() - idle) * 2**20))


def run(
    source: files.Source,
    opened: Opened,
    request: dict[str, Any],
    progress: Progress,
    instead_of_target: Path | None = None,
) -> dict[str, Any]:
    """Returns the summary that `api.bake` describes."""
    scene, target, length = opened.scene, Path(request["target"]), request["chunk"]
    frames = range(*request["frames"]) if request["frames"] else files.frames_of(scene)
    # A farm may well render at full size what the artist has tested at a quarter.
    shown_at = request["percent"] or scene.render.resolution_percentage
    percent = max(shown_at, 100) if request["for_farm"] and not request["percent"] else shown_at
    given, source, scene.render.resolution_percentage = source, replace(source, percent=percent), percent
    chunks = Chunks(source, target, frames, None if length == AUTOMATIC else length)
    # A chunk would begin a simulation in its middle.
    if unbaked := list(warnings.unbaked_simulations(scene)):
        if chunks.spans_and_paths[1:]:
            return _in_one_piece(given, request, frames, progress)
        length = None
    notes, not_run = warnings.of(unbaked), scripts.handlers_not_run(request["handlers"])
    notes += [_HANDLERS.format(", ".join(not_run))] if not_run else []
    is_stamped = scene.render.use_stamp and scene.render.use_stamp_frame_range
    notes += [_STAMP] if is_stamped and chunks.spans_and_paths[0][0] != files.frames_of(scene) else []
    summary: dict[str, Any] = {"files": [], "list": None, "full_detail": {}, "full_textures": {}}
    is_own = scene.render.engine in probe_renders.ENGINES and not request["in_cycles"]
    budget = request["memory"] or round(settings_of(scene).render_memory * 2**30)
    means = search.Means(scene.render.engine if is_own else "CYCLES", request["crashes"], budget)
    if means.engine != "CYCLES":
        progress(0, search.STARTING_ENGINE)
        probe_renders.try_out(means.engine)
    state = _state_of(source, request["handlers"], means.engine, budget)

    def adjust(path: Path, baked: Any) -> None:
        baked.render.resolution_percentage = shown_at
        if not instead_of_target:
            chunks.direct_output(baked, source, path)

    with workspace.beside(target) as scratch:
        source = scatters.prepared(scene, source, scratch / "source.blend", notes, part(progress, 0.01, 0.03))
        if length == AUTOMATIC and chunking.may_pay(scene, frames):
            draft = Draft(Study(scene, frames, target, scratch, bool(not_run), part(progress, 0.03, 0.03)), [])
            chunks, scene = Chunks(source, target, frames, chunking.best_length(draft)), source.open()
        # Nothing is written until every chunk is known to fit. The second time round, the cache has the steps.
        pairs = chunks.spans_and_paths
        rounds: list[tuple[range, Any]] = [*((span, None) for span, _ in pairs if budget and pairs[1:]), *pairs]
        for number, (span, path) in enumerate(rounds):
            stage = part(progress, 0.03 + 0.97 * number / len(rounds), 0.03 + 0.97 * (number + 1) / len(rounds))
            (folder := scratch / str(number)).mkdir()
            study = Study(source.open() if number else scene, span, target, folder, bool(not_run), part(stage, 0, 0.05))
            notes += [_DRIVERS] if study.dependencies.scripted else []
            draft, key, made_for = Draft(study, notes), cache.key_of((state, span), {}), _made_for(study)
            first_guess.measure(draft, part(stage, 0.05, 0.2))
            outcome = _decided(draft, key, means, opened.size, part(stage, 0.2, 0.95))
            if path is None:
                continue
            if outcome.is_streamed:
                draft.stream()
            notes += outcome.warnings + ([] if is_own or not outcome.checked else [_IN_CYCLES])
            entry, objects, images = draft.summary(outcome.guesses, outcome.measured)
            entry |= {"checked": outcome.checked, "budget": outcome.budget, "made_for": made_for}
            summary["files"].append({"path": str(path), **entry})
            summary["full_detail"] |= objects
            summary["full_textures"] |= images
            stage(0.95, f"Writing {path.name}")
            chunks.drop_list()
            # A simulation that is not baked cannot skip frames.
            looked_at = span[:1] if unbaked else span
            findings = writing.write(draft, source, instead_of_target or path, key, partial(adjust, path), looked_at)
            # The picture may follow the frame range, in ways that nothing lists.
            if pairs[1:] and not findings.is_same:
                for _, written in pairs[: len(summary["files"])]:
                    written.unlink()
                return _in_one_piece(given, request, frames, progress)
            notes += findings.warnings
        summary["list"] = chunks.write_list(summary["files"], scratch)
    return summary | {"warnings": list(dict.fromkeys(notes))}


def _in_one_piece(source: files.Source, request: dict[str, Any], frames: range, progress: Progress) -> dict[str, Any]:
    chunk = None if request["chunk"] == AUTOMATIC else len(frames)
    summary = run(source, open_source(source, progress), request | {"chunk": chunk}, progress)
    return summary | {"warnings": [*summary["warnings"], _ONE_PIECE]}


def baked_bytes(entry: dict[str, Any], state: str = "baked") -> int:
    return sum(each[state] for each in entry["memory"].values())


def _made_for(study: Study) -> dict[str, Any]:
    scene = study.scene
    height, width = probe_renders.size_of(scene)
    cameras = sorted({each.name for each in study.shot.cameras.values()})
    layers = [each.name for each in scene.view_layers if each.use]
    percent = scene.render.resolution_percentage
    return {"size": [width, height], "percent": percent, "cameras": cameras, "view_layers": layers}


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
    content = files.digest([source.path, *sorted(source.paint.iterdir() if source.paint else ())])
    stamps = external_files.stamps(source.home)
    tools = bpy.app.version, meshopt.name_of(meshoptimizer())
    return content, stamps, source.scene, source.runs_scripts, source.percent, source.strip_of, tools, more
