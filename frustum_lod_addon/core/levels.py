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


def in_pixels(errors: Array, scales: Array) -> Array:
    """Turn (n, levels) errors in a mesh's own units into pixels, by each mesh's pixels per unit."""
    with np.errstate(invalid="ignore"):
        return errors * scales[:, None]


def coarsest_within(errors: Array, limit: float) -> Array:
    """The coarsest level within the limit. `errors` is in pixels, with a column for each level from 1."""
    return (errors <= limit) @ np.ones(errors.shape[1], np.int64)


def by_error(errors: Array, limit: float, previous: Array) -> Array:
    """As `coarsest_within`, but an object keeps its previous level while it is near the limit."""
    return _settle(previous, coarsest_within(errors, limit * SLACK), coarsest_within(errors, limit))


def error_to_fit(errors: Array, triangles: Array, least: float, budget: int) -> tuple[float, bool]:
    """The smallest limit, from `least` up, that fits the budget, and whether it does. `triangles` starts at level 0."""
    exists = np.isfinite(errors)
    order = np.argsort(errors[exists], kind="stable")
    limits = np.r_[least, errors[exists][order]]
    totals = triangles[:, 0].sum() - np.r_[0, (triangles[:, :-1] - triangles[:, 1:])[exists][order].cumsum()]
    fitting = np.flatnonzero(totals <= budget)
    return max(least, float(limits[fitting[0] if len(fitting) else -1])), bool(len(fitting))


def too_small(pixels: Array, limit: float, previous: Array) -> Array:
    return pixels < np.where(previous >= 0, limit * SLACK, limit)


def _settle(previous: Array, with_slack: Array, allowed: Array) -> Array:
    return np.where(previous >= 0, np.minimum(np.maximum(previous, with_slack), allowed), allowed)
