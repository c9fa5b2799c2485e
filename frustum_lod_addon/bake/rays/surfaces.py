"""The surfaces at which rays are cast: those that are large on screen for their triangles, as walls and mirrors are."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils.bvhtree import BVHTree

from ...blender import bulk, finishes
from ...core.arrays import Array, normalised, transform
from ...core.beams import Beams
from ..parts import WHOLE, Parts

_MOST_SOLID, _MOST_SHINY, _MOST_PARTS = 30_000, 60_000, 3000
_FEWEST_PIXELS = 8
# A ray leaves its surface by this share of the size of its coordinates, which the tree holds in single precision.
_CLEARANCE = 1e-5


@dataclass(frozen=True)
class Faces:
    points: Array  # (n, 3, 3)
    normals: Array  # (n, 3, 3): for shading, at the corners
    owners: Array  # the part of each
    ior: Array
    blur: Array


class Surface:
    def __init__(self, pieces: list[Faces]) -> None:
        none = Faces(np.empty((0, 3, 3)), np.empty((0, 3, 3)), np.empty(0, np.int64), np.empty(0), np.empty(0))
        self.faces = Faces(*map(np.concatenate, zip(*(vars(each).values() for each in (none, *pieces)), strict=True)))
        points = self.faces.points.reshape(-1, 3)
        self._centre = np.median(points, axis=0) if len(points) else np.zeros(3)
        corners = np.arange(len(points)).reshape(-1, 3).tolist()
        self._tree: Any = BVHTree.FromPolygons((points - self._centre).tolist(), corners, all_triangles=True)

    def cast(self, beams: Beams) -> tuple[Array, Array]:
        """The triangle that each hits, and how far away. A miss is -1 and infinite."""
        if not len(self.faces.points):
            return np.full(len(beams), -1), np.full(len(beams), np.inf)
        starts, directions = beams.starts[:, 0] - self._centre, beams.directions[:, 0]
        clearance = _CLEARANCE * (np.abs(starts).max(axis=1) + 10)
        hits = map(self._tree.ray_cast, (starts + directions * clearance[:, None]).tolist(), directions.tolist())
        found = np.array([(-1, np.inf) if hit[2] is None else hit[2:] for hit in hits]).reshape(-1, 2)
        return found[:, 0].astype(np.int64), found[:, 1] + clearance

    def reached(self, beams: Beams, triangles: Array) -> Beams:
        """The beams, from where they hit these triangles."""
        points = self.faces.points[triangles]
        planes = normalised(np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0]))
        return replace(beams.reaching(points[:, 0], planes), owners=self.faces.owners[triangles])

    def leaving(self, beams: Beams, triangles: Array) -> Beams:
        """The beams that these mirrors and glasses send on."""
        beams, faces = self.reached(beams, triangles), self.faces
        points, normals = faces.points[triangles], faces.normals[triangles]
        weights = (beams.starts - points[:, :1]) @ np.linalg.pinv(points[:, 1:] - points[:, :1])
        shading = normalised(normals[:, :1] + weights @ (normals[:, 1:] - normals[:, :1]))
        return replace(beams.turned(shading, faces.ior[triangles]), blur=beams.blur + faces.blur[triangles])


class Surfaces:
    """Of one view layer. `solid` stops rays and `shiny` turns them; a mirror is in both."""

    def __init__(
        self, objects: list[Any], triangles: Array, changing: Collection[Object], depsgraph: Depsgraph
    ) -> None:
        """`triangles` has the count of each object, or 0 for one that must not be used."""
        self._objects, self._triangles, self._changing, self._depsgraph = objects, triangles, changing, depsgraph
        self._layer, self._finish = depsgraph.view_layer, cache(finishes.of)
        self._kinds, self._steady_faces = cache(self._read_kinds), cache(self._read_faces)
        self._keys: list[Any] = [None, None]
        self._instancers = [obj for obj in objects if obj.instance_collection]
        self.solid = self.shiny = Surface([])

    def update(self, parts: Parts, pixels: Array) -> None:
        """`pixels` is how wide each part is on screen."""
        counts = self._triangles[parts.rows]
        usable = (counts > 0) & (counts <= _MOST_SHINY) & (parts.tiles == WHOLE) & (pixels >= _FEWEST_PIXELS)
        best = np.flatnonzero(usable)[np.argsort(-(pixels[usable] ** 2) / counts[usable], kind="stable")][:_MOST_PARTS]
        kinds = np.array([self._kinds(row) for row in parts.rows[best].tolist()], bool).reshape(-1, 3)
        kinds[:, 0] &= self._stop_rays(parts[best])
        made = [self.solid, self.shiny]
        for shiny, most in enumerate((_MOST_SOLID, _MOST_SHINY)):
            chosen = best[kinds[:, shiny]]
            chosen = np.sort(chosen[counts[chosen].cumsum() <= most])
            key = chosen.tobytes(), parts.rows[chosen].tobytes(), parts.matrices[chosen].tobytes()
            if key != self._keys[shiny] or any(self._objects[row] in self._changing for row in parts.rows[chosen]):
                made[shiny] = Surface([self._placed(parts, part, bool(shiny)) for part in chosen.tolist()])
            self._keys[shiny] = key
        self.solid, self.shiny = made

    def are_mirrors(self, rows: Array) -> Array:
        return np.array([self._kinds(row)[2] for row in rows.tolist()], bool)

    def _stop_rays(self, parts: Parts) -> Array:
        own = np.array([self._is_plain(self._objects[row]) for row in parts.rows.tolist()], bool)
        if (own & parts.is_instance).any():
            # An instance inherits from what places it, and its object may be evaluated though it is not rendered.
            inherited = all(map(self._is_plain, self._instancers))
            for part in np.flatnonzero(own & parts.is_instance):
                groups = self._objects[parts.rows[part]].users_collection
                own[part] = inherited and not any(group.hide_render for group in groups)
        return own

    def _is_plain(self, original: Object) -> bool:
        obj, layer = original.evaluated_get(self._depsgraph), self._layer
        is_special = obj.hide_render or obj.is_holdout or obj.is_shadow_catcher or not obj.show_instancer_for_render
        in_layer = original.indirect_only_get(view_layer=layer) or original.holdout_get(view_layer=layer)
        return obj.visible_camera and obj.visible_shadow and not (is_special or in_layer)

    def _finishes(self, row: int) -> list[finishes.Finish]:
        materials = bulk.materials_of(self._objects[row].evaluated_get(self._depsgraph)) or (None,)
        override = self._layer.material_override
        # Not every engine heeds an override, so a surface is opaque only if it is so either way.
        return [
            replace(self._finish(override or each), is_opaque=self._finish(override).is_opaque and own.is_opaque)
            for each in materials
            for own in [self._finish(each)]
        ]

    def _read_kinds(self, row: int) -> Array:
        """Whether any of its materials is opaque, any is polished, and any is a mirror."""
        return np.any([(each.is_opaque, each.shows_sharply, each.is_mirror) for each in self._finishes(row)], axis=0)

    def _placed(self, parts: Parts, part: int, shiny: bool) -> Faces:
        row, matrix = int(parts.rows[part]), parts.matrices[part]
        faces = (self._read_faces if self._objects[row] in self._changing else self._steady_faces)(row, shiny)
        normals = normalised(faces.normals @ np.linalg.pinv(matrix[:3, :3]))
        return Faces(transform(matrix, faces.points), normals, faces.owners + part, faces.ior, faces.blur)

    def _read_faces(self, row: int, shiny: bool) -> Faces:
        mesh, found = bulk.mesh_of(self._objects[row].evaluated_get(self._depsgraph)), self._finishes(row)
        slots = bulk.read(mesh.loop_triangles, "material_index", np.int32).clip(0, len(found) - 1)
        corners = bulk.read(mesh.loop_triangles, "loops", np.int32, 3)
        points = bulk.positions(mesh)[bulk.corner_vertices(mesh)[corners]]
        wanted = np.array([each.shows_sharply if shiny else each.is_opaque for each in found])[slots]
        wanted &= np.isfinite(points).all(axis=(1, 2))
        ior, blur = np.array([(each.ior, each.blur) for each in found])[slots[wanted]].T
        normals = bulk.read(mesh.corner_normals, "vector", np.float32, 3)[corners[wanted]]
        return Faces(points[wanted], normals, np.zeros(len(ior), np.int64), ior, blur)
