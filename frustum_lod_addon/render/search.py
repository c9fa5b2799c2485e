"""Propose steps, probe them, and step back what is to blame, until the picture holds."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..bake.draft import Draft
from ..core import difference
from ..core.arrays import Array, padded
from ..core.blame import Blame
from ..core.difference import SPOTS, Estimate
from ..core.limits import Limits, Loads
from ..jobs import memory
from ..jobs.progress import Progress, part
from . import first_guess, source_probes
from .budget import Budget, weigh
from .probes import Plan, Probes, Sum
from .sightings import Sightings

# Progress messages, by which a crash is known to have come from the source's size or from the engine.
LOADING_SOURCE, STARTING_ENGINE = "Rendering the source", "Starting the render engine"
# Frames that are not probed need some room.
_ROOM_IN_MOTION = 0.9
# After so many probes a picture that holds is kept, and after so many every change is given up.
_ENOUGH_PROBES, _MOST_PROBES = 4, 10
# A probe that decides has about this share of the noise of a rough one.
_ROUGH_NOISE = 0.25
# Each step back is taken to gain this power of what the first guess says, and less after each failure.
_GAIN, _PATIENCE = 0.7, 0.8
# An error of this many times its forecast, which is two steps' worth, comes from something else.
_FAR_OVER = 4
# Another probe is worth this share of the memory, and this many bytes.
_WORTH_SHARE, _WORTH_BYTES = 0.03, 8 << 20
# Under this many bytes, a measure of memory is mostly Blender's own.
_WORTH_WEIGHING = 256 << 20


@dataclass(frozen=True)
class Means:
    """What this machine has turned out to be capable of, and the one that is to render."""

    engine: str
    crashes: int  # how often the source has not fitted in memory
    memory: int  # the bytes that a render may take, or 0


@dataclass(frozen=True)
class Outcome:
    steps: list[int]
    guesses: list[int]
    checked: list[dict[str, Any]]
    warnings: list[str]
    budget: dict[str, int] | None = None  # its `limit`, and what is `used`
    measured: dict[str, int] | None = None  # the bytes of a render, `full` and `baked`
    is_streamed: bool = False  # the large images go into Cycles' texture cache


def run(draft: Draft, means: Means, opened: int, progress: Progress) -> Outcome:
    """The draft must be measured. It is left with the steps that were chosen. The open source holds `opened` bytes."""
    originals, study = np.zeros(len(draft.changes), np.int64), draft.study
    gains = first_guess.if_unseen(draft, first_guess.BOLDEST).any()
    if not (gains or means.memory):
        return Outcome(originals.tolist(), originals.tolist(), [], [])
    if not draft.changes:
        budget = Budget(draft, means.memory, [study.frames[0]], progress)
        return Outcome([], [], [], [], budget.figures(originals))
    draft.show(first_guess.for_surveys(draft), part(progress, 0, 0.1))
    sightings = Sightings(draft, part(progress, 0.1, 0.3))
    search = _Search(draft, sightings, means.engine, part(progress, 0.3, 1))
    outcome = search.run(means.crashes)
    outcome = search.fit(outcome, means) if means.memory else outcome
    if search.loading and means.engine == "CYCLES" and (full := opened + search.loading) > _WORTH_WEIGHING:
        baked = outcome.budget["used"] if outcome.budget else full
        if any(outcome.steps) and not outcome.budget:
            baked = weigh(draft, outcome.steps, search.frames[:1], part(progress, 1, 1), is_rough=True)
        outcome = replace(outcome, measured={"full": max(full, baked), "baked": baked})
    draft.make(outcome.steps, part(progress, 1, 1))
    return outcome


class _Search:
    def __init__(self, draft: Draft, sightings: Sightings, engine: str, progress: Progress) -> None:
        self._draft, self._sightings, self._progress, study = draft, sightings, progress, draft.study
        frames = self.frames = [study.shot.frames[number] for number in sightings.numbers]
        self._probes = Probes(study.scene, engine, frames, study.folder)
        self._limits = Limits(study.settings.render_pixel_error * (1 if study.is_still else _ROOM_IN_MOTION))
        self._guess = first_guess.of(draft, sightings)
        self._numbers, self._count, self._failures = np.arange(len(draft.changes)), 0, 0
        self._sources: dict[Plan, Sum] = {}
        self.loading = 0  # the bytes that a render of the source has added to the open file
        self._lessons: list[tuple[Array, Estimate]] = []  # the losses and the errors of each probe
        # Where a cell's figure is of earlier steps, the share that is forecast to be left. Only blame goes by it.
        self._left: Array = np.ones(1)

    def run(self, crashes: int) -> Outcome:
        guesses, coarsest = self._guess.steps, self._guess.coarsest
        steps = self._coarsest = self._show(coarsest if self._is_worth(coarsest, guesses) else guesses)
        if not steps.any():
            return Outcome(steps.tolist(), steps.tolist(), [], [])
        (errors, off), wanted, deciding = self._first_probe(steps, crashes)
        self._deciding = deciding
        # The original needs no probe.
        none = Estimate(0 * errors.values, 0 * errors.values)
        kept, checked, plans = 0 * steps, self._figures(none, none, none.values), [self._probes.first]
        # Not every turn makes a probe.
        for _ in range(2 * _MOST_PROBES):
            holds = self._limits.loads(errors, off).hold
            if self._count > 1 or plans == deciding:
                self._failures += self._count > 1 and not holds and plans == deciding
                wanted = self._next(steps, errors, off, plans == deciding)
            is_lighter = self._draft.bytes_at(steps) < self._draft.bytes_at(kept)
            if holds and plans == deciding and is_lighter and self._limits.allow_fit(errors, self._fitted(steps)):
                kept, checked = steps, self._figures(errors, off, self._fitted(steps))
            is_done = kept.any() and (self._count >= _ENOUGH_PROBES or not self._is_worth(wanted, kept))
            if is_done or not wanted.any() or self._count >= _MOST_PROBES:
                break
            known, was_close = plans if (wanted == steps).all() else [], plans[-1] is not self._probes.first
            # The way back from the first probe is long, so a large picture gets another rough look on the way.
            plans = plans if self._count == 1 and self._probes.first.stride > 1 and not (holds or known) else deciding
            before, steps, due = steps, self._show(wanted), [each for each in plans if each not in known]
            if due and was_close and (steps <= before).all():
                errors, off = self._probe_again(before, steps, errors, off)
            elif due:
                errors, off = self._probe(due)
        return Outcome(kept.tolist(), np.minimum(guesses, self._coarsest).tolist(), checked, self._warnings)

    def fit(self, outcome: Outcome, means: Means) -> Outcome:
        """The outcome if it is within the budget, and else the best one that is."""
        budget, steps = Budget(self._draft, means.memory, self._probes.frames, self._saying), np.array(outcome.steps)
        if budget.fits(steps):
            return replace(outcome, budget=budget.figures(steps))
        self._failures = 0
        coarser = self._show(budget.fit(steps, self._forecast, partial(self._learn_from, means.crashes)))
        found = [self._within(budget, outcome, coarser)]
        # Cycles' texture cache may save as much, with no step past the limits.
        budget, steps = Budget(self._draft, means.memory, self._probes.frames, self._saying), self._show(steps)
        self._saying(0, "Trying the texture cache")
        with self._draft.showing_streamed() as is_any:
            if is_any and budget.fits(steps):
                found.append(replace(self._within(budget, outcome, steps), is_streamed=True))
        return max(found, key=lambda each: min(frame["psnr"] for frame in each.checked))

    def _within(self, budget: Budget, outcome: Outcome, steps: Array) -> Outcome:
        """Of steps that fit, and are shown."""
        errors, off = self._probe(self._deciding)
        self._learn(self._losses(steps)[self._numbers, steps], errors, holds=True)
        checked = self._figures(errors, off, self._fitted(steps))
        warnings = self._warnings + ([] if self._limits.loads(errors, off).hold else [budget.cost(checked)])
        return replace(outcome, steps=steps.tolist(), checked=checked, warnings=warnings, budget=budget.figures(steps))

    def _forecast(self) -> Array:
        """For each change and step, what it adds to the sum of the cells' errors."""
        losses = self._losses(0 * self._numbers)
        return (
            losses * self._blame.costs(np.ones(self._lessons[0][1].values.shape))[:, None] if self._lessons else losses
        )

    def _learn_from(self, crashes: int, steps: Array) -> float:
        """Returns the sum of the cells' errors."""
        if self._lessons:
            self._learn(self._losses(steps)[self._numbers, steps], self._probe([self._probes.first])[0], holds=False)
        else:
            self._coarsest = steps
            self._deciding = self._first_probe(steps, crashes)[2]
        return float(self._lessons[-1][1].values.sum())

    def _probe(self, plans: list[Plan]) -> tuple[Estimate, Estimate]:
        """Of the steps that are shown."""
        self._left = np.ones(1)
        with self._next_round():
            pairs = zip(plans, self._probes.render(plans), strict=True)
        return [self._probes.compare(self._sources[plan], candidate, plan) for plan, candidate in pairs][-1]

    def _probe_again(self, before: Array, steps: Array, errors: Estimate, off: Estimate) -> tuple[Estimate, Estimate]:
        """Of steps that were only taken back from those `before`, in which a close look has found these errors."""
        was, now = (self._blame.predict(self._losses(before)[self._numbers, each]) for each in (before, steps))
        is_due = self._limits.loads(errors, off).failing_cells() | self._limits.open_cells(Estimate(was - now, 0 * now))
        with self._next_round():
            found = self._probes.amend(self._sources, self._deciding[-1], is_due, self._limits)
        self._left = np.where(found[0].values == errors.values, self._left * now / was.clip(min=1e-30), 1)
        return found

    def _first_probe(self, steps: Array, crashes: int) -> tuple[Any, Array, list[Plan]]:
        """It renders the source for all later probes. Returns what it has found, the next steps, and the plans."""
        self._draft.make_room()
        probes, stages = self._probes, source_probes.stages(self._draft, steps, crashes)
        self._warnings = [
            f'"{self._draft.changes[number].name}" does not fit in memory, so it was checked against a finer copy only'
            for number in np.flatnonzero(np.min(stages, axis=0))
        ]
        # Each group is loaded only once, before anything is known of where the errors are.
        first = probes.first = replace(probes.first, stride=1) if stages[1:] else probes.first
        with self._next_round():
            [candidate] = probes.render([first])
        # Before the source is loaded, which is when memory is short.
        self._blame: Blame = self._new_blame(probes.compare([(1, candidate)], candidate, first)[0].values.shape)
        self._sources[first] = [(1 - len(stages), candidate)] if stages[1:] else []
        for stage in stages:
            self._show(stage)
            self._saying(0, LOADING_SOURCE)
            with self._draft.without_viewport_modifiers(), probes.loaded():
                memory.give_back()
                held, peak = memory.held_megabytes(), memory.peak_megabytes()
                self._sources[first].append((1, probes.render([first])[0]))
                if not (stages[1:] or stage.any()):
                    # Unless it has set a new peak, all that is known is what it still holds.
                    most = memory.peak_megabytes() if memory.peak_megabytes() > peak else memory.held_megabytes()
                    self.loading = round((most - held) * 2**20)
                if stage is not stages[-1]:
                    continue
                errors, off = probes.compare(self._sources[first], candidate, first)
                self._may_survey_source, self._may_survey_steps = not (stages[1:] or stage.any()), True
                wanted = self._next(steps, errors, off, decides=False)
                before, after = (self._blame.predict(self._losses(steps)[self._numbers, n]) for n in (steps, wanted))
                # Half the way, in decibels, since the forecast may be wrong.
                shares = np.sqrt(after / before.clip(min=1e-30))
                # In a picture so small that it has all its samples already, a few bright pixels can make up a limit.
                doubts = errors.variances + probes.is_enough(first) * np.asarray(errors.unshared)
                likely = Estimate(errors.values * shares, doubts * shares**2)
                plans = [first] if stages[1:] else probes.plans(likely, self._limits, self._draft.bytes_whole())
                self._sources |= {plan: [(1, probes.render([plan])[0])] for plan in plans if plan is not first}
        return (errors, off), wanted, plans

    def _learn(self, losses: Array, errors: Estimate, holds: bool) -> None:
        self._lessons.append((losses, errors))
        # A step may have lost the very part by which a thing shows, so then the source is surveyed too.
        if self._may_survey_source and not (holds or self._limits.allow(self._blame.unexplained(losses, errors))):
            self._may_survey_source = False
            self._show(0 * self._numbers)
            self._saying(0, LOADING_SOURCE)
            self._survey_again()
        # A coarse step may show from behind what hides its original, so then these steps are surveyed.
        elif self._may_survey_steps and self._lessons[1:] and not holds and self._is_far_over_forecast(losses, errors):
            self._may_survey_steps = False
            self._survey_again()
        elif self._failures and not holds:
            self._blame.learn_with_doubt(losses, self._lessons[-2][0], errors, 1 - 0.5**self._failures)
        else:
            self._blame.learn(losses, errors)

    def _is_far_over_forecast(self, losses: Array, errors: Estimate) -> bool:
        return not self._limits.allow(errors.surely_beyond(_FAR_OVER * self._blame.predict(losses)))

    def _survey_again(self) -> None:
        self._sightings.look_again()
        self._blame = self._new_blame(self._lessons[0][1].values.shape)
        for lesson in self._lessons:
            self._blame.learn(*lesson)

    def _new_blame(self, shape: tuple[int, ...]) -> Blame:
        footprints = self._sightings.footprints(shape[0] // len(self._probes.frames), shape[1] * shape[2] * SPOTS)
        return Blame(footprints, len(self._numbers), shape)

    def _next(self, steps: Array, errors: Estimate, off: Estimate, decides: bool) -> Array:
        lesson = replace(errors, values=errors.values * self._left)
        self._learn(self._losses(steps)[self._numbers, steps], lesson, self._limits.loads(errors, off).hold)
        # The fit knows more than one noisy cell does, but what a probe has surely found must not be argued away.
        fitted = self._fitted(steps)
        loads = self._limits.loads_to_aim_by(replace(errors, values=fitted), off, 1 if decides else _ROUGH_NOISE)
        found, stricter = self._limits.loads(errors, off, 1 if decides else -1), _PATIENCE ** -(2 + self._failures)
        mild, loads = loads.raised_to(found, _PATIENCE ** -max(self._failures - 1, 1)), loads.raised_to(found, stricter)
        is_right = found.hold and self._limits.allow_fit(errors, fitted)
        wanted = steps if decides and is_right else self._chosen(loads, steps, steps)
        if decides and not found.hold:
            # Room for a wrong forecast is taken only where it is cheap.
            least, sizes = self._chosen(mild, steps, steps), self._draft.sizes()
            is_dear = sizes[self._numbers, wanted] - sizes[self._numbers, least] > self._worth(least)
            wanted = np.where(is_dear, least, np.minimum(wanted, least))
        bolder = self._chosen(loads, steps, self._coarsest) if self._count == 2 else wanted
        return bolder if self._is_worth(bolder, wanted) else wanted

    def _show(self, steps: Array) -> Array:
        return np.array(self._draft.show(steps.tolist(), self._saying))

    def _next_round(self) -> AbstractContextManager[None]:
        self._count += 1
        self._saying(0, f"Probing, round {self._count}")
        return self._probes.loaded()

    def _fitted(self, steps: Array) -> Array:
        return self._blame.predict(self._losses(steps)[self._numbers, steps])

    def _figures(self, errors: Estimate, off: Estimate, fitted: Array) -> list[dict[str, Any]]:
        frames, tables = self._probes.frames, (errors.values, off.values, self._limits.regions_of(errors, fitted))
        by_frame = zip(frames, *(np.split(each, len(frames)) for each in tables), strict=True)
        return [{"frame": frame, **difference.figures(*own)} for frame, *own in by_frame]

    def _chosen(self, loads: Loads, steps: Array, coarsest: Array) -> Array:
        sizes = self._draft.sizes()
        sizes[np.arange(sizes.shape[1]) > coarsest[:, None]] = np.inf
        return self._blame.choose(sizes, self._losses(steps), steps, loads)

    def _is_worth(self, steps: Array, than: Array) -> bool:
        return self._draft.bytes_at(than) - self._draft.bytes_at(steps) > self._worth(than)

    def _worth(self, steps: Array) -> float:
        return max(_WORTH_SHARE * self._draft.bytes_at(steps), _WORTH_BYTES)

    def _losses(self, steps: Array) -> Array:
        """Of every step, as they seem from these."""
        # No step is taken to be perfect, or it could never be blamed.
        pairs = zip(self._draft.changes, self._guess.scales, strict=True)
        losses = padded([c.losses(np.maximum(c.errors * s, 0.01 * np.arange(len(c.errors)))) for c, s in pairs], 0)
        # Each failure is a sign that finer steps help less than they were thought to, as with a copy that is wrong.
        now = losses[self._numbers, steps][:, None].clip(min=1e-30)
        return np.where(losses < now, now * (losses / now) ** (_GAIN * _PATIENCE**self._failures), losses)

    def _saying(self, _share: float, doing: str) -> None:
        self._progress(self._count / (self._count + 2), doing)
