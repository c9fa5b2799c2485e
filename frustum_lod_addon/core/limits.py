"""Whether pictures are within a bake's limits, where noise leaves their errors uncertain."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .difference import Estimate

# At the default pixel error: 45 dB, no region under 35, and 0.1% of the pixels off.
_PIXEL_ERROR, _WHOLE, _REGION, _OFF = 0.25, 10**-4.5, 10**-3.5, 0.001
# A figure is sure within this many standard errors.
_SURE = 2
# Doubt takes at most this share off a limit, and the next probe aims at most this share under it.
_MOST_DOUBT, _MOST_ROOM = 0.15, 0.4


@dataclass(frozen=True)
class Verdict:
    """Of n pictures, such as the passes of some frames. Errors are mean squares."""

    errors: Estimate  # (n, rows, columns)
    whole_limits: Array  # (n,): as noise and the pixels that are off have lowered them
    region_limits: Array  # (n, rows - 1, columns - 1)
    holds: bool
    is_in_doubt: bool  # whether more samples might change it


def judge(errors: list[Estimate], off: list[Estimate], pixel_error: float) -> Verdict:
    """`errors` has the cells of each picture. A picture's error goes with the square of the pixel error."""
    factor, cells = (pixel_error / _PIXEL_ERROR) ** 2, _stacked(errors)
    wholes, shares = _stacked([each.mean() for each in errors]), _stacked(off)
    tests = [_test(*each) for each in ((wholes, _WHOLE * factor), (cells.regions(), _REGION * factor))]
    tests.append(_test(shares, _OFF * factor))
    (whole, region, most_off), failures, doubts = zip(*tests, strict=True)
    # The pixels that are off are taken to fall with the error.
    by_off = np.abs(wholes.values) * most_off / shares.values.clip(min=1e-12)
    whole = np.where(failures[2], np.minimum(whole, by_off.clip(min=whole / 100)), whole)
    fails = any(each.any() for each in failures)
    surely_fails = any((failed & ~doubt).any() for failed, doubt in zip(failures, doubts, strict=True))
    return Verdict(cells, whole.ravel(), region, not fails, any(each.any() for each in doubts) and not surely_fails)


def _test(estimate: Estimate, limit: float) -> tuple[Array, Array, Array]:
    """What each figure should aim for, whether it fails, and whether noise leaves that open."""
    doubt = _SURE * np.sqrt(estimate.variances)
    # A figure that cannot be told from zero fails nothing.
    allowed = np.maximum(limit - np.minimum(doubt, _MOST_DOUBT * limit), doubt)
    is_open = (np.abs(estimate.values - limit) < doubt) & (doubt > _MOST_ROOM * limit)
    return limit - np.minimum(doubt, _MOST_ROOM * limit), estimate.values > allowed, is_open


def _stacked(estimates: list[Estimate]) -> Estimate:
    return Estimate(np.array([each.values for each in estimates]), np.array([each.variances for each in estimates]))
