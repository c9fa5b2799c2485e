"""The steps that size in pixels suggests, and how far beyond them a probe may go."""

from dataclasses import dataclass

import numpy as np

from ..bake.draft import Draft
from ..core.arrays import Array
from ..jobs.progress import Progress
from .sightings import NEARLY, Sightings

# A probe may find that this many times the pixel error is fine: for a still, and where other frames go unprobed.
BOLDEST, _BOLDEST_IN_MOTION = 4, 2
# What is seen, but by no probe at that size, gets this share of it.
_CAUTIOUS = 0.5
# In a still, so is a step of any size that loses this little, as a smooth image does: 55 dB at the default error.
_HARMLESS = 10**-5.5 / 0.25**2


@dataclass(frozen=True)
class Guess:
    """For each change."""

    scales: Array  # the most pixels that a unit of its errors covers
    steps: Array
    coarsest: Array


def measure(draft: Draft, progress: Progress) -> None:
    scales = _by_change(draft, draft.study.scales_in_frustum())
    draft.measure((draft.study.settings.render_pixel_error / scales.clip(min=1e-12)).tolist(), progress)


def if_unseen(draft: Draft, bolder: float = 1) -> Array:
    return _steps_at(draft, draft.study.scales_in_frustum() / draft.study.settings.off_screen_factor / bolder)


def for_frames(draft: Draft, numbers: slice) -> Array:
    return _steps_at(draft, draft.study.scales_in_frustum(numbers))


def for_surveys(draft: Draft) -> list[int]:
    """A rough likeness will do, but a mesh that had lost its thin parts would not be seen where they show."""
    return (if_unseen(draft) - [2 * (each.kind == "meshes") for each in draft.changes]).clip(min=0).tolist()


def of(draft: Draft, sightings: Sightings) -> Guess:
    study, seen = draft.study, sightings.seen()
    # In motion, what is off screen may show between two probes. A script may bring anything out of hiding.
    sizes = study.scales_in_frustum() if study.is_still else study.shot.scales.max(axis=0)
    unseen = sizes / (1 if study.dependencies.scripted else study.settings.off_screen_factor)
    scales = np.maximum(seen.max(axis=0), unseen)
    boldest = scales / (BOLDEST if study.is_still else np.where(seen.any(axis=0), _BOLDEST_IN_MOTION, 1))
    is_probed = seen[sightings.numbers].max(axis=0) >= NEARLY * seen.max(axis=0)
    is_probed &= ~seen[sightings.unlike].any(axis=0)
    steps, coarsest = (_steps_at(draft, np.where(is_probed, each, scales / _CAUTIOUS)) for each in (scales, boldest))
    own = _by_change(draft, scales)
    if study.is_still:
        most = _HARMLESS * study.settings.render_pixel_error**2
        losses = (each.losses(each.errors * scale)[1:] for each, scale in zip(draft.changes, own, strict=True))
        coarsest = np.maximum(coarsest, [np.count_nonzero(np.maximum.accumulate(each) <= most) for each in losses])
    return Guess(own, steps, coarsest)


def _by_change(draft: Draft, scales: Array) -> Array:
    """From the scale of each row."""
    return np.array([(scales[each.rows] * each.reach).max(initial=0) for each in draft.changes])


def _steps_at(draft: Draft, scales: Array) -> Array:
    """The coarsest step of each change that is within the pixel error."""
    pairs, limit = zip(draft.changes, _by_change(draft, scales), strict=True), draft.study.settings.render_pixel_error
    return np.array([np.count_nonzero(each.errors[1:] * scale <= limit) for each, scale in pairs], np.int64)
