"""Render sample frames from the source and from its bake, and compare them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..blender import files
from ..core.arrays import Array
from ..core.difference import OFF_BY, Difference, grid_of
from ..jobs import workspace
from ..jobs.processes import JobSteps
from ..textures import resizing
from . import pipelines, worker_job
from .pipelines import decibels

# The worst tile may be this many decibels under the whole picture's limit.
TILE_ALLOWANCE = 10
_DIFFERENCE_GAIN = 5


@dataclass(frozen=True)
class Limits:
    min_psnr: float = 40
    max_off: float = 0.1  # per cent of the pixels
    min_tile: float = 40 - TILE_ALLOWANCE

    def allow(self, figures: dict[str, float]) -> bool:
        whole = figures["psnr"] >= self.min_psnr and figures["off_percent"] <= self.max_off
        return whole and figures["worst_tile"] >= self.min_tile


def verify(source: Any, folder: Path, frames: range | None, chunk: Any, limits: Limits) -> JobSteps:
    """Verify a file or an open scene. The pictures go into the folder."""
    with (
        workspace.beside(folder / "pictures") as scratch,
        pipelines.as_file(source, scratch / "file") as (saved, notes),
    ):
        summary = yield from pipelines.bake(saved, pipelines.Request(scratch / "baked.blend", frames, chunk), share=0.2)
        samples, results = _samples(summary["files"]), []
        for frame, entry in samples.items():
            share = 0.8 / 2 / len(samples)
            full, full_cost = yield from pictures(saved, frame, share)
            baked = files.Source(Path(entry["path"]), runs_scripts=saved.runs_scripts)
            light, light_cost = yield from pictures(baked, frame, share, baked=True)
            difference = Difference.between(full, light)
            figures = difference.figures()
            result: dict[str, Any] = {"frame": frame, "passed": limits.allow(figures), **figures}
            result["with_noise"] = Difference.between(full[:1], light[:1]).figures()
            result["noise"] = Difference.between(full[:1], full[1:]).figures() if len(full) > 1 else None
            result["objects"], result["pictures"] = [], {}
            if not result["passed"]:
                errors = _by_cell(full, light, round(len(full[0]) / full_cost["views"]))
                job = worker_job.start("culprits", saved, frame=frame, errors=errors, entry=entry, folder=str(scratch))
                job.doing = f"Finding what is off in frame {frame}"
                result["objects"] = yield job, 0
            shown = np.dstack([*[_DIFFERENCE_GAIN * difference.sizes()] * 3, np.ones_like(full[0][..., 0])])
            for name, picture in {"source": full[0], "baked": light[0], "difference": shown}.items():
                with resizing.holding(picture.clip(0, 1), is_float=False) as image:
                    resizing.save(image, scratch / "picture.png", 8, "RGBA")
                result["pictures"][name] = str((scratch / "picture.png").replace(folder / f"{frame:04}_{name}.png"))
            for name, cost in {"source": full_cost, "baked": light_cost}.items():
                result[name] = {key: cost[key] for key in ("megabytes", "seconds")}
            results.append(result)
    passed = all(result["passed"] for result in results)
    told = {"instances": summary["files"][0]["instances"], "warnings": notes + summary["warnings"]}
    return {"passed": passed, "limits": vars(limits), "frames": results, **told}


def pictures(source: files.Source, frame: int, share: float, baked: bool = False, seeds: int = 2) -> JobSteps:
    """The pixels by each seed, with stereo views one above the other, and what they cost."""
    with workspace.temporary() as folder:
        job = worker_job.start("sample", source, frame=frame, seeds=seeds, baked=baked, folder=str(folder))
        job.doing = f"Rendering frame {frame} from the {'bake' if baked else 'source'}"
        cost = yield job, share
        views = [sorted(each.iterdir()) for each in sorted(folder.iterdir())]
        return [np.concatenate([_load(path) for path in paths]) for paths in views], cost | {"views": len(views[0])}


def describe(outcome: dict[str, Any]) -> str:
    limits, results = Limits(**outcome["limits"]), outcome["frames"]
    rows = [
        f"{'':7}{'Memory, MB':^18}{'Time, s':^18}{'Bake against source':^34}{'Noise':>10}",
        f"{'Frame':<7}{'source':>8}{'bake':>8}{'source':>10}{'bake':>8}{'PSNR':>12}{'worst tile':>13}{'off':>10}",
    ]
    for result in results:
        source, baked = result["source"], result["baked"]
        costs = f"{source['megabytes']:8,.0f}{baked['megabytes']:8,.0f}{source['seconds']:10.1f}{baked['seconds']:8.1f}"
        error = f"{decibels(result['psnr']):>12}{decibels(result['worst_tile']):>13}{result['off_percent']:9.3f}%"
        noise = decibels(result["noise"]["psnr"]) if result["noise"] else "no seed"
        rows.append(f"{result['frame']:<7}{costs}{error}{noise:>11}   {'ok' if result['passed'] else 'FAILED'}")
    rows += [
        "",
        f"Off: the pixels that differ by over {OFF_BY:.0%}. Noise, between two seeds, is left out of the rest.",
    ]
    rows += pipelines.instances_of(outcome)
    rows += [f"Pictures: {Path(results[0]['pictures']['source']).parent}", *pipelines.warnings_of(outcome), ""]
    goal = f"at least {limits.min_psnr:g} dB, no tile under {limits.min_tile:g}, and at most {limits.max_off:g}% off"
    if not (failed := [result for result in results if not result["passed"]]):
        return "\n".join([*rows, f"Passed: every frame has {goal}."])
    rows.append(f"Failed: {len(failed)} of {len(results)} frames miss the limits ({goal}).")
    return "\n".join(rows + [f"Frame {result['frame']}: {line}" for result in failed for line in advice(result)])


def advice(result: dict[str, Any]) -> list[str]:
    """What to do about a frame that has failed."""
    named = [
        f'{each["share"]:.0%} of the error is from "{each["name"]}". {each["advice"]}' for each in result["objects"]
    ]
    return named or ["No one object stands out. Lower Render Pixel Error or Off Screen"]


def _samples(entries: list[dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """The first, middle and last frames, and both sides of the middle boundary between chunks, with their chunks."""
    spans = [range(each["frames"]["start"], each["frames"]["end"] + 1, each["frames"]["step"]) for each in entries]
    by_frame = {frame: entry for entry, span in zip(entries, spans, strict=True) for frame in span}
    frames = list(by_frame)
    chosen = {frames[0], frames[(len(frames) - 1) // 2], frames[-1]}
    chosen |= {spans[len(spans) // 2 - 1][-1], spans[len(spans) // 2][0]}
    return {frame: by_frame[frame] for frame in sorted(chosen)}


def _by_cell(source: list[Array], baked: list[Array], height: int) -> list[Any]:
    """The errors of the first view, as the lists of an `Estimate`."""
    difference = Difference.between(*([each[:height] for each in pictures] for pictures in (source, baked)))
    errors = difference.errors(grid_of(source[0][:height].shape))
    return [np.asarray(each).tolist() for each in (errors.values, errors.variances, errors.spots)]


def _load(path: Path) -> Array:
    with resizing.as_stored(path) as image:
        return resizing.pixels_of(image)
