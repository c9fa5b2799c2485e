"""Rays that are one pixel wide. Where one crosses a box, its width says how much detail the box needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import morton
from .arrays import Array, lengths

_BRANCHES = 4
_AT_ONCE = 2048
# At its focus a beam has no width. No lens or mirror is taken to magnify more than this.
_MOST_MAGNIFIED = 16


@dataclass(frozen=True)
class Beams:
    """Each is three rays: its middle, and those of the pixels beside and above it."""

    starts: Array  # (n, 3, 3)
    directions: Array  # (n, 3, 3), of unit length
    blur: Array  # (n,): in radians, from a rough surface or a large lamp
    spacing: Array  # (n,): how many of its widths lie between it and the next beam
    owners: Array  # (n,): the box that it leaves from, or -1

    def __len__(self) -> int:
        return len(self.blur)

    def __getitem__(self, rows: Array | slice) -> "Beams":
        return Beams(*(values[rows] for values in vars(self).values()))

    @classmethod
    def joined(cls, several: Sequence["Beams"]) -> "Beams":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in several), strict=True)))

    def widths(self, distances: Array) -> Array:
        """The side of a square as large as the cross-section."""
        points = self.starts + self.directions * distances[:, None, None]
        across = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
        return np.sqrt(np.abs(_dot(across, self.directions[:, 0])))

    def reaching(self, points: Array, normals: Array) -> "Beams":
        """The same rays, from where they meet the planes through these points."""
        facing = _dot(self.directions, normals[:, None])
        distances = _dot(points[:, None] - self.starts, normals[:, None]) / np.where(facing == 0, 1e-12, facing)
        return replace(self, starts=self.starts + self.directions * distances[..., None])

    def turned(self, normals: Array, ior: Array) -> "Beams":
        """Refracted at (n, 3, 3) unit normals that point out of the glass. An `ior` of 0 is a mirror."""
        cosines = _dot(self.directions, normals)
        reflected = self.directions - 2 * cosines[..., None] * normals
        enters, index = cosines[:, :1] < 0, np.maximum(ior, 1e-6)[:, None]
        ratio = np.where(enters, 1 / index, index)
        squares = 1 - ratio**2 * (1 - cosines**2)
        along = np.where(enters, -1, 1) * np.sqrt(squares.clip(min=0)) - ratio * cosines
        refracted = ratio[..., None] * self.directions + along[..., None] * normals
        passes = (ior > 0) & (squares > 0).all(axis=1)
        return replace(self, directions=np.where(passes[:, None, None], refracted, reflected))


class BoxTree:
    def __init__(self, lows: Array, highs: Array) -> None:
        """Of boxes along the world's axes. Those that are not finite are left out."""
        self._count, known = len(lows), np.flatnonzero(np.isfinite(lows + highs).all(axis=1))
        # Ranks spread the boxes evenly, however far a few of them lie from the rest.
        ranks = (lows + highs)[known].argsort(axis=0).argsort(axis=0)
        self._order = known[morton.codes(((ranks << morton.MAX_DEPTH) // max(len(known), 1)).T).argsort()]
        self._levels = [(lows[self._order], highs[self._order])]
        while len(self._levels[0][0]) > 1:
            lows, highs = self._levels[0]
            firsts = np.arange(0, len(lows), _BRANCHES)
            self._levels.insert(0, (np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)))

    def scales(self, beams: Beams, reach: Array) -> Array:
        """For each box, the most pixels that a unit covers in any beam that crosses it within its reach, or 0."""
        found = np.zeros(self._count)
        for first in range(0, len(beams), _AT_ONCE):
            some = beams[first : first + _AT_ONCE]
            rows, boxes, near, far = self._crossings(some, reach[first : first + _AT_ONCE])
            crossing = some[rows]
            width = np.minimum.reduce([crossing.widths(distances) for distances in (near, (near + far) / 2, far)])
            width = np.maximum(width, crossing.widths(0 * near) / _MOST_MAGNIFIED + 1e-30)
            # A blurred edge changes less as it moves, but over more pixels.
            np.maximum.at(found, boxes, 1 / np.sqrt(width * (width + crossing.blur * near)))
        return found

    def _crossings(self, beams: Beams, reach: Array) -> tuple[Array, Array, Array, Array]:
        """Each beam and box that meet, and from where to where. A beam stands for the gap around it too."""
        starts, directions = beams.starts[:, 0], beams.directions[:, 0]
        inverse = 1 / np.where(directions == 0, 1e-12, directions)
        radii = beams.widths(np.zeros(len(beams))) * beams.spacing / 2
        spreads = lengths(beams.directions[:, 1:] - beams.directions[:, :1]).max(axis=1) * beams.spacing / 2
        rows: Array = np.arange(len(beams))
        nodes: Array = np.zeros(len(beams), np.int64)
        for lows, highs in self._levels:
            rows, nodes = np.repeat(rows, _BRANCHES), (nodes[:, None] * _BRANCHES + np.arange(_BRANCHES)).ravel()
            rows, nodes = rows[nodes < len(lows)], nodes[nodes < len(lows)]
            low, high = lows[nodes] - starts[rows], highs[nodes] - starts[rows]
            farthest = np.minimum(lengths(np.maximum(-low, high)), reach[rows])
            room = (radii[rows] + spreads[rows].clip(max=0.1) * farthest)[:, None]
            first, second = (low - room) * inverse[rows], (high + room) * inverse[rows]
            near = np.maximum.reduce([*np.minimum(first, second).T, 0 * farthest])
            far = np.minimum.reduce([*np.maximum(first, second).T, reach[rows]])
            rows, nodes, near, far = (values[near <= far] for values in (rows, nodes, near, far))
        others = self._order[nodes] != beams.owners[rows]
        return rows[others], self._order[nodes][others], near[others], far[others]


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("...i,...i->...", first, second)
