"""Propose steps, probe them, and step back what is to blame, until the picture holds."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..bake.draft import Draft
from ..core.arrays import Array
from ..core.blame import Blame
from ..core.limits import Verdict
from ..jobs.progress import Progress, part
from . import memory
from .probes import Probe, Probes, Sum
from .sightings import NEARLY, Sightings

# Progress messages, by which a crash is known to have come from the source's size or from the engine.
LOADING_SOURCE, STARTING_ENGINE = "Rendering the source", "Starting the render engine"
# A probe may find that this many times the pixel error is fine: for a still, and where other frames go unprobed.
_BOLDEST, _BOLDEST_IN_MOTION = 4, 2
# What no probe shows gets this share of it.
_CAUTIOUS = 0.5
# The next probe is to land this far within the limits, and frames that are not probed need some room too.
_AIM, _ROOM_IN_MOTION = 0.85, 0.9
# After so many probes a picture that holds is kept, and after so many every change is given up.
_ENOUGH_PROBES, _MOST_PROBES = 4, 10
# Another probe is worth this share of the memory, and this many bytes.
_WORTH_SHARE, _WORTH_BYTES = 0.03, 8 << 20


@dataclass(frozen=True)
class Means:
    """What this machine has turned out to be capable of."""

    engine: str
    crashes: int  # how often the source has not fitted in memory


@dataclass(frozen=True)
class Outcome:
    steps: list[int]
    guesses: list[int]
    checked: list[dict[str, Any]]
    warnings: list[str]


def measure(draft: Draft, progress: Progress) -> None:
    scales = _by_change(draft, draft.study.scales_in_frustum())
    draft.measure((draft.study.settings.render_pixel_error / scales.clip(min=1e-12)).tolist(), progress)


def run(draft: Draft, means: Means, progress: Progress) -> Outcome:
    """The draft must be measured. It is left with the steps that were chosen."""
    study, settings, shot = draft.study, draft.study.settings, draft.study.shot
    hidden = study.scales_in_frustum() / settings.off_screen_factor
    if not draft.changes or not (bold := _steps_at(draft, hidden / _BOLDEST)).any():
        return Outcome([0] * len(draft.changes), [0] * len(draft.changes), [], [])
    copy = draft.open_for_probes()
    draft.show(np.minimum(bold, _steps_at(draft, hidden)), part(progress, 0, 0.1))
    sightings = Sightings(draft, copy, part(progress, 0.1, 0.3))
    is_still = len(shot.frames) == 1 and not study.dependencies.scripted
    # Other frames are not probed, so there nothing is taken to be as far out of sight as it seems.
    unseen = hidden if is_still else np.maximum(hidden, shot.scales.max(axis=0) / settings.off_screen_factor)
    if study.dependencies.scripted:
        unseen = np.maximum(unseen, study.scales_in_frustum())
    seen = sightings.seen()
    scales, is_probed = np.maximum(seen.max(axis=0), unseen), seen[sightings.numbers].max(axis=0) >= NEARLY * seen.max(axis=0)
    boldest = np.maximum(sightings.direct.max(axis=0), unseen) / _BOLDEST if is_still else scales / _BOLDEST_IN_MOTION
    boldest = boldest if is_still else np.where(seen.any(axis=0), boldest, scales)
    guesses, coarsest = (_steps_at(draft, np.where(is_probed, each, scales / _CAUTIOUS)) for each in (scales, boldest))
    frames, context = [shot.frames[n] for n in sightings.numbers], shot.contexts[shot.frames[0]]
    probes = Probes(copy.scene, means.engine, frames, int(context.width * context.height), study.folder)
    pixel_error = settings.render_pixel_error * (1 if is_still else _ROOM_IN_MOTION)
    search = _Search(draft, probes, sightings, means, pixel_error, _by_change(draft, scales), part(progress, 0.3, 1))
    return search.run(guesses, coarsest)


class _Search:
    def __init__(
        self, draft: Draft, probes: Probes, seen: Sightings, means: Means, error: float, scales: Array, tell: Progress
    ) -> None:
        self._draft, self._probes, self._sightings, self._means = draft, probes, seen, means
        self._pixel_error, self._scales, self._progress = error, scales, tell
        self._source: Sum = []
        self._warnings: list[str] = []
        self._numbers = np.arange(len(draft.changes))

    def run(self, guesses: Array, coarsest: Array) -> Outcome:
        kept, checked, blame, failures, steps = np.zeros_like(guesses), [], None, 0, guesses
        if not guesses.any() and self._is_worth(coarsest, guesses):
            steps = coarsest
        for number in range(1, _MOST_PROBES + 1):
            if not steps.any():
                break
            self._share = number / (number + 2)
            steps, verdict, figures = self._probe(steps)
            guesses = np.minimum(guesses, [len(each.counts) - 1 for each in self._draft.changes])
            if verdict.holds and self._bytes(steps) < self._bytes(kept):
                kept, checked = steps, figures
            if checked and number >= _ENOUGH_PROBES:
                break
            failures += not verdict.holds
            shape = verdict.errors.values.shape
            footprints = self._sightings.footprints
            blame = blame or Blame(footprints(shape[0] // len(figures), shape[1] * shape[2]), len(steps), shape)
            blame.learn(self._losses()[self._numbers, steps], verdict.errors)
            wanted = steps if verdict.holds else self._stepped_back(blame, verdict, steps, failures)
            if number == 1 or (number == 2 and verdict.holds):
                bolder = self._chosen(blame, verdict, steps, coarsest, failures, _AIM)
                wanted = bolder if self._is_worth(bolder, wanted) else wanted
            if checked and not self._is_worth(wanted, kept):
                break
            steps = wanted
        self._draft.make(kept, self._saying)
        whole = [{"frame": n, "psnr": 100.0, "worst_tile": 100.0, "off_percent": 0.0} for n in self._probes.frames]
        return Outcome(kept.tolist(), guesses.tolist(), checked or (whole if self._source else []), self._warnings)

    def _probe(self, steps: Array) -> tuple[Array, Verdict, list[dict[str, Any]]]:
        """Also the steps that were reached."""
        while True:
            self._source = self._source or self._source_probes(steps)
            steps = np.array(self._draft.show(steps, self._saying))
            self._saying(0, f"Probing with {self._probes.samples} samples")
            candidate = self._probes.render()
            verdict, figures = self._probes.compare(self._source, candidate, self._pixel_error)
            self._probes.discard(candidate)
            if not (verdict.is_in_doubt and self._probes.refine()):
                return steps, verdict, figures
            self._source = []

    def _source_probes(self, steps: Array) -> Sum:
        """If the source does not fit, it is taken to be these steps, plus what each group of originals adds to them."""
        sizes = self._sizes()
        extra = sizes[:, 0] - sizes[self._numbers, steps]
        room = min(memory.available() - self._draft.bytes_whole() + extra.sum(), extra.sum() / 2**self._means.crashes)
        if room >= extra.sum():
            return [(1, self._render(0 * steps))]
        # What is on one object stays together, since a mesh and its images bear on one another.
        by_object, groups = defaultdict(list), [np.zeros(len(steps), bool)]
        for number in np.flatnonzero(steps):
            by_object[self._draft.changes[number].rows[:1].tobytes()].append(number)
        for own in by_object.values():
            for numbers in [own] if extra[own].sum() <= room else [[each] for each in own]:
                if groups[-1].any() and extra[groups[-1]].sum() + extra[numbers].sum() > room:
                    groups.append(np.zeros(len(steps), bool))
                groups[-1][numbers] = True
        finest = np.minimum((sizes - sizes[self._numbers, steps][:, None] <= max(room, 0)).argmax(axis=1), steps)
        self._warnings = [
            f'"{self._draft.changes[number].name}" does not fit in memory, so it was checked against a finer copy only'
            for number in np.flatnonzero(finest)
        ]
        some = [(1.0, self._render(np.where(group, finest, steps))) for group in groups]
        return [*some, (1 - len(groups), self._render(steps))] if groups[1:] else some

    def _render(self, steps: Array) -> Probe:
        self._draft.show(steps, self._saying)
        self._saying(0, LOADING_SOURCE)
        return self._probes.render()

    def _stepped_back(self, blame: Blame, verdict: Verdict, steps: Array, failures: int) -> Array:
        """Never the same steps again."""
        for aim in _AIM ** (1 + failures) * 0.5 ** np.arange(8):
            if ((found := self._chosen(blame, verdict, steps, steps, failures, aim)) != steps).any():
                return found
        return 0 * steps

    def _chosen(self, blame: Blame, verdict: Verdict, steps: Array, most: Array, failures: int, aim: float) -> Array:
        sizes, losses = self._sizes(), self._losses()
        sizes[np.arange(sizes.shape[1]) > most[:, None]] = np.inf
        # Each failure is a sign that finer steps help less than they were thought to, as with a copy that is wrong.
        now = losses[self._numbers, steps][:, None].clip(min=1e-30)
        losses = np.where(losses < now, now * (losses / now) ** (0.7**failures), losses)
        return blame.choose(sizes, losses, verdict, aim)

    def _is_worth(self, steps: Array, than: Array) -> bool:
        left = self._draft.bytes_whole() - self._bytes(0 * than) + self._bytes(than)
        return self._bytes(than) - self._bytes(steps) > max(_WORTH_SHARE * left, _WORTH_BYTES)

    def _bytes(self, steps: Array) -> float:
        return sum(c.counts[min(n, len(c.counts) - 1)] * c.unit for c, n in zip(self._draft.changes, steps, strict=True))

    def _sizes(self) -> Array:
        return _table([each.counts * each.unit for each in self._draft.changes], np.inf)

    def _losses(self) -> Array:
        # No step is taken to be perfect, or it could never be blamed.
        pairs = zip(self._draft.changes, self._scales, strict=True)
        return _table([c.losses(np.maximum(c.errors * s, 0.01 * np.arange(len(c.errors)))) for c, s in pairs], 0)

    def _saying(self, _share: float, doing: str) -> None:
        self._progress(getattr(self, "_share", 0), doing)


def _by_change(draft: Draft, scales: Array) -> Array:
    """The most pixels that a unit of each change's errors covers, from the scale of each row."""
    return np.array([(scales[each.rows] * each.reach).max(initial=0) for each in draft.changes])


def _steps_at(draft: Draft, scales: Array) -> Array:
    """The first guess: the coarsest step of each change that is within the pixel error."""
    pairs, limit = zip(draft.changes, _by_change(draft, scales), strict=True), draft.study.settings.render_pixel_error
    return np.array([np.count_nonzero(each.errors[1:] * scale <= limit) for each, scale in pairs], np.int64)


def _table(rows: list[Array], filler: float) -> Array:
    table = np.full((len(rows), max(map(len, rows))), filler, np.float64)
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row
    return table
