"""Find levels that cut through a surface that lies just above or below theirs, as a label or a road does."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Mesh
from mathutils.bvhtree import BVHTree

from ..blender.scratch import Scratch
from ..core.arrays import Array, normalised, transform
from ..levels import conversion
from .parts import Parts

_PROBES, _MOST_PAIRS = 300, 2000
_FEWEST_PIXELS = 16  # across a part
# A few pixels change wherever two surfaces cross.
_MOST_SWAPPED = 6
_PARALLEL = 0.95
_CLEARANCE = 0.002  # of its reach, by which a ray leaves its own surface


@dataclass(frozen=True, eq=False)
class Simplified:
    full: Mesh
    level: Mesh  # which may be the full mesh
    error: float


def ceilings(
    seen: list[tuple[Parts, Array]], meshes: Mapping[int, Simplified], width: float
) -> dict[Simplified, float]:
    """The errors that keep such surfaces apart. `meshes` is by row, and `width` is that of the frame."""
    found: dict[Simplified, float] = {}
    with closing(Scratch()) as scratch:
        probing, tried = _Probing(scratch), set()
        largest: dict[Simplified, float] = {}
        for parts, scales in seen:
            order = _large(parts, scales, meshes)
            for part in order.tolist():
                each = meshes[parts.rows[part]]
                pixels = min(scales[part], 2 * width * parts.stretches[part] / parts.boxes.radii[part])
                largest[each] = max(largest.get(each, 0), pixels)
            for small, large in _overlapping(parts, order, meshes):
                upper, lower = meshes[parts.rows[small]], meshes[parts.rows[large]]
                matrix = np.linalg.solve(parts.matrices[large], parts.matrices[small])
                if (key := (upper, lower, (matrix.round(5) + 0.0).tobytes())) in tried:
                    continue
                tried.add(key)
                stretch = parts.stretches[small] / parts.stretches[large]
                pixels = min(scales[small] / stretch, 2 * width * parts.stretches[large] / parts.boxes.radii[small])
                if (gap := probing.swapped(upper, lower, matrix, stretch, pixels)) is not None:
                    for each, ceiling in ((upper, gap / 2 / stretch), (lower, gap / 2)):
                        found[each] = min(found.get(each, np.inf), ceiling)
        for each, pixels in largest.items():
            if each.error and (gap := probing.sunk(each, pixels)) is not None:
                found[each] = min(found.get(each, np.inf), gap / 2)
    return found


def _large(parts: Parts, scales: Array, meshes: Mapping[int, Simplified]) -> Array:
    """The parts that are large enough to show layers, the largest first."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        pixels = 2 * parts.boxes.radii * scales / parts.stretches
        usable = (pixels >= _FEWEST_PIXELS) & np.isin(parts.rows, list(meshes)) & (np.linalg.det(parts.matrices) != 0)
    return np.flatnonzero(usable)[np.argsort(-pixels[usable], kind="stable")]


def _overlapping(parts: Parts, order: Array, meshes: Mapping[int, Simplified]) -> Iterator[tuple[int, int]]:
    """The first pairs in this order whose boxes meet, of which at least one has a level. The smaller comes first."""
    room = np.array([meshes[row].error for row in parts.rows[order].tolist()]) * parts.stretches[order]
    lows, highs = parts.boxes[order].extents()
    lows, highs, count = lows - room[:, None], highs + room[:, None], 0
    for number, part in enumerate(order.tolist()):
        meets = ((lows[:number] <= highs[number]) & (highs[:number] >= lows[number])).all(axis=1)
        for other in order[:number][meets & (room[:number] + room[number] > 0)].tolist():
            yield (part, other) if parts.boxes.radii[part] <= parts.boxes.radii[other] else (other, part)
            count += 1
        if count > _MOST_PAIRS:
            return


class _Probing:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._tree, self._probes = scratch, cache(self._read_tree), cache(_probes)

    def swapped(
        self, first: Simplified, second: Simplified, matrix: Array, stretch: float, pixels: float
    ) -> float | None:
        """The gap between the full meshes, where the levels have swapped places. All in the second's units."""
        points, normals, _, area = self._probes(first.level)
        inverse, reach = np.linalg.inv(matrix), 2 * (first.error * stretch + second.error)
        points, normals = transform(matrix, points), normalised(normals @ inverse[:3, :3])
        fewest = _MOST_SWAPPED * _PROBES / max(area * (stretch * pixels) ** 2, 1e-30)
        level_gaps = self._heights(second.level, points, normals, reach)
        close = np.isfinite(level_gaps)
        if close.sum() <= fewest:
            return None
        points, normals = points[close], normals[close]
        own = self._heights(
            first.full, transform(inverse, points), normalised(normals @ matrix[:3, :3]), reach / stretch
        )
        gaps = self._heights(second.full, points, normals, reach) - own * stretch
        swapped = gaps * level_gaps[close] < 0
        return float(np.quantile(np.abs(gaps[swapped]), 0.25)) if swapped.sum() > fewest and _are_layers(gaps) else None

    def sunk(self, mesh: Simplified, pixels: float) -> float | None:
        """The gap under the top layer of one mesh, where the level has buried that layer."""
        points, normals, corners, area = self._probes(mesh.level)
        reach, fewest = 4 * mesh.error, _MOST_SWAPPED * _PROBES / max(area * pixels**2, 1e-30)
        buried = np.isfinite(self._next_layer(mesh.level, points, normals, reach))
        if buried.sum() <= fewest:
            return None
        # A level keeps vertices of the full mesh, so its corners tell which layer a triangle is of.
        corners, normals = corners[buried].reshape(-1, 3), normals[buried].repeat(3, axis=0)
        above, below = (self._next_layer(mesh.full, corners, normals, way).reshape(-1, 3) for way in (reach, -reach))
        was_on_top = np.isnan(above).all(axis=1) & (np.isfinite(below).sum(axis=1) > 1)
        return float(np.nanquantile(below[was_on_top], 0.25)) if was_on_top.sum() > fewest else None

    def _next_layer(self, mesh: Mesh, points: Array, normals: Array, reach: float) -> Array:
        """How far along each normal the next surface lies that faces the same way. A negative `reach` looks down."""
        starts, ways = points + normals * reach * _CLEARANCE, normals * np.sign(reach)
        return self._distances(mesh, starts, ways, normals, abs(reach)) + abs(reach) * _CLEARANCE

    def _heights(self, mesh: Mesh, points: Array, normals: Array, reach: float) -> Array:
        """How far along each normal the mesh lies, facing the same way. NaN where it does not within reach."""
        return reach - self._distances(mesh, points + normals * reach, -normals, normals, 2 * reach)

    def _distances(self, mesh: Mesh, starts: Array, ways: Array, normals: Array, length: float) -> Array:
        """How far each ray goes to its first hit. NaN unless the mesh faces as that normal does there."""
        cast, found = self._tree(mesh).ray_cast, np.full(len(starts), np.nan)
        rays = zip(starts.tolist(), ways.tolist(), normals.tolist(), strict=True)
        for number, (start, way, normal) in enumerate(rays):
            _, facing, _, distance = cast(start, way, length)
            if facing and facing.dot(normal) > _PARALLEL:
                found[number] = distance
        return found

    def _read_tree(self, mesh: Mesh) -> Any:
        with self._scratch.evaluated(self._scratch.holder(mesh)) as holder:
            return BVHTree.FromObject(holder, self._scratch.depsgraph)


def _are_layers(gaps: Array) -> bool:
    """Whether one surface stays on its side of the other. Those that cross anyway only cross elsewhere."""
    return max((gaps > 0).sum(), (gaps < 0).sum()) > 0.8 * np.isfinite(gaps).sum()


def _probes(mesh: Mesh) -> tuple[Array, Array, Array, float]:
    """Points evenly over the surface, their normals, the corners of their triangles, and its area."""
    arrays = conversion.to_arrays(mesh, (), with_shading=False)
    totals = np.nan_to_num(arrays.areas).cumsum()
    triangles = np.searchsorted(totals, (np.arange(_PROBES) + 0.5) / _PROBES * totals[-1])
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], _PROBES)
    points = np.einsum("nk,nkd->nd", weights, arrays.points[triangles])
    return points, normalised(arrays.area_vectors[triangles]), arrays.points[triangles], float(totals[-1])
