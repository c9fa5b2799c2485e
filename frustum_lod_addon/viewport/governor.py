"""Live weighs what holding objects back and occlusion cost against the drawing that they save, and drops what loses."""

import statistics
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..blender import viewports
from ..blender.measure import TRIANGLES
from ..core import OUTSIDE, frame_times
from ..core.frame_times import FrameTimes

if TYPE_CHECKING:
    from .report import Report

_UPDATES_BETWEEN_TRIES = 20
# What was dropped is tried again only where it would save this many times as much, so that it does not flicker.
_TO_RESUME = 2
# Nobody can tell a loss of this share of a frame, or any within the frame of a 60 Hz screen.
_UNFELT_SHARE, _UNFELT_FRAME = 0.03, 1 / 60


@dataclass
class OcclusionBudget:
    is_suspended: bool = False
    _skipped: int = 0
    _costs: deque[float] = field(default_factory=lambda: deque(maxlen=5))

    def should_try(self, in_motion: bool) -> bool:
        self._skipped = (self._skipped + 1) % _UPDATES_BETWEEN_TRIES if self.is_suspended and in_motion else 0
        return not self._skipped

    def approves(self, cost: float, saving: float) -> bool:
        """The least of the latest costs counts, since one that has read a mesh says nothing of the next."""
        self._costs.append(cost)
        if len(self._costs) > 1:
            self.is_suspended = saving < min(self._costs) * (_TO_RESUME if self.is_suspended else 1)
        return not self.is_suspended


class Governor:
    def __init__(self) -> None:
        self.occlusion = OcclusionBudget()
        self.fewest_triangles = 0  # an object with fewer is left as it is
        self._times: dict[object, FrameTimes] = {}  # by shading mode
        self._mode: object = None
        self._costs: deque[float] = deque(maxlen=9)  # of the latest updates in motion
        self._debt = self._dearest = 0.0  # what the updates have lost since they last broke even, and the most of one
        self._stake = 0.0  # what dropped objects could save, and what they cost, when they were dropped

    @property
    def times(self) -> FrameTimes:
        if self._mode not in self._times:
            guess = frame_times.IN_SOFTWARE if viewports.draws_in_software() else frame_times.ON_A_CARD
            self._times[self._mode] = FrameTimes(guess)
        return self._times[self._mode]

    def follow_mode(self, mode: object) -> None:
        if mode != self._mode:
            self._mode, self.fewest_triangles, self._debt, self._dearest = mode, 0, 0.0, 0.0

    def seconds(self, report: "Report") -> tuple[float, float] | None:
        """Those of a frame with Live and without, once frames have been seen."""
        if not self.times.count:
            return None
        cost = statistics.median(self._costs) if self._costs and not self.has_given_up(report) else 0
        return self.times.of_frame(*report.load()) + cost, self.times.of_frame(*report.load(with_us=False))

    def has_given_up(self, report: "Report") -> bool:
        return bool(self.fewest_triangles) and not report.held_back

    def note_update(self, report: "Report", cost: float) -> None:
        """For one in motion. Once several have lost, the lighter half of what is held back is left alone."""
        self._costs.append(cost)
        ours, theirs = (self.times.of_frame(*report.load(with_us)) for with_us in (True, False))
        loss = ours + cost - max(theirs * (1 + _UNFELT_SHARE), _UNFELT_FRAME)
        self._debt = max(self._debt + loss, 0) * bool(self.times.count)
        self._dearest = max(self._dearest, loss) * bool(self._debt)
        # One dear update may have made prototypes, which last. Bringing the objects back costs about as much again.
        if self._debt > _TO_RESUME * self._dearest:
            held = report.counts[report.is_held_back, TRIANGLES]
            self.fewest_triangles = max(2 * int(np.median(held)) + 1 if len(held) else 1, self.fewest_triangles)
            self._debt = self._dearest = 0.0
            self._stake = max(cost, self._at_stake(report))

    def note_rest(self, report: "Report") -> bool:
        """Returns whether the objects that were left alone are worth another try."""
        if is_worth_it := self.fewest_triangles and self._at_stake(report) > _TO_RESUME * self._stake:
            self.fewest_triangles = 0
        return bool(is_worth_it)

    def _at_stake(self, report: "Report") -> float:
        """The most that holding back the light objects could save."""
        light, outside = report.shown & (report.counts[:, TRIANGLES] < self.fewest_triangles), report.states == OUTSIDE
        triangles = (light & ~outside & report.detail.has_levels) @ report.counts[:, TRIANGLES]
        return self.times.of_more(int(np.count_nonzero(light & outside)), int(triangles))
