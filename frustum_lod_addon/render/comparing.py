"""Compare what a probe has written with what the source gives: the picture as it is shown, and each pass."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.difference import Difference, Grid
from ..core.exr import Passes
from ..core.few_samples import around, other_light
from ..core.patches import Patch
from . import probe_renders

_NOT_VALUES = ("Crypto", "Debug", "Render Time")

Files = list[list[Passes]]  # for each seed, all that it wrote
Terms = list[tuple[float, Files]]  # of a weighted sum
Samples = tuple[int, float]  # those of a probe, and how many times as many it stands for


def differences(
    scene: Any, source: Terms, corner: Array, candidate: Files, grid: Grid, band: Patch, n: Samples, folder: Path
) -> Iterator[Difference]:
    """Of a band of the cells. The candidate begins at this row and column of the source's pixels."""
    writes_passes = scene.render.image_settings.file_format == "OPEN_EXR_MULTILAYER"
    for number, passes in enumerate(candidate[0]):
        spans = np.array([band.pixels(passes.shape, grid)[0], (0, passes.shape[1])])
        own, theirs = ([slice(*span) for span in each] for each in (spans, spans + corner[:, None]))
        for name, letters in passes.channels.items():
            is_written = writes_passes or name.endswith("Combined") or not passes.path.name.startswith("render")
            if not is_written or any(each in name for each in _NOT_VALUES):
                continue
            seeds = range(len(candidate))
            before: Any = [
                sum(weight * _read(files[k][number], name, *theirs) for weight, files in source) for k in seeds
            ]
            after = [_read(candidate[k][number], name, *own) for k in seeds]
            if not {"R", "G", "B"} <= letters.keys():
                yield _of_data(before, after)
                continue
            yield _of_light(scene, [each[..., :3] for each in before], [each[..., :3] for each in after], *n, folder)
            if "A" in letters and scene.render.film_transparent:
                yield Difference([(new - old)[..., 3:] for old, new in zip(before, after, strict=True)])


def _read(passes: Passes, name: str, rows: slice, columns: slice) -> Array:
    return np.nan_to_num(passes.read(name, rows)[:, columns])


def _of_light(scene: Any, before: list[Array], after: list[Array], samples: int, parts: float, folder: Path) -> Any:
    """Through the view transform. The samples are one of the `parts` of a pixel, and each part changes it as much."""
    changes = np.zeros((len(before), *before[0].shape), np.float32)
    # The transform is slow, and most pixels have not changed.
    if not (differs := np.not_equal(before, after).any(axis=3)).any():
        return Difference(list(changes))
    rest = (1 - 1 / parts) * other_light(before, after, samples, 2**-scene.view_settings.exposure) if parts > 1 else 0
    lights = np.array([(rest + np.array(each) / parts)[differs] for each in (before, after)]).clip(min=0)
    old, new = probe_renders.as_shown(scene, lights, folder)
    changes[differs] = (parts * (new - old)).clip(-2, 2)
    return Difference(list(changes))


def _of_data(before: list[Array], after: list[Array]) -> Difference:
    """Such as Vector or Depth, over the range that it has. Blender gives the background a depth of 1e10."""
    sizes = np.abs(before[0][::3, ::3])
    span = max(float(np.quantile(np.where(sizes < 1e9, sizes, 0), 0.999)), 1)
    # A pass that takes the first sample alone is the same for both seeds, or empty for the one that skips it.
    if np.array_equal(before[0], before[-1]) or not np.ptp(before[-1], axis=(0, 1)).any():
        # Such a pass jumps wherever an outline moves at all, so it may take any value of the pixels around.
        allowed = after[0].clip(around(before[0], np.minimum), around(before[0], np.maximum))
        return Difference([((after[0] - allowed) / span).clip(-1, 1)])
    return Difference([((new - old) / span).clip(-1, 1) for old, new in zip(before, after, strict=True)])
