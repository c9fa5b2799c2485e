"""How far a level is from the full mesh, as one length. docs/maths.md says how each kind of change becomes one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, lengths, weighted_quantile
from . import channels
from .channels import Kind
from .tools import Tools
from .triangles import MATERIALS, NORMALS, Triangles, distinct_rows, dot, gradients, row_hashes

# The probes can miss the very farthest point, by more within a triangle than among the vertices.
_VERTEX_MARGIN, _INNER_MARGIN = 1.05, 1.2
# Changes of brightness below this do not show.
_UNSEEN = 0.01
# How much brightness changes as a normal turns by a radian. Where the surface has turned with it, the shape's error
# covers most of that.
_SHADE_PER_RADIAN, _WITH_THE_SURFACE = 0.5, 0.1
# How much it changes where a texture is read from the wrong place.
_WRONG_TEXTURE = 0.3
_SLIDE_QUANTILE = 0.99
_MOST_CENTRE_PROBES, _MOST_EDGE_PROBES = 1000, 100
_MOST_STREWN = 400
_STREWN_WEIGHTS = np.random.default_rng(0).dirichlet([1, 1, 1], _MOST_STREWN).astype(np.float32)
# On a grid, a border that has moved runs through the very centres of triangles, and would not be noticed there.
_OFF_CENTRE = np.array([np.roll([0.5, 0.3, 0.2], turn) for turn in range(3)], np.float32)
_FEW_PROBES, _THINNING = 400, 5
_FOLIAGE_PROBES, _MOST_OF_FOLIAGE = 3000, 0.95


@dataclass(frozen=True)
class Error:
    shape: float
    look: float  # of all that the shading reads
    paint: float  # of colours, numbers and materials alone
    plain_look: float  # of normals and materials alone

    @property
    def in_solid(self) -> float:
        """Solid shading shows no UVs and no colours, unless it is told to."""
        return max(self.shape, self.plain_look)

    @property
    def largest(self) -> float:
        return max(self.shape, self.look)

    @property
    def in_renders(self) -> float:
        """A render's limit is well under a pixel, so its filter averages out most of a change of normals or UVs."""
        return max(self.shape, self.paint, self.look / 2)


class ErrorMeter:
    """Measures levels against one welded mesh."""

    def __init__(self, full: Triangles, tools: Tools) -> None:
        self._full, self._tools, self._channels = full, tools, channels.of(full)
        used = full.corner_of >= 0
        corners = full.corner_of[used]
        values = {each.name: full.at_corners(each.name) for each in self._channels}

        # A vertex on a seam has no one value, so the triangles around it are probed in their middles instead.
        on_seam, on_sharp_edge = full.seams(values.keys() - {NORMALS}), full.seams(values.keys() & {NORMALS})
        seam_corners, sharp_corners = (
            np.einsum("nk->n", each[full.indices].astype(np.int8)) for each in (on_seam, on_seam | on_sharp_edge)
        )
        relative_areas = full.areas * (len(full) / full.area)
        middles = np.flatnonzero((seam_corners > 0) | (relative_areas > np.where(sharp_corners, 1.5, 4)))
        vertex_areas = np.bincount(full.indices.ravel(), np.repeat(full.areas / 3, 3), len(used)) * ~on_seam
        # The area that each probe stands for. Normals have their own, since small faces at sharp edges have no probe.
        self._areas = np.r_[vertex_areas[used], full.areas[middles] * seam_corners[middles] / 3]
        self._normal_areas = np.r_[
            (vertex_areas * ~on_sharp_edge)[used], full.areas[middles] * sharp_corners[middles] / 3
        ]

        weights = _OFF_CENTRE[middles % 3]

        def at_probes(rows: Array) -> Array:
            inside = rows.reshape(len(full), 3, -1)[middles].astype(np.float32, copy=False)
            return np.concatenate([rows[corners], (weights[:, None] @ inside)[:, 0]], dtype=np.float32)

        self._probes = at_probes(full.points.reshape(-1, 3))
        self._strewn = _strewn(full)  # these count for the shape alone
        self._hashes = np.sort(row_hashes(full.positions[used]))
        self._values = {each.name: each.shown(at_probes(values[each.name])) for each in self._channels}
        triangles = np.r_[corners // 3, middles]
        self._facing = full.area_vectors[triangles]
        coordinates = (each.name for each in self._channels if each.kind is Kind.COORDINATES)
        self._densities = {name: gradients(full, values[name])[triangles] for name in coordinates}

    def measure(self, levels: Sequence[Triangles], same_look: bool = True) -> list[Error]:
        """The finest first. A level of the user's may have its own materials and UVs, so only its shape is compared."""
        probes = [self._inner_points(level) for level in levels]
        points = np.concatenate(probes)
        back = closest(self._full, self._tools.nearest(self._full, points), points)[1]
        errors = []
        rows: Array = np.arange(len(self._probes))
        factors: Array = np.ones(len(rows))
        for level, own in zip(levels, np.split(back, np.cumsum([len(each) for each in probes])[:-1]), strict=True):
            points, count = np.concatenate([self._probes[rows], self._strewn]), len(rows)
            nearest = self._tools.nearest(level, points)
            weights, away = closest(level, nearest, points)
            shape = max(_VERTEX_MARGIN * away[:count].max(), _INNER_MARGIN * max(away[count:].max(), own.max()))
            nearest, weights, away = nearest[:count], weights[:count], away[:count]
            looks = self._look(level, rows, factors, nearest, weights, away) if same_look else (0.0, 0.0, 0.0)
            errors.append(Error(float(shape), *looks))
            if count > _FEW_PROBES and not errors[1:]:
                rows, factors = _thinned(away, level.size)
        return errors

    def _inner_points(self, level: Triangles) -> Array:
        """Where a level is likely to be farthest from the full mesh."""
        by_length = np.argsort(-level.edge_squares.sum(axis=0))
        # A short triangle lies near its corners, which are probed or are the full mesh's own.
        longer, longest = (level.points[by_length[:count]] for count in (_MOST_CENTRE_PROBES, _MOST_EDGE_PROBES))
        middles = (longest + longest[:, (1, 2, 0)]).reshape(-1, 3) / 2
        centres = (longer[:, 0] + longer[:, 1] + longer[:, 2]) / 3
        vertices = level.positions[level.corner_of >= 0]
        hashes = row_hashes(vertices)
        moved = vertices[self._hashes.take(np.searchsorted(self._hashes, hashes), mode="clip") != hashes]
        return np.concatenate([middles[np.sort(distinct_rows(middles)[0])], centres, moved, _strewn(level)])

    def _look(
        self, level: Triangles, probes: Array, factors: Array, nearest: Array, weights: Array, away: Array
    ) -> tuple[float, ...]:
        """The errors of look, as `Error` has them. Each of these probes stands for its area times its factor."""
        (wrong_areas, wrong_paint, wrong_in_solid), slide = np.zeros((3, len(nearest))), 0.0
        # Where the nearest point faces the other way, it is on the back of a thin shell or on a part that touches.
        tilts = _angles(self._facing[probes], level.area_vectors[nearest])
        factors = factors * (tilts < math.pi / 2)
        for channel in self._channels:
            rows = level.at_corners(channel.name).astype(np.float32, copy=False).reshape(len(level), 3, -1)
            ours = self._values[channel.name][probes]
            theirs = channel.shown(np.einsum("nk,nkd->nd", weights, rows.take(nearest, axis=0)))
            areas = (self._normal_areas if channel.kind is Kind.DIRECTION else self._areas)[probes] * factors
            if channel.kind is Kind.COORDINATES:
                slid = lengths(ours - theirs) / (self._densities[channel.name][probes] + 1e-5 / self._full.size)
                # Farther than a triangle is wide, it has not slid but is another part of the texture.
                wrong = slid > np.maximum(np.sqrt(2 * level.areas[nearest]) / 2, 3 * away)
                slide = max(slide, weighted_quantile(np.where(wrong, 0, slid), areas, _SLIDE_QUANTILE))
                change = _WRONG_TEXTURE * wrong
            elif channel.kind is Kind.DIRECTION:
                turned, tilted = _angles(ours, theirs), np.bincount(nearest, tilts) / np.bincount(nearest).clip(min=1)
                change = _SHADE_PER_RADIAN * np.maximum(_WITH_THE_SURFACE * turned, turned - 3 * tilted[nearest])
            else:
                change = np.abs(ours - theirs).max(axis=1)
                change = change > 0.01 if channel.kind is Kind.LABEL else change.clip(max=1)
                np.maximum(wrong_paint, areas * (change - _UNSEEN), out=wrong_paint)
            wrong_areas = np.maximum(wrong_areas, areas * (change - _UNSEEN))
            if channel.name in (NORMALS, MATERIALS):
                wrong_in_solid = np.maximum(wrong_in_solid, areas * (change - _UNSEEN))
        look, *others = (_side(level, nearest, each) for each in (wrong_areas, wrong_paint, wrong_in_solid))
        return max(slide, look), *others


def of_foliage(full: Triangles, levels: Sequence[Triangles], tools: Tools) -> list[tuple[float, float]]:
    """For each level, the distance within which most of either surface lies of the other, and the largest one.

    A plant has no outline to speak of. Its cover is checked apart, and a stray leaf does not change its look.
    """
    ours, theirs = _by_area(full), np.concatenate([_by_area(level) for level in levels])
    back = closest(full, tools.nearest(full, theirs), theirs)[1].reshape(len(levels), -1)
    away = np.array([closest(level, tools.nearest(level, ours), ours)[1] for level in levels])
    most = np.maximum(*(np.quantile(each, _MOST_OF_FOLIAGE, axis=1) for each in (away, back)))
    return list(zip(most.tolist(), (_INNER_MARGIN * np.c_[away, back].max(axis=1)).tolist(), strict=True))


def _by_area(mesh: Triangles) -> Array:
    """Points that are strewn evenly over the surface."""
    totals, count = mesh.areas.cumsum(), _FOLIAGE_PROBES
    triangles = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
    return np.einsum("nk,nkd->nd", np.resize(_STREWN_WEIGHTS, (count, 3)), mesh.points[triangles])


def _side(level: Triangles, nearest: Array, wrong_areas: Array) -> float:
    """The side of a square that holds what is wrong within one triangle of the level."""
    by_triangle = np.bincount(nearest, wrong_areas, len(level))
    typical = dot(by_triangle, level.areas) / max(level.area, 1e-300)
    return max(1.5 * math.sqrt(typical), 0.75 * math.sqrt(by_triangle.max()))


def _thinned(away: Array, size: float) -> tuple[Array, Array]:
    """The probes that coarser levels need, and for how many each stands, by their distances from the first level.

    What that level has kept, and what it is farthest from, mark the features. A sample does for the rest.
    """
    is_feature = (away < 1e-7 * size) | (away > np.quantile(away, 0.95))
    rows = np.flatnonzero(is_feature | (np.arange(len(away)) % _THINNING == 0))
    return rows, np.where(is_feature[rows], 1, _THINNING)


def _strewn(mesh: Triangles) -> Array:
    """Points within the triangles, the more the longer they are. A long one may span a gap in the other mesh."""
    totals = mesh.edge_squares.sum(axis=0).cumsum(dtype=np.float64)
    count = min(4 * len(mesh), _MOST_STREWN)
    triangles = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
    return np.einsum("nk,nkd->nd", _STREWN_WEIGHTS[:count], mesh.points[triangles])


def closest(mesh: Triangles, triangles: Array, points: Array) -> tuple[Array, Array]:
    """The closest point to each point on its triangle, as (n, 3) weights of the corners, and its distance."""
    # With the points along the last axis, numpy is twice as fast.
    corners = mesh.points.take(triangles, axis=0).transpose(1, 2, 0).astype(np.float64, order="C")
    first, second, offset = corners[1] - corners[0], corners[2] - corners[0], points.T - corners[0]
    aa, ab, bb, pa, pb = (
        np.einsum("dn,dn->n", x, y)
        for x, y in ((first, first), (first, second), (second, second), (offset, first), (offset, second))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        squared_area = aa * bb - ab * ab
        u, v = (bb * pa - ab * pb) / squared_area, (aa * pb - ab * pa) / squared_area
        outside = np.flatnonzero(~((u >= 0) & (v >= 0) & (u + v <= 1)))
        aa, ab, bb, pa, pb = (each[outside] for each in (aa, ab, bb, pa, pb))
        # The nearest point of each of the three edges, and then the nearest of those. `fmax` drops any NaN.
        s, t, r = np.fmin(np.fmax([pa / aa, pb / bb, (pb - pa + aa - ab) / (aa + bb - 2 * ab)], 0), 1)
    us, vs = np.array([s, 0 * s, 1 - r]), np.array([0 * t, t, r])
    best = (us * (us * aa + 2 * (vs * ab - pa)) + vs * (vs * bb - 2 * pb)).argmin(axis=0), np.arange(len(outside))
    u[outside], v[outside] = us[best], vs[best]
    apart = offset - u * first - v * second
    return np.stack([1 - u - v, u, v], axis=1, dtype=np.float32), np.sqrt(np.einsum("dn,dn->n", apart, apart))


def _angles(first: Array, second: Array) -> Array:
    cosines = np.einsum("nd,nd->n", first, second) / np.maximum(lengths(first) * lengths(second), 1e-30)
    return np.arccos(cosines.clip(-1, 1))
