"""One look at the shot through one eye."""

import math
from dataclasses import replace

import numpy as np

from ...core import CameraContext, sight
from ...core.arrays import Array, normalised
from ...core.beams import Beams, BoxTree
from ...core.boxes import Boxes
from .lamps import Lamp
from .surfaces import Surfaces

_MOST_RAYS, _CLOSEST_PIXELS = 24_000, 3
_MOST_SHADOW_RAYS = 12_000
_BOUNCES = 4
# The far plane itself may not be finite in the numbers.
_NEAR_AND_FARTHER = -1, 0


class Tracing:
    def __init__(self, eye: CameraContext, surfaces: Surfaces, boxes: Boxes) -> None:
        self._eye, self._surfaces, self._boxes, self._tree = eye, surfaces, boxes, BoxTree(*boxes.extents())
        self._spacing = max(math.sqrt(eye.width * eye.height / _MOST_RAYS), _CLOSEST_PIXELS)
        self._grid = math.ceil(eye.height / self._spacing), math.ceil(eye.width / self._spacing)
        # Each ray lies anywhere in its cell, so that slats as regular as the grid cannot fool it.
        cells = np.indices(self._grid).reshape(2, -1).T[:, ::-1]
        places = (cells + np.random.default_rng(0).random(cells.shape)) / self._grid[::-1]
        self._beams = self._through(places * (eye.width, eye.height), np.full(len(cells), self._spacing))
        self._hits, self._distances = surfaces.solid.cast(self._beams)

    def hidden(self, in_frame: Array, aperture: float, focus: float) -> Array:
        """Which of the boxes in the frame lie behind solid surfaces, as seen from anywhere on the lens."""
        hit = self._hits >= 0
        depths: Array = np.full(len(hit), np.inf)
        points = self._beams.starts[hit, 0] + self._beams.directions[hit, 0] * self._distances[hit, None]
        depths[hit] = self._eye.project(points)[:, 2]
        blur = self._eye.scale_at(depths[hit]) * aperture * np.maximum(np.abs(1 - depths[hit] / focus), 1)
        depths = depths.reshape(self._grid)
        for _ in range(min(1 + math.ceil(blur.max(initial=0) / self._spacing), max(self._grid))):
            for view in (depths, depths.T, depths[::-1], depths.T[::-1]):
                view[1:] = np.maximum(view[1:], view[:-1])
        found = np.zeros(len(in_frame), bool)
        found[in_frame] = sight.behind(self._eye, self._boxes[np.flatnonzero(in_frame)], depths)
        return found

    def reflected(self) -> Array:
        """For each box, the most pixels that a unit covers in a mirror or through glass."""
        found: Array = np.zeros(len(self._boxes))
        beams, reach = self._beams, self._distances
        for _ in range(_BOUNCES):
            triangles, distances = self._surfaces.shiny.cast(beams)
            turns = (triangles >= 0) & (distances <= 1.001 * reach + 1e-3)
            if not turns.any():
                break
            beams = self._surfaces.shiny.leaving(beams[turns], triangles[turns])
            reach = self._surfaces.solid.cast(beams)[1]
            found = np.maximum(found, self._tree.scales(beams, reach))
        return found

    def shadowing(self, lamps: list[Lamp], receivers: Array) -> Array:
        """For each box, the most pixels that a unit covers in a shadow on a solid surface, or on these boxes."""
        found: Array = np.zeros(len(self._boxes))
        hit, solid = self._hits >= 0, self._surfaces.solid
        if not lamps:
            return found
        others, random = np.setdiff1d(np.flatnonzero(receivers), solid.faces.owners), np.random.default_rng(0)
        for lit in (solid.reached(self._beams[hit], self._hits[hit]), self._at_centres(others)):
            step = max(math.ceil(len(lit) * len(lamps) / _MOST_SHADOW_RAYS), 1)
            some = lit[random.permutation(len(lit))[::step]]
            some = replace(some, spacing=some.spacing * math.sqrt(step))
            by_lamp, distances = zip(*(lamp.beams_from(_across(some, lamp)) for lamp in lamps), strict=True)
            beams = Beams.joined(by_lamp)
            reach = np.minimum(np.concatenate(distances), solid.cast(beams)[1])
            found = np.maximum(found, self._tree.scales(beams, reach))
        return found

    def _through(self, pixels: Array, spacing: Array) -> Beams:
        places = (pixels[:, None] + [(0, 0), (1, 0), (0, 1)]) / (self._eye.width, self._eye.height) * 2 - 1
        starts, ends = (self._eye.unproject(places.reshape(-1, 2), z).reshape(-1, 3, 3) for z in _NEAR_AND_FARTHER)
        return Beams(starts, normalised(ends - starts), np.zeros(len(pixels)), spacing, np.full(len(pixels), -1))

    def _at_centres(self, rows: Array) -> Beams:
        """A mesh that is too heavy to cast at takes its shadows in one wide beam."""
        rows = rows[self._eye.project(self._boxes.centres[rows])[:, 2] > 0]
        boxes = self._boxes[rows]
        projected = self._eye.project(boxes.centres)
        beams = self._through(projected[:, :2], boxes.radii * self._eye.scale_at(projected[:, 2]))
        return replace(beams.reaching(boxes.centres, beams.directions[:, 0]), owners=rows)


def _across(lit: Beams, lamp: Lamp) -> Beams:
    """The same places, as square pixels that face the lamp. Low light stretches a shadow, but dims it as much."""
    way = lamp.beams_from(lit)[0].directions[:, 0]
    first = normalised(np.cross(way, np.identity(3)[np.abs(way).argmin(axis=1)]))
    sides = np.stack([0 * first, first, np.cross(way, first)], axis=1)
    return replace(lit, starts=lit.starts[:, :1] + sides * lit.widths(np.zeros(len(lit)))[:, None, None])
