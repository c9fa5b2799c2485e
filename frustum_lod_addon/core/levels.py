"""Choose levels of detail."""

from collections.abc import Iterable

import numpy as np

from .arrays import Array

CULLED = -1
UNTAGGED = -2

# Going coarser needs this much room, so that a size near a limit does not flicker.
SLACK = 0.9


def by_size(pixels: Array, thresholds: Iterable[float], previous: Array) -> Array:
    """The number of thresholds that each size falls under. Unknown sizes get full detail."""
    allowed = np.zeros(len(pixels), np.int8)
    with_slack = allowed.copy()
    for threshold in thresholds:
        allowed += pixels < threshold
        with_slack += pixels < threshold * SLACK
    return _settle(previous, with_slack, allowed)


def too_small(pixels: Array, limit: float, previous: Array) -> Array:
    return pixels < np.where(previous >= 0, limit * SLACK, limit)


def _settle(previous: Array, with_slack: Array, allowed: Array) -> Array:
    return np.where(previous >= 0, np.minimum(np.maximum(previous, with_slack), allowed), allowed)
