"""How much of the picture a mesh covers, seen from all sides."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .tools import Tools
from .triangles import MATERIALS, Triangles

_SIDES = 16


def _bases() -> Array:
    """(sides, 3, 3): each direction, and two across it. They spiral evenly over half a sphere."""
    heights, angles = (np.arange(_SIDES) + 0.5) / _SIDES, np.arange(_SIDES) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    forward = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=1)
    across = np.stack([-np.sin(angles), np.cos(angles), 0 * angles], axis=1)
    return np.stack([forward, across, np.cross(forward, across)], axis=1)


_BASES = _bases()


class Cover:
    def __init__(self, full: Triangles, tools: Tools, rays_per_side: int, opacities: Sequence[float]) -> None:
        """`opacities` has, for each material, the share of its surface that is not cut out."""
        cells = np.indices((rays_per_side,) * 2).reshape(2, -1).T
        self._grid = (cells + np.random.default_rng(0).random((_SIDES, *cells.shape))) / rays_per_side
        self._tools, self._opacities = tools, opacities
        self._full = self._of(full)

    def share(self, level: Triangles) -> float:
        """The level's cover, over the full mesh's."""
        return self._of(level) / self._full if self._full else 1.0

    def _of(self, mesh: Triangles) -> float:
        columns = np.ascontiguousarray(mesh.positions[mesh.corner_of >= 0].T)
        along = (np.einsum("kd,dn->kn", basis, columns) for basis in _BASES.astype(np.float32))
        bounds = np.array([(each.min(axis=1), each.max(axis=1)) for each in along], np.float64)
        low, spans = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
        depths = np.broadcast_to(low[:, None, :1] - mesh.size, (*self._grid.shape[:2], 1))
        starts = np.dstack([depths, low[:, None, 1:] + self._grid * spans[:, None, 1:]])
        directions = np.repeat(_BASES[:, 0], self._grid.shape[1], axis=0)
        hits = self._tools.hits(_solid_part(mesh, self._opacities), (starts @ _BASES).reshape(-1, 3), directions)
        return float((hits.reshape(_SIDES, -1).mean(axis=1) * spans[:, 1] * spans[:, 2]).sum())


def _solid_part(mesh: Triangles, opacities: Sequence[float]) -> Triangles:
    """Each cut-out triangle, shrunk to the share of it that is opaque."""
    if min(opacities, default=1) == 1:
        return mesh
    numbers = mesh.attributes[MATERIALS].values if MATERIALS in mesh.attributes else np.zeros(len(mesh), np.int32)
    scales = np.sqrt(np.take(opacities, numbers, mode="clip"), dtype=np.float32)[:, None, None]
    centres = mesh.points.mean(axis=1, keepdims=True)
    points = (centres + (mesh.points - centres) * scales).reshape(-1, 3)
    return Triangles(points, np.arange(len(points), dtype=np.int32).reshape(-1, 3), {})
