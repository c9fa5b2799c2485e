"""The opaque triangles of the meshes that may hide others. A mesh is read when it is first large on screen."""

import math
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material

from ...blender import bulk, opacity
from ...core.arrays import Array, ragged_range
from ...levels import eligibility
from ...levels.chains import Catalogue, LevelMesh, StoredMesh
from ...levels.reasons import Reason
from ...simplify.triangles import MATERIALS, Triangles
from .parts import ViewportParts

UNREAD, NONE = -2, -1
# A triangle must have this share of its mesh's area, which leaves none of a dense scan.
_SMALLEST_SHARE = 1 / 20_000
# The most triangles of a mesh that is read at all, and of one that is read while the view moves.
_HEAVIEST, _HEAVIEST_IN_MOTION = 300_000, 2000
# A level with no more error than this share of its size is the same surface, as that of a subdivided wall is.
_SAME_SURFACE = 1e-5
_POSED = (Reason.SHAPE_KEYS, Reason.DEFORMING_PARENT, Reason.DEFORMING_MODIFIER)
_KEY_SPAN = 1000  # above the logarithm of any area


class Occluders:
    """It holds for one state of the scene's meshes and materials. Places do not matter."""

    def __init__(self, parts: ViewportParts, catalogue: Catalogue) -> None:
        table, self._parts, self._catalogue = parts.table, parts, catalogue
        self.version = table.versions.now
        self.of_shapes: Array = np.full(parts.shape_count, UNREAD)  # the number of each one's triangles
        self.of_shapes[np.flatnonzero((table.meshes == 0) | table.emits | table.is_cloud | table.is_line)] = NONE
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._triangles: list[tuple[Array, Array]] = []  # of each mesh, the largest first, with their areas
        self.is_closed: list[bool] = []  # for each mesh
        self._packed: tuple[Array, Array, Array] | None = None
        self._is_opaque = cache(_is_opaque)

    def read(self, indices: Array, depsgraph: Depsgraph, in_motion: bool) -> Array:
        """The numbers for these parts."""
        shapes, triangles = self._parts.shapes[indices], self._parts.triangles[indices]
        is_due = (self.of_shapes[shapes] == UNREAD) & (triangles <= (_HEAVIEST_IN_MOTION if in_motion else np.inf))
        for number, part in dict(zip(shapes[is_due].tolist(), indices[is_due].tolist(), strict=True)).items():
            self.of_shapes[number] = self._number(part, depsgraph) if self._parts.triangles[part] else NONE
        return self.of_shapes[shapes]

    def larger_than(self, numbers: Array, areas: Array, most: int) -> tuple[Array, Array, Array]:
        """The triangles of these meshes that have these areas or more: which mesh each is of, its corners, its area."""
        if self._packed is None:
            corners, sizes = (np.concatenate(each) for each in zip(*self._triangles, strict=True))
            meshes = np.repeat(np.arange(len(self._triangles)), [len(each) for each, _ in self._triangles])
            self._packed = corners, sizes, _keys(meshes, sizes)
        corners, sizes, keys = self._packed
        starts, ends = (np.searchsorted(keys, _keys(numbers, each), "right") for each in (np.inf, areas))
        counts = np.minimum(ends - starts, (most - (ends - starts).cumsum() + ends - starts).clip(min=0))
        owners, found = ragged_range(starts, starts + counts)
        return owners, corners.take(found, axis=0), sizes[found]

    def _number(self, part: int, depsgraph: Depsgraph) -> int:
        shape = self._parts.shape_of(part, depsgraph)
        obj, chain, opaque = shape.source, shape.chain, tuple(map(self._is_opaque, shape.materials or (None,)))
        # What deforms would have to be read on every frame.
        if not any(opaque) or eligibility.of_surface(obj) in _POSED or bulk.mesh_of(obj).is_editmode:
            return NONE
        source: LevelMesh = shape.tile or StoredMesh(shape.mesh or bulk.mesh_of(obj.evaluated_get(depsgraph)))
        if chain >= 0:
            found, size = self._catalogue.chains[chain], math.dist(*self._parts.bounds[part])
            if same := sum(error <= _SAME_SURFACE * size for error in found.errors):
                source = found.levels[same - 1]
        # Blender may free an evaluated mesh, so none is held on to.
        key = source.mesh.as_pointer() if isinstance(source, StoredMesh) else source, opaque
        if key not in self._numbers:
            self._numbers[key] = self._add(source.surface, np.array(opaque)) if source.triangles <= _HEAVIEST else NONE
        return self._numbers[key]

    def _add(self, surface: Triangles, opaque: Array) -> int:
        corners, areas = surface.points, np.nan_to_num(surface.areas)
        wanted = areas > _SMALLEST_SHARE * areas.sum()
        if MATERIALS in surface.attributes:
            wanted &= opaque.take(surface.attributes[MATERIALS].values, mode="clip")
        else:
            wanted &= opaque[0]
        if not len(rows := np.flatnonzero(wanted)):
            return NONE
        rows = rows[np.argsort(-areas[rows], kind="stable")]
        self._triangles.append((corners[rows], areas[rows]))
        self.is_closed.append(bool(opaque.all()) and not len(surface.border()))
        self._packed = None
        return len(self._triangles) - 1


def _keys(meshes: Array, areas: Any) -> Array:
    """They rise with the mesh's number, and within one mesh as the area falls."""
    return meshes * _KEY_SPAN - np.log(np.clip(areas, 1e-100, 1e100, dtype=np.float64))


def _is_opaque(material: Material | None) -> bool:
    """Solid shading goes by the material's viewport colour, and the others by its nodes."""
    return material is None or (material.diffuse_color[3] == 1 and opacity.is_opaque(material))
