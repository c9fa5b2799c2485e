"""Live weighs what holding objects back and occlusion cost against the drawing that they save, and drops what loses."""

import statistics
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ..blender import viewports
from ..core import frame_times
from ..core.arrays import Array
from ..core.frame_times import FrameTimes

_UPDATES_BETWEEN_TRIES = 20
# What was dropped is tried again only where it would save this many times as much, so that it does not flicker.
TO_RESUME = 2
# Nobody can tell a loss of this share of a frame, or any within the frame of a 60 Hz screen.
_UNFELT_SHARE, _UNFELT_FRAME = 0.1, 1 / 60


@dataclass(frozen=True)
class Load:
    """What a frame's time goes by. A card skips the triangles of what is out of view by itself."""

    with_us: tuple[int, int]  # the objects that are drawn, and the triangles of those in view
    without_us: tuple[int, int]
    leaves_any_alone: bool  # as holding them back would cost more than drawing them
    # For each object
    triangles: Array
    is_shown: Array
    is_in_view: Array
    is_held_back: Array
    has_levels: Array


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
            self.is_suspended = saving < min(self._costs) * (TO_RESUME if self.is_suspended else 1)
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

    def seconds(self, load: Load) -> tuple[float, float] | None:
        """Those of a frame with Live and without, once frames have been seen."""
        if not self.times.count:
            return None
        cost = statistics.median(self._costs) if self._costs and not self.has_given_up(load) else 0
        return self.times.of_frame(*load.with_us) + cost, self.times.of_frame(*load.without_us)

    def has_given_up(self, load: Load) -> bool:
        return (bool(self.fewest_triangles) or load.leaves_any_alone) and not load.is_held_back.any()

    def note_update(self, load: Load, cost: float) -> None:
        """For one in motion. Once several have lost, the lighter half of what is held back is left alone."""
        self._costs.append(cost)
        ours, theirs = self.times.of_frame(*load.with_us), self.times.of_frame(*load.without_us)
        loss = ours + cost - max(theirs * (1 + _UNFELT_SHARE), _UNFELT_FRAME)
        self._debt = max(self._debt + loss, 0) * bool(self.times.count)
        self._dearest = max(self._dearest, loss) * bool(self._debt)
        # One dear update may have made prototypes, which last. Bringing the objects back costs about as much again.
        if self._debt > TO_RESUME * self._dearest:
            held = load.triangles[load.is_held_back]
            self.fewest_triangles = max(2 * int(np.median(held)) + 1 if len(held) else 1, self.fewest_triangles)
            self._debt = self._dearest = 0.0
            self._stake = max(cost, self._at_stake(load))

    def note_rest(self, load: Load) -> bool:
        """Returns whether the objects that were left alone are worth another try."""
        if is_worth_it := self.fewest_triangles and self._at_stake(load) > TO_RESUME * self._stake:
            self.fewest_triangles = 0
        return bool(is_worth_it)

    def _at_stake(self, load: Load) -> float:
        """The most that holding back the light objects could save."""
        light = load.is_shown & (load.triangles < self.fewest_triangles)
        triangles = (light & load.is_in_view & load.has_levels) @ load.triangles
        return self.times.of_more(int(np.count_nonzero(light & ~load.is_in_view)), int(triangles))
