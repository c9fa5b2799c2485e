"""Move a level's vertices onto the full mesh's own. Decimate blends UVs and normals, and these then become exact."""

import numpy as np

from ..core.arrays import ragged_range
from . import channels
from .tools import Tools
from .triangles import Triangles


def snapped(level: Triangles, full: Triangles, tools: Tools) -> Triangles:
    candidates = full.indices[tools.nearest(full, level.positions)]
    distances = np.linalg.norm(full.positions[candidates] - level.positions[:, None], axis=2)
    vertices = candidates[np.arange(len(candidates)), distances.argmin(axis=1)][level.indices]

    # On a seam a vertex has several values. Each corner takes the one that is most like its own.
    order = np.argsort(full.indices.ravel(), kind="stable")
    starts = np.searchsorted(full.indices.ravel()[order], np.arange(len(full.positions) + 1))
    owners, places = ragged_range(starts[vertices.ravel()], starts[vertices.ravel() + 1])
    corners, unlikeness = order[places], np.zeros(len(owners))
    for name in (each.name for each in channels.of(full)):
        steps = full.at_corners(name)[corners].astype(np.float32) - level.at_corners(name)[owners]
        unlikeness += np.einsum("nd,nd->n", steps, steps)
    best = np.lexsort((unlikeness, owners))[np.searchsorted(owners, np.arange(vertices.size))]
    return full.subset(corners[best].reshape(-1, 3)[(vertices != vertices[:, (1, 2, 0)]).all(axis=1)])
