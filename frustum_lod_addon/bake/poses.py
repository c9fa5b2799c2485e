"""The objects that deform, and the poses of the shot in which a lighter mesh would be farthest off."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ..blender import bulk, nodes
from ..blender.dependencies import Dependencies
from ..blender.shading import Shading
from ..core.arrays import Array, lengths
from ..levels import eligibility

# A lighter mesh is not worth keeping poses for.
_FEWEST_TRIANGLES = 2000
_MOST_POSES = 8


@dataclass
class Figure:
    """An object as it is first seen, and the poses that differ most."""

    mesh: Mesh
    poses: list[Array] = field(default_factory=list)

    def note(self, pose: Array) -> None:
        if not any(np.array_equal(pose, known) for known in self.poses):
            self.poses.append(pose)
        if len(self.poses) > _MOST_POSES:
            self.poses = [self.poses[0], *self.most_different(_MOST_POSES - 1)]

    def most_different(self, count: int) -> list[Array]:
        """Each as far as can be from the first pose, and from those before it."""
        chosen, gaps = [0], np.full(len(self.poses), np.inf)
        for _ in range(min(count, len(self.poses) - 1)):
            gaps = np.minimum(gaps, [np.abs(pose - self.poses[chosen[-1]]).max() for pose in self.poses])
            chosen.append(int(gaps.argmax()))
        return [self.poses[number] for number in chosen[1:]]


class Poses:
    def __init__(self, dependencies: Dependencies, shading: Shading) -> None:
        self.modifiers: dict[Any, Any] = {}  # by object: the Subdivision that ends its stack
        self.cages: dict[Any, Mesh] = {}  # by object: what goes into that modifier, in the most bent pose
        self.figures: dict[Any, Figure] = {}  # by object, of those that a rig or shape keys alone deform
        self._bends: dict[Any, float] = {}
        self._posed = []
        for obj in (obj for obj in bpy.data.objects if obj.type == "MESH" and (obj.modifiers or obj.data.shape_keys)):
            if not eligibility.of_object(obj) or eligibility.for_changing_in_bake(obj, dependencies):
                continue
            needs = shading.needs(bulk.materials_of(obj))
            is_heavy = bulk.triangle_count(bulk.mesh_of(obj)) >= _FEWEST_TRIANGLES
            is_smooth = not (eligibility.of_materials(needs) or eligibility.is_adaptive(obj) or obj.particle_systems)
            modifier = is_smooth and _last_subdivision(obj)
            if modifier and not eligibility.for_less_subdivision(obj, modifier, is_still=False):
                self.modifiers[obj] = modifier
            elif is_heavy and not eligibility.for_posed_levels(obj, needs):
                self._posed.append(obj)

    def note(self, depsgraph: Depsgraph) -> None:
        for obj in self._posed:
            if (posed := obj.evaluated_get(depsgraph)).is_evaluated:
                if obj not in self.figures:
                    self.figures[obj] = Figure(bulk.plain_copy_of(posed))
                self.figures[obj].note(np.nan_to_num(bulk.positions(posed.data)))
        for obj in self.modifiers:
            posed = obj.evaluated_get(depsgraph)
            if posed.is_evaluated and (bend := _bend(posed.data)) > self._bends.get(obj, 0):
                if obj in self.cages:
                    bpy.data.meshes.remove(self.cages[obj])
                self.cages[obj], self._bends[obj] = bulk.plain_copy_of(posed), bend


def _last_subdivision(obj: Object) -> Any:
    shown: list[Any] = [each for each in obj.modifiers if each.show_render and nodes.kind_of(each) != nodes.SHADING]
    return shown[-1] if shown and shown[-1].type == "SUBSURF" and shown[-1].render_levels else None


def _bend(mesh: Mesh) -> float:
    """Subdivision moves a vertex towards the mean of its neighbours. This is how far that is, where it is far."""
    if not mesh.polygons:
        return 0.0
    points, edges = bulk.positions(mesh), bulk.edge_vertices(mesh)
    ends, others = edges.ravel(), edges[:, ::-1].ravel()
    sums = np.stack([np.bincount(ends, column[others] - column[ends]) for column in points.T], axis=1)
    return float(np.mean(np.nan_to_num(lengths(sums) / np.bincount(ends).clip(min=1)) ** 4))
