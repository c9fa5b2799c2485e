"""Everything that the tests need to know of a camera."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from . import clipping, frustum
from .arrays import Array, as_point_pairs, as_points, lengths, transform
from .boxes import Boxes
from .errors import InputError

MIN_DEPTH = 1e-4


@dataclass(frozen=True, eq=False)
class CameraContext:
    """A view, in float64. Make one with `from_matrices`.

    `eyes` holds the frusta of a stereo camera or of several viewports: what any of them sees is seen.
    A `panoramic` camera sees everything, and its frustum is a box as large as its range.
    """

    view: Array
    projection: Array
    width: float
    height: float
    eyes: tuple["CameraContext", ...] = ()
    panoramic: bool = False
    panoramic_scale: float = 0.0  # pixels per radian

    @classmethod
    def from_matrices(cls, view: ArrayLike, projection: ArrayLike, width: float, height: float) -> "CameraContext":
        """`view` takes world to camera space, `projection` camera to clip space; the size is in pixels."""
        if not (0 < width < np.inf and 0 < height < np.inf):
            raise InputError(f"The frame must have a positive size, not {width} x {height}")
        return cls(_as_matrix(view, "view"), _as_matrix(projection, "projection"), width, height)

    @cached_property
    def view_projection(self) -> Array:
        return self.projection @ self.view

    @cached_property
    def position(self) -> Array:
        return np.linalg.inv(self.view)[:3, 3]

    @property
    def parallel(self) -> bool:
        return bool(self.projection[3, 2] == 0) and not self.panoramic

    @property
    def parallel_scale(self) -> float:
        """Half the height of an orthographic view, in world units."""
        return float(1 / abs(self.projection[1, 1]))

    @property
    def perspective_scale(self) -> float:
        """The pixels that one unit covers at depth 1."""
        return self.panoramic_scale or float(self.height * abs(self.projection[1, 1]) / 2)

    @cached_property
    def planes(self) -> Array:
        """(6, 4): left, right, bottom, top, near, far, with unit normals that point inward."""
        return frustum.planes_of(self.view_projection)

    @cached_property
    def corners(self) -> Array:
        return frustum.corners_of(self.view_projection)

    @property
    def frusta(self) -> tuple["CameraContext", ...]:
        return self.eyes or (self,)

    def classify_boxes(self, lo: ArrayLike, hi: ArrayLike) -> Array:
        """The state of each axis-aligned box. Bounds that are not finite give INTERSECT."""
        lo, hi = as_point_pairs(lo, hi, ("lo", "hi"))
        with np.errstate(invalid="ignore"):
            centres, half = (lo + hi) / 2, np.abs(hi - lo) / 2
            return self._best(
                len(lo), lambda eye: frustum.classify(eye.planes, centres, np.abs(eye.planes[:, :3]) @ half.T)
            )

    def classify_spheres(self, centres: ArrayLike, radii: ArrayLike) -> Array:
        points = as_points(centres, "centres")
        reach = _one_each(radii, points, "radii")
        return self._best(len(points), lambda eye: frustum.classify(eye.planes, points, np.abs(reach)))

    def project(self, points: ArrayLike) -> Array:
        """(n, 3): x and y in pixels from the bottom left, and depth along the view axis."""
        world = as_points(points, "points")
        clip = world @ self.view_projection[:, :3].T + self.view_projection[:, 3]
        w = np.where(clip[:, 3:] == 0, MIN_DEPTH, clip[:, 3:])
        pixels = (clip[:, :2] / w + 1) / 2 * (self.width, self.height)
        return np.c_[pixels, self._depths(world)]

    def pixel_size(self, world_size: ArrayLike, points: ArrayLike) -> Array:
        """How many pixels a length covers at each point."""
        world = as_points(points, "points")
        return _one_each(world_size, world, "world_size") * self.scale_at(self._depths(world))

    def clip(self, starts: ArrayLike, ends: ArrayLike, kind: str = "SEGMENT") -> tuple[Array, Array, Array]:
        """The part of each SEGMENT, RAY or LINE within the frustum: starts, ends, hit. A miss is unchanged."""
        a, b = as_point_pairs(starts, ends, ("starts", "ends"))
        spans = self.intervals(a, b, kind)
        hit = ~np.isnan(spans[:, 0])
        spans[~hit] = (0, 1)
        return clipping.points_at(a, b, spans[:, 0]), clipping.points_at(a, b, spans[:, 1]), hit

    # What follows serves the add-on's own layers, and is not public.

    def intervals(self, starts: Array, ends: Array, kind: str) -> Array:
        return clipping.union(clipping.intervals(eye.planes, starts, ends, kind) for eye in self.frusta)

    def widened(self, margin: float) -> "CameraContext":
        """The same view with `margin` of the frame added on each side. Pixels keep their size."""
        if not margin or self.panoramic:
            return self
        if margin not in self._widened:
            growth = 1 + 2 * margin
            self._widened[margin] = replace(
                self,
                projection=self.projection / np.array([[growth], [growth], [1], [1]]),
                width=self.width * growth,
                height=self.height * growth,
                eyes=tuple(eye.widened(margin) for eye in self.eyes),
            )
        return self._widened[margin]

    @cached_property
    def _widened(self) -> dict[float, "CameraContext"]:
        """Kept, so that their planes are worked out once."""
        return {}

    def around(self, x: float, y: float, radius: float) -> "CameraContext":
        """The narrow view of the square that reaches `radius` pixels from a pixel."""
        zoom = np.identity(4)
        zoom[:2, :2] = np.diag([self.width, self.height]) / (2 * radius)
        zoom[:2, 3] = (self.width / 2 - x) / radius, (self.height / 2 - y) / radius
        return CameraContext(self.view, zoom @ self.projection, 2 * radius, 2 * radius)

    def classify_oriented(self, boxes: Boxes, sides_only: bool = False) -> Array:
        def test(eye: CameraContext) -> Array:
            if sides_only:
                return frustum.classify_oriented(eye.planes[:4], None, boxes)
            return frustum.classify_oriented(eye.planes, eye.corners, boxes)

        return self._best(len(boxes), test)

    def nearest_scale(self, boxes: Boxes) -> Array:
        """Pixels per unit at the nearest depth of each box."""
        reach = boxes.radii if self.panoramic else boxes.reach(self.view[2:3, :3])[0]
        return self.scale_at(self._depths(boxes.centres) - reach)

    def scale_at(self, depths: Array) -> Array:
        if self.parallel:
            return np.full(len(depths), self.height / (2 * self.parallel_scale))
        return self.perspective_scale / np.maximum(depths, MIN_DEPTH)

    def _depths(self, points: Array) -> Array:
        if self.panoramic:
            return lengths(transform(self.view, points))
        return -(points @ self.view[2, :3] + self.view[2, 3])

    def _best(self, count: int, test: Callable[["CameraContext"], Array]) -> Array:
        if self.panoramic:
            return np.full(count, frustum.INSIDE, np.int8)
        return reduce(np.maximum, map(test, self.frusta))


def _as_matrix(values: ArrayLike, name: str) -> Array:
    matrix = np.array(values, dtype=np.float64)
    if matrix.shape != (4, 4):
        raise InputError(f"The {name} matrix must have the shape (4, 4), not {matrix.shape}")
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
        raise InputError(f"The {name} matrix must be finite and invertible")
    return matrix


def _one_each(values: ArrayLike, points: Array, name: str) -> Array:
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.shape not in ((), (1,), (len(points),)):
        raise InputError(f"{name} must be one number or {len(points)} of them, not the shape {numbers.shape}")
    return np.broadcast_to(numbers, len(points))
