"""Suspend occlusion while it costs more than it saves."""

from collections import deque
from dataclasses import dataclass, field

_UPDATES_BETWEEN_TRIES = 20
# It resumes only at this many times its cost, so that it does not flicker.
_TO_RESUME = 2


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
