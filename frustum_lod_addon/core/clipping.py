"""Clip segments, rays and lines, written as a + t (b - a), to a convex volume."""

from collections.abc import Iterable

import numpy as np

from .arrays import Array, lengths
from .errors import InputError

KINDS = {"SEGMENT": (0.0, 1.0), "RAY": (0.0, np.inf), "LINE": (-np.inf, np.inf)}

# Relative. Rounding must not tip a line that lies on a plane out of the volume.
_TOLERANCE = 1e-11


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"The kind of line must be SEGMENT, RAY or LINE, not {kind!r}")


def intervals(planes: Array, starts: Array, ends: Array, kind: str) -> Array:
    """The (n, 2) range of t within the planes; NaN for a miss."""
    check_kind(kind)
    first, last = KINDS[kind]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        steps = ends - starts
        length = lengths(steps)
        distance = planes[:, :3] @ starts.T + planes[:, 3:]
        rate = planes[:, :3] @ steps.T
        parallel = np.abs(rate) <= _TOLERANCE * length
        crossing = -distance / rate
        enter = np.where(~parallel & (rate > 0), crossing, first).max(axis=0, initial=first)
        leave = np.where(~parallel & (rate < 0), crossing, last).min(axis=0, initial=last)
        slack = _TOLERANCE * (1 + lengths(starts))
        beside = (parallel & (distance < -slack)).any(axis=0)
        hit = ~beside & np.isfinite(length) & ~((enter - leave) * length > slack)
    enter = np.where(np.isfinite(enter), enter, np.minimum(0, leave))
    leave = np.where(np.isfinite(leave), leave, np.maximum(1, enter))
    spans = np.clip(np.stack([enter, np.maximum(enter, leave)], axis=1), first, last)
    spans[~hit] = np.nan
    return spans


def union(spans: Iterable[Array]) -> Array:
    """The smallest intervals that cover all the given ones."""
    stacked = np.array(list(spans))
    return np.stack([np.fmin.reduce(stacked[..., 0]), np.fmax.reduce(stacked[..., 1])], axis=1)


def points_at(starts: Array, ends: Array, t: Array) -> Array:
    """Exactly the start at t = 0, and exactly the end at t = 1."""
    t = t[:, None]
    with np.errstate(invalid="ignore"):
        return np.where(t == 0, starts, np.where(t == 1, ends, starts + t * (ends - starts)))
