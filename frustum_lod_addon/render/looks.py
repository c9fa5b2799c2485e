"""How each frame of a shot looks. A probe says nothing of a frame on which a lamp has come on, or a screen."""

from typing import Any

import bpy
import numpy as np

from ..blender import still_frame, versions
from ..core.arrays import Array
from .survey import Survey

_TONES = 8
# A tone counts from this share of the picture, which is a third of a region.
_TELLING = 0.002
# A frame stands for one that has up to this many times as much of a thing, or of one of its tones.
_AS_MUCH = 4
# A keyed value is at an end of its range within this share of it.
_AT_END = 0.25


class Looks:
    def __init__(self, scene: Any, count: int) -> None:
        """Of a scene with this many objects. Its frames must be noted in their order."""
        data: Any = bpy.data
        owners = [scene, *data.materials, *data.lights, *data.worlds, *data.cameras, *data.textures]
        trees = [*data.node_groups, *(getattr(each, "node_tree", None) for each in owners[1:])]
        self._curves = [(each, curve) for each in (*owners, *trees) for curve in versions.curves_of(each)]
        self._count, self._values, self._tones = count, list[list[float]](), list[tuple[Array, Array]]()

    def note(self, number: int, seen: Survey) -> None:
        """Of the frame that the scene is on, unless that is known."""
        if number < len(self._tones):
            return
        self._values.append([still_frame.value_of(*each) or 0 for each in self._curves])
        rows, tones = seen.rows[seen.rows >= 0], (_TONES * seen.tones[seen.rows >= 0]).clip(0, _TONES - 1).astype(int)
        shares = np.bincount(rows * _TONES + tones, minlength=self._count * _TONES).reshape(-1, _TONES) / len(seen.rows)
        shown = np.flatnonzero(shares.sum(axis=1) > _TELLING / _AS_MUCH)
        self._tones.append((shown, shares[shown]))

    def news(self, probed: list[int]) -> Array:
        """For each frame, how much it has that none of these has: 0 for nothing."""
        values = np.array(self._values, np.float64)
        shares = (values - values.min(axis=0)) / np.ptp(values, axis=0).clip(min=1e-6)
        ends = np.c_[shares, 1 - shares]
        keyed = (ends * (ends > 1 - _AT_END))[:, ends[probed].max(axis=0) <= 1 - _AT_END].sum(axis=1)
        known = np.zeros((self._count, _TONES))
        for rows, own in (self._tones[number] for number in probed):
            known[rows] = np.maximum(known[rows], own)
        near = np.lib.stride_tricks.sliding_window_view(np.pad(known, ((0, 0), (1, 1))), 3, axis=1).sum(axis=2)

        def unlike(rows: Array, own: Array) -> float:
            # What the probes hardly show is not taken for probed anyway.
            is_compared = _AS_MUCH * known[rows].sum(axis=1) >= own.sum(axis=1)
            return float(own[(own > np.maximum(_AS_MUCH * near[rows], _TELLING)) & is_compared[:, None]].sum())

        return keyed + [unlike(*each) for each in self._tones]
