"""A node's points with those of its ancestors that lie in it: all there is to draw where no child is loaded.

They are kept in Morton order. So each octant is a slice, and neighbours in the list tell the local spacing.
"""

from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from ..core import morton
from ..core.arrays import Array, lengths

Points = dict[str, Array]  # position and spacing, and any of colour, intensity, classification and normal

_WINDOW = 24
# A stray point may be this many times as large as is typical of its node.
_MAX_GROWTH = 4


def take(points: Points, rows: Array | slice) -> Points:
    if isinstance(rows, slice):
        return {name: values[rows] for name, values in points.items()}
    return {name: values.take(rows, axis=0) for name, values in points.items()}


def join(parts: list[Points]) -> Points:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name in parts[-1]}


@dataclass(frozen=True, eq=False)
class Patch:
    points: Points
    starts: Array  # of the eight octants, and the end

    def __len__(self) -> int:
        return int(self.starts[-1])

    def octant(self, number: int) -> Points:
        return take(self.points, slice(*self.starts[number : number + 2]))

    def runs(self, octants: list[bool]) -> list[slice]:
        """The points of these octants."""
        found: list[slice] = []
        for start, end in compress(pairwise(self.starts.tolist()), octants):
            start = found.pop().start if found and found[-1].stop == start else start
            found += [slice(start, end)] * (end > start)
        return found

    @classmethod
    def of(cls, points: Points, corner: Array, side: float, limits: Array, fallback: float) -> "Patch":
        """`limits` is the largest spacing in each octant. `fallback` is for points with no neighbours.

        Points that were reprojected are sorted by their places `in_cube`.
        """
        per_side = 1 << morton.MAX_DEPTH
        places = (
            (points.get("in_cube", points["position"])[:, axis] - corner[axis]) * (per_side / side) for axis in range(3)
        )
        codes = morton.codes(np.clip(place, 0, per_side - 1).astype(np.int32) for place in places)
        ranked = codes.astype(np.int64) << 32 | np.arange(len(codes))
        ranked.sort()
        ordered = take(points, ranked & 0xFFFFFFFF)
        starts = np.searchsorted(ranked, np.arange(9, dtype=np.int64) << 3 * morton.MAX_DEPTH + 29)
        spacings = _spacings(ordered["position"], fallback)
        ordered["spacing"] = np.minimum(spacings, np.repeat(limits, np.diff(starts))).astype(np.float32)
        return cls(ordered, starts)


def _spacings(positions: Array, fallback: float) -> Array:
    """The radius that closes the surface.

    It follows the geometric mean of the steps around each point, which the jumps of the curve hardly move.
    """
    steps = lengths(np.diff(positions, axis=0))
    apart = steps[steps > 0]
    if len(apart) < 2:
        return np.full(len(positions), fallback)
    short, typical = np.percentile(apart[:: max(1, len(apart) // 2000)], (10, 50))
    # Points that fall at random leave wider gaps than a grid does, and betray themselves by their short steps.
    widening = np.interp(short / typical, (0.4, 0.75), (1.3, 0.85))
    logs = np.log(np.clip(np.where(steps > 0, steps, typical), typical / 8, typical * 8))
    sums = np.pad(logs, _WINDOW // 2, mode="symmetric").cumsum(dtype=np.float64)
    means = (sums[_WINDOW - 1 :] - np.r_[0, sums[:-_WINDOW]]) / _WINDOW
    return widening * np.minimum(np.exp(means), typical * _MAX_GROWTH)
