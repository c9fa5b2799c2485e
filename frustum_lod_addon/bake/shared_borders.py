"""The vertices at which one object's open border meets another's. If either moved them, a crack would open."""

import numpy as np
from bpy.types import Mesh

from ..blender import bulk
from ..core.arrays import Array, transform
from ..simplify.triangles import row_hashes
from .mesh_groups import Group
from .shots import Shot

# Of the largest coordinate: about a hundred steps of single precision.
_NEAR = 2.0**-16
# Among more places than this, meshes are scattered rather than laid edge to edge.
_MOST_POINTS = 2_000_000


def find(shot: Shot, groups: list[Group]) -> dict[Group, Array]:
    """For the groups that have any, their places in the mesh's own space."""
    placed: list[tuple[Group, Array, Array]] = []
    rows, matrices = shot.placed
    order = np.argsort(rows, kind="stable")
    for group in groups if len(rows) > 1 else ():
        spans = zip(*(np.searchsorted(rows[order], group.rows, side) for side in ("left", "right")), strict=True)
        own, border = np.concatenate([order[start:end] for start, end in spans]), _border(group.mesh)
        if 0 < len(own) * len(border) <= _MOST_POINTS:
            placed += [(group, border, np.nan_to_num(transform(matrices[part], border))) for part in own]
    if len(placed) < 2:
        return {}
    points = np.concatenate([each for _, _, each in placed])
    owners = np.repeat(np.arange(len(placed)), [len(each) for _, _, each in placed])
    is_shared = np.zeros(len(points), bool)
    # Two points that straddle a line of one grid share a cell of the other.
    for offset in (0.27, 0.77):
        cells = row_hashes(np.floor(points / (_NEAR * np.abs(points).max() + 1e-30) + offset))
        _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
        is_shared |= np.bincount(inverse, owners != owners[first][inverse])[inverse] > 0
    found: dict[Group, Array] = {}
    masks = np.split(is_shared, np.flatnonzero(np.diff(owners)) + 1)
    for (group, _, _), mask in zip(placed, masks, strict=True):
        found[group] = found.get(group, False) | mask
    return {group: border[found[group]] for group, border, _ in placed if found[group].any()}


def _border(mesh: Mesh) -> Array:
    uses = np.bincount(bulk.corner_edges(mesh), minlength=len(mesh.edges))
    if not (uses == 1).any():
        return np.empty((0, 3), np.float32)
    return bulk.positions(mesh)[np.unique(bulk.edge_vertices(mesh)[uses == 1])]
