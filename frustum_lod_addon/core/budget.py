"""The steps that lose the least within a number of bytes, and how many to aim for when sizes are only estimates."""

import numpy as np

from .arrays import Array

_HALVINGS, _MOST_REFINED = 60, 200
# A byte of the estimate is taken to be between these many true ones.
_SLOPES = 0.3, 3


def steps_within(sizes: Array, errors: Array, most: float) -> Array:
    """Both tables have a row for each change and a column for each step. A step of infinite size is not taken.

    If nothing fits, these are the lightest steps.
    """
    numbers = np.arange(len(sizes))
    steps, low, high = sizes.argmin(axis=1), -60.0, 20.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        tried = (errors + 10**middle * sizes).argmin(axis=1)
        if sizes[numbers, tried].sum() <= most:
            steps, high = tried, middle
        else:
            low = middle
    # Steps are coarse, which leaves room. It goes to those that gain the most.
    for _ in range(_MOST_REFINED):
        own = sizes[numbers, steps]
        gains = np.where(sizes - own[:, None] <= most - own.sum(), errors[numbers, steps][:, None] - errors, 0)
        if gains.max() <= 0:
            break
        change, step = np.unravel_index(gains.argmax(), gains.shape)
        steps[change] = step
    return steps


def estimate_for(wanted: float, known: list[tuple[float, float]]) -> float:
    """The estimate that is likely to measure as wanted. `known` has estimates, each with what it measured."""
    (estimate, measured), *others = sorted(known, key=lambda each: abs(each[1] - wanted))
    # Two that lie close together would give the slope of the noise.
    slopes = [(other[1] - measured) / (other[0] - estimate) for other in others if abs(other[0] / estimate - 1) > 0.05]
    return estimate + (wanted - measured) / float(np.clip([*slopes, 1][0], *_SLOPES))
