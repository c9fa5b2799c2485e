"""Render sample frames from the source and from its bake, and compare them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import files
from ..core.arrays import Array
from ..jobs import workspace
from ..jobs.processes import JobSteps
from . import pipelines

_OFF_BY = 0.1
# What equal pictures get, since JSON has no infinity.
_BEST_PSNR = 100.0
_DIFFERENCE_GAIN = 5


@dataclass(frozen=True)
class Limits:
    min_psnr: float
    max_off: float  # per cent of the pixels

    def allow(self, difference: dict[str, float]) -> bool:
        return difference["psnr"] >= self.min_psnr and difference["off_percent"] <= self.max_off


def verify(source: Path, folder: Path, frames: range | None, chunk: int | None, limits: Limits) -> JobSteps:
    with workspace.beside(folder / "pictures") as scratch:
        summary = yield from pipelines.bake(source, scratch / "baked.blend", frames, chunk, share=0.2)
        samples, results = _samples(summary["files"]), []
        for frame, baked in samples.items():
            share = 0.8 / 3 / len(samples)
            full, full_cost = yield from picture(source, frame, share, "the source")
            light, light_cost = yield from picture(baked, frame, share, "the bake", baked=True)
            noise = None
            if full_cost["has_seed"]:
                noise = compare(full, (yield from picture(source, frame, share, "another seed", reseed=True))[0])
            difference = compare(full, light)
            shown = np.ones_like(full)
            shown[..., :3] = _DIFFERENCE_GAIN * _deviations(full, light).max(axis=2, keepdims=True)
            paths = {}
            for name, pixels in {"source": full, "baked": light, "difference": shown}.items():
                paths[name] = str(folder / f"{frame:04}_{name}.png")
                _save(pixels, scratch / "picture.png")
                (scratch / "picture.png").replace(paths[name])
            costs = {"source": full_cost, "baked": light_cost}
            results.append(
                {"frame": frame, "passed": limits.allow(difference), **difference, "noise": noise, "pictures": paths}
                | {name: {key: cost[key] for key in ("megabytes", "seconds")} for name, cost in costs.items()}
            )
    passed = all(result["passed"] for result in results)
    told = {"instances": summary["files"][0]["instances"], "warnings": summary["warnings"]}
    return {"passed": passed, "limits": vars(limits), "frames": results, **told}


def picture(path: Path, frame: int, share: float, label: str, baked: bool = False, reseed: bool = False) -> JobSteps:
    """The pixels, with stereo views one above the other, and what they cost."""
    with tempfile.TemporaryDirectory(prefix="frustum-lod-", ignore_cleanup_errors=True) as folder:
        job = pipelines.start("sample", files.Source(path), frame=frame, reseed=reseed, baked=baked, folder=folder)
        job.doing = f"Rendering frame {frame} from {label}"
        cost = yield job, share
        return np.concatenate([_load(each) for each in sorted(Path(folder).iterdir())]), cost


def compare(first: Array, second: Array) -> dict[str, float]:
    deviations = _deviations(first, second)
    error = float(np.mean(deviations[..., :3] ** 2, dtype=np.float64))
    return {
        "psnr": min(-10 * float(np.log10(error)), _BEST_PSNR) if error else _BEST_PSNR,
        "off_percent": 100 * float((deviations.max(axis=2) > _OFF_BY).mean()),
    }


def describe(outcome: dict[str, Any]) -> str:
    limits, results = Limits(**outcome["limits"]), outcome["frames"]
    rows = [
        f"{'':7}{'Memory, MB':^18}{'Time, s':^18}{'Bake against source':^22}{'Noise floor':^20}".rstrip(),
        f"{'Frame':<7}{'source':>8}{'bake':>8}{'source':>10}{'bake':>8}{'PSNR':>12}{'off':>9}{'PSNR':>12}{'off':>9}",
    ]
    for result in results:
        source, baked = result["source"], result["baked"]
        costs = f"{source['megabytes']:8,.0f}{baked['megabytes']:8,.0f}{source['seconds']:10.1f}{baked['seconds']:8.1f}"
        verdict = "ok" if result["passed"] else "FAILED"
        rows.append(f"{result['frame']:<7}{costs}{_columns(result)}{_columns(result['noise'])}   {verdict}")
    rows += ["", f"Off: the pixels that differ by over {_OFF_BY:.0%}. Noise floor: the source with another seed."]
    rows += pipelines.instances_of(outcome)
    rows += [f"Pictures: {Path(results[0]['pictures']['source']).parent}", *pipelines.warnings_of(outcome), ""]
    goal = f"at least {limits.min_psnr:g} dB, and at most {limits.max_off:g}% off"
    failed = [result for result in results if not result["passed"]]
    if not failed:
        return "\n".join([*rows, f"Passed: every frame has {goal}."])
    rows.append(f"Failed: {len(failed)} of {len(results)} frames miss the limits ({goal}).")
    if any(result["noise"] and not limits.allow(result["noise"]) for result in failed):
        rows.append("Noise alone misses them too: render with more samples, then verify again.")
    rows.append("For a closer picture, lower Render Pixel Error or Off Screen in the Levels panel.")
    return "\n".join(rows)


def _columns(difference: dict[str, Any] | None) -> str:
    if difference is None:
        return f"{'no seed':>21}"
    psnr = "equal" if difference["psnr"] == _BEST_PSNR else f"{difference['psnr']:.1f} dB"
    return f"{psnr:>12}{difference['off_percent']:8.3f}%"


def _samples(entries: list[dict[str, Any]]) -> dict[int, Path]:
    """The first, middle and last frames, and both sides of the middle boundary between chunks, with their files."""
    spans = [range(each["frames"]["start"], each["frames"]["end"] + 1, each["frames"]["step"]) for each in entries]
    paths = {frame: Path(entry["path"]) for entry, span in zip(entries, spans, strict=True) for frame in span}
    frames = list(paths)
    chosen = {frames[0], frames[(len(frames) - 1) // 2], frames[-1]}
    chosen |= {spans[len(spans) // 2 - 1][-1], spans[len(spans) // 2][0]}
    return {frame: paths[frame] for frame in sorted(chosen)}


def _deviations(first: Array, second: Array) -> Array:
    """The difference in each channel, with colour weighted by alpha."""
    one, other = (np.dstack([each[..., :3] * each[..., 3:], each[..., 3]]) for each in (first, second))
    return np.abs(one - other)


def _load(path: Path) -> Array:
    image: Any = bpy.data.images.load(str(path))
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(image)
    return pixels


def _save(pixels: Array, path: Path) -> None:
    image: Any = bpy.data.images.new("Picture", pixels.shape[1], pixels.shape[0], alpha=True)
    try:
        image.pixels.foreach_set(pixels.clip(0, 1).ravel())
        image.save(filepath=str(path))
    except RuntimeError as error:
        raise OSError(str(error).strip()) from None
    finally:
        bpy.data.images.remove(image)
