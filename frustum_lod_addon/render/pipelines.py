"""Bakes and renders as series of jobs. A render gets a new process, which has never held the full meshes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..blender import files, scripts, unsaved_paint
from ..core import InputError
from ..core.difference import BEST_PSNR
from ..jobs import workspace
from ..jobs.processes import JobSteps, WorkerCrash
from . import baking, job_template, search
from .worker_job import start

_MOST_CRASHES, _MOST_NAMED, _MOST_PERCENT = 5, 3, 32_767


@dataclass(frozen=True)
class Request:
    """What to bake. One that is wrong in itself is refused before any work is done."""

    target: Path
    frames: range | None = None
    chunk: Any = None
    memory: int | None = None  # with none, the scene's budget holds
    percent: int | None = None

    def __post_init__(self) -> None:
        if self.target.suffix.lower() != ".blend":
            raise InputError(f"{self.target}: the name of a bake must end in .blend")
        if (frames := self.frames) is not None and not (isinstance(frames, range) and frames and frames.step > 0):
            raise InputError(f"The frames must be a rising range that is not empty, not {frames!r}")
        if frames and not 0 <= frames[0] <= frames[-1] <= files.MAX_FRAME:
            raise InputError(f"Blender renders frames from 0 to {files.MAX_FRAME}, not {frames[0]} to {frames[-1]}")
        if self.chunk not in (None, baking.AUTOMATIC) and self.chunk < 1:
            raise InputError(f"A chunk must have at least one frame, not {self.chunk}")
        if self.percent is not None and not 1 <= self.percent <= _MOST_PERCENT:
            raise InputError(f"The size is in per cent, from 1 to {_MOST_PERCENT:,}, not {self.percent}")
        if self.memory is not None and self.memory < 1 << 20:
            raise InputError(f"A budget of memory is in bytes, and at least a megabyte: {self.memory:,} is too little")


def job(source: Any, request: Request) -> JobSteps:
    """Bake, bring in all that the render reads, and write a template. The result is the summary, with the `job`."""
    # Paths are compared with the folder's.
    job_template.remove(target := request.target.parent.resolve() / request.target.name)
    summary = yield from bake(source, replace(request, target=target), share=0.9, for_farm=True)
    warnings = yield start("job", files.Source(target), files=summary["files"]), 0.1
    return summary | {"job": str(job_template.path_of(target)), "warnings": summary["warnings"] + warnings}


def bake(source: Any, request: Request, share: float = 1, for_farm: bool = False) -> JobSteps:
    """Bake a file or an open scene. The result is the summary.

    One `for_farm` that names no percent is made for the full size, even if the scene is set to less.
    """
    with as_file(source, request.target) as (saved, notes):
        span = request.frames and (request.frames.start, request.frames.stop, request.frames.step)
        plain = vars(request) | {"target": str(request.target.absolute()), "frames": span, "for_farm": for_farm}
        summary, crashes, in_cycles = None, 0, False
        # Blender does not survive a lack of memory or of a graphics driver, so the next try asks for less.
        while summary is None:
            job = start("bake", saved, handlers=scripts.handlers(), crashes=crashes, in_cycles=in_cycles, **plain)
            try:
                summary = yield job, share
            except WorkerCrash as crash:
                if job.doing == search.STARTING_ENGINE and not in_cycles:
                    in_cycles = True
                elif job.doing != search.LOADING_SOURCE or (crashes := crashes + 1) > _MOST_CRASHES:
                    raise
                crash.log.unlink()
    return summary | {"warnings": notes + summary["warnings"]}


for_farm = partial(bake, for_farm=True)


def render(
    source: Any, folder: Path | None, frames: range | None, chunk: Any, memory: int | None = None, still: bool = False
) -> JobSteps:
    """Bake, and render into the folder or where the scene says. The result is the summary, with the `pictures`."""
    if folder:
        with workspace.beside(folder / "pictures"):
            pass
    with workspace.temporary() as scratch:
        unsaved = not (isinstance(source, Path) or bpy.data.filepath)
        name = (source.name if isinstance(source, Path) else Path(bpy.data.filepath).name) or "untitled"
        target, chunk = Path(scratch, name).with_suffix(".blend"), baking.AUTOMATIC if chunk is None else chunk
        summary = yield from bake(source, Request(target, frames, chunk, memory), share=0.2)
        pictures = []
        for entry in summary["files"]:
            baked = files.Source(
                Path(entry["path"]), runs_scripts=not isinstance(source, Path) and scripts.are_trusted()
            )
            where = folder and str(folder.absolute())
            rendering = start("render", baked, baked=True, folder=where, still=still, unsaved=unsaved)
            pictures += yield rendering, 0.8 / len(summary["files"])
    return summary | {"pictures": pictures}


def describe(summary: dict[str, Any], paths: bool = True) -> str:
    rows = []
    for entry in summary["files"]:
        frames, triangles = entry["frames"], entry["triangles"]
        title = f"Frames {frames['start']}-{frames['end']}"
        rows.append(f"{title}: {entry['path']}" if paths else title)
        rows.append(f"  {made_for(entry)}")
        levels = [
            f"{n:,} {'removed' if level == '-1' else f'at level {level}'}" for level, n in entry["levels"].items()
        ]
        if levels:
            rows.append(f"  Objects: {', '.join(levels)}")
        rows.append(f"  Triangles: {triangles['baked']:,} of {triangles['full']:,}")
        rows += [f"  {line}" for line in instances_of(entry)]
        if (textures := entry["textures"])["count"]:
            rows.append("  Smaller textures: {count:,}, with {baked:,} of {full:,} texels".format(**textures))
        if entry["streamed"]:
            rows.append(f"  In Cycles' texture cache: {len(entry['streamed']):,}")
        if entry["points"]:
            rows.append(f"  Points: {entry['points']:,}")
        rows += [f"  {line}" for line in (*memory_of(entry), *checks_of(entry))]
    if paths and summary["list"]:
        rows.append(f"List of chunks: {summary['list']}")
    if "job" in summary:
        rows.append(f"Job template: {summary['job']}")
    rows += [f"Left as they are, {why}: {count:,}" for why, count in Counter(summary["full_detail"].values()).items()]
    rows += [f"Textures left whole, {why}: {n:,}" for why, n in Counter(summary["full_textures"].values()).items()]
    return "\n".join(rows + warnings_of(summary))


def made_for(entry: dict[str, Any]) -> str:
    own = entry["made_for"]
    seen = ", ".join([*own["cameras"], *own["view_layers"]])
    return f"Made for {own['size'][0]} by {own['size'][1]} pixels ({own['percent']}%) or less, with {seen}"


def instances_of(entry: dict[str, Any]) -> list[str]:
    count, triangles = entry["instances"]["count"], entry["instances"]["triangles"]
    return [f"Instances: {count:,}, with {triangles:,} triangles in the first frame"] if count else []


def memory_of(entry: dict[str, Any]) -> list[str]:
    kinds = [
        f"{kind.capitalize()}: about {each['baked'] / 2**20:,.0f} MB, from {each['full'] / 2**20:,.0f}"
        for kind, each in entry["memory"].items()
        if each["full"] >= 2**20
    ]
    whole = [
        f"Left whole, {each['bytes'] / 2**20:,.0f} MB: {each['name']}, as {each['why']}"
        for each in entry["largest_whole"]
    ]
    full, baked = (baking.baked_bytes(entry, state) / 2**20 for state in ("full", "baked"))
    total = [f"Measured: {baked:,.0f} MB, from {full:,.0f}"] * entry["is_measured"]
    if budget := entry["budget"]:
        total.append(f"Budget: {budget['used'] / 2**20:,.0f} MB, of {budget['limit'] / 2**20:,.0f}")
    return total + kinds + whole


def checks_of(entry: dict[str, Any]) -> list[str]:
    rows = [
        f"Probed frame {each['frame']}: {decibels(each['psnr'])}, worst region {decibels(each['worst_tile'])}"
        for each in entry["checked"]
    ]
    named, more = entry["stepped_back"][:_MOST_NAMED], len(entry["stepped_back"]) - _MOST_NAMED
    return rows + ([f"Stepped back: {', '.join(named)}{f' and {more:,} more' if more > 0 else ''}"] if named else [])


def decibels(psnr: float) -> str:
    return "equal" if psnr == BEST_PSNR else f"{psnr:.1f} dB"


def warnings_of(summary: dict[str, Any]) -> list[str]:
    return [f"Warning: {warning}" for warning in summary["warnings"]]


@contextmanager
def as_file(source: Any, target: Path) -> Iterator[tuple[files.Source, list[str]]]:
    """A path, a `Source` or an open scene as a file that another process can open, with any warnings."""
    if isinstance(source, files.Source):
        yield source, []
        return
    if isinstance(source, Path):
        files.check_exists(source)
        yield files.Source(source, home=source.absolute()), []
        return
    with workspace.beside(target) as scratch:
        home = Path(bpy.data.filepath) if bpy.data.filepath else None
        files.save_copy(scratch / "snapshot.blend")
        (paint := scratch / "paint").mkdir()
        unsaved_paint.write(paint)
        unsaved = [f'Image "{name}" has changes that are not saved' for name in unsaved_paint.not_carried()]
        yield files.Source(scratch / "snapshot.blend", source.name, home, scripts.are_trusted(), paint=paint), unsaved
