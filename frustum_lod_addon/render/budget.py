"""Go on past the picture's limits, until a render of the bake fits in a stated memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..bake.draft import Draft
from ..blender import files
from ..core import InputError
from ..core.arrays import Array
from ..core.budget import estimate_for, steps_within
from ..jobs.progress import Progress
from . import probe_renders, worker_job

# Shares of the budget. A render's memory varies a little from one run to the next.
_LEAST, _AIM, _MOST = 0.89, 0.94, 0.98
# The first few tries are probed even if they do not fit, to learn which changes the picture can bear.
_PROBED_TRIES, _MOST_TRIES = 2, 7
# A try with this many times the error of its forecast has a step that does unforeseen harm.
_SURPRISE = 1.3


def weigh(draft: Draft, steps: list[int], frames: list[int], progress: Progress, *, is_rough: bool = False) -> int:
    """The bytes of a render in a new process, above those of an empty one. A rough one leaves out what takes long."""
    draft.show(steps, progress)
    progress(0, "Measuring the render's memory")
    draft.write_shown(path := draft.study.folder / "weighed.blend")
    source, size = files.Source(path, draft.study.scene.name), probe_renders.size_of(draft.study.scene)
    return worker_job.start("weigh", source, baked=True, frames=frames, size=size, is_rough=is_rough).result()


class Budget:
    def __init__(self, draft: Draft, limit: int, frames: list[int], progress: Progress) -> None:
        self._draft, self._limit, self._frames, self._progress = draft, limit, frames, progress
        self._measured: dict[tuple[int, ...], int] = {}  # by steps

    def fits(self, steps: Array) -> bool:
        return self.memory_of(steps) <= _MOST * self._limit

    def figures(self, steps: Array) -> dict[str, int]:
        """For the summary. Steps that do not fit must be the lightest."""
        if not self.fits(steps):
            raise InputError(self._in_the_way(steps))
        return {"limit": self._limit, "used": self.memory_of(steps)}

    def cost(self, checked: list[dict[str, Any]]) -> str:
        psnr, region = (min(each[key] for each in checked) for key in ("psnr", "worst_tile"))
        figures = f"{psnr:.1f} dB, worst region {region:.1f} dB"
        return f"To fit in {self._limit / 2**20:,.0f} MB, the picture went past its limits: {figures}"

    def memory_of(self, steps: Array) -> int:
        if tuple(steps) not in self._measured:
            self._measured[tuple(steps)] = weigh(self._draft, steps.tolist(), self._frames, self._progress)
        return self._measured[tuple(steps)]

    def fit(self, steps: Array, forecast: Callable[[], Array], probe: Callable[[Array], float]) -> Array:
        """From steps that do not fit. `forecast` gives the error of each step of each change, as `probe` teaches it.

        That gives the error that it finds, in the same unit.
        """
        draft, numbers = self._draft, np.arange(len(steps))
        known = [(draft.bytes_at(steps), float(self.memory_of(steps)))]
        errors: dict[tuple[int, ...], float] = {}
        for number in range(_MOST_TRIES):
            most = estimate_for(_AIM * self._limit, known) - draft.bytes_untouched()
            steps = self._shown(forecast, most)
            known.append((draft.bytes_at(steps), float(self.memory_of(steps))))
            fits, expected, is_new = self.fits(steps), forecast()[numbers, steps].sum(), tuple(steps) not in errors
            if not fits and known[-1][0] <= draft.bytes_at(draft.sizes().argmin(axis=1)):
                break
            if is_new and (fits or number < _PROBED_TRIES):
                errors[tuple(steps)] = probe(np.array(draft.show(steps.tolist(), self._progress)))
            is_full = fits and self.memory_of(steps) >= _LEAST * self._limit
            if number and is_full and (not is_new or errors[tuple(steps)] <= _SURPRISE * expected):
                break
        if fitting := [each for each in errors if self.fits(np.array(each))]:
            return np.array(min(fitting, key=errors.__getitem__))
        lightest = self._shown(forecast, 0)
        self.figures(lightest)
        return lightest

    def _shown(self, forecast: Callable[[], Array], most: float) -> Array:
        """A ladder may turn out shorter than was thought, and then the choice is made again."""
        while True:
            sizes = self._draft.sizes()
            reached = self._draft.show(steps_within(sizes, forecast(), most).tolist(), self._progress)
            if np.isfinite(self._draft.sizes()).sum() == np.isfinite(sizes).sum():
                return np.array(reached)

    def _in_the_way(self, steps: Array) -> str:
        self._draft.make(steps.tolist(), self._progress)
        named = [f'"{name}" (about {size / 2**20:,.0f} MB, as {why})' for size, name, why in self._draft.largest()]
        return (
            f"The render does not fit in {self._limit / 2**20:,.0f} MB: at its coarsest it needs a budget of "
            f"{self.memory_of(steps) / _MOST / 2**20 + 1:,.0f} MB. In the way are "
            f"{''.join(f'{each}, ' for each in named)}{'and ' * bool(named)}"
            "what no bake changes: the number of objects and instances, volumes, passes and the denoiser"
        )
