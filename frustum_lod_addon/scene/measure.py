"""The bounds and the weight of what an object draws."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array, extent
from ..core.boxes import Boxes
from . import bulk
from .clouds import record

UNKNOWN = np.full((2, 3), np.nan)


@dataclass
class Measure:
    bounds: Array  # (2, 3), in the object's own space
    counts: Array  # triangles, points
    has_instances: bool = False


def own_bounds(obj: Any) -> Array:
    box = obj.bound_box
    return np.array([box[0][:], box[6][:]])


def instance_bounds(obj: Any) -> Array:
    return UNKNOWN if _reaches_beyond(obj) else own_bounds(obj)


def counts_of(data: Any) -> tuple[int, int]:
    """Triangles and points. The vertices of a mesh count as points when it has nothing else."""
    if isinstance(data, bpy.types.Mesh):
        return bulk.triangle_count(data), 0 if len(data.edges) else len(data.vertices)
    return 0, len(data.points) if isinstance(data, bpy.types.PointCloud) else 0


def instancers(depsgraph: bpy.types.Depsgraph) -> set[Any]:
    return {each.parent.original for each in depsgraph.object_instances if each.is_instance}


def count_instances(objects: set[Any], depsgraph: bpy.types.Depsgraph) -> dict[str, int]:
    instances = (each for each in depsgraph.object_instances if each.is_instance and each.parent.original in objects)
    triangles = [counts_of(each.object.data)[0] for each in instances]
    return {"count": len(triangles), "triangles": sum(triangles)}


def with_instances(objects: list[Any], depsgraph: bpy.types.Depsgraph) -> dict[int, Measure]:
    """Measure objects together with all that they scatter, by session uid.

    They must be visible: Blender lists no instances for a hidden object.
    """
    owners = {obj.session_uid: obj.evaluated_get(depsgraph) for obj in objects if not record.is_cloud(obj)}
    clouds = {obj.session_uid: _of_cloud(obj) for obj in objects if record.is_cloud(obj)}
    shapes: dict[int, tuple[Array, tuple[int, int]]] = {}
    placements: dict[int, dict[int, array[float]]] = defaultdict(lambda: defaultdict(lambda: array("f")))
    for instance in depsgraph.object_instances if owners else ():
        parent = instance.parent
        if parent is None or (uid := parent.original.session_uid) not in owners:
            continue
        source = instance.object
        data = source.data
        if data is None:
            continue
        key = data.as_pointer()
        if key not in shapes:
            shapes[key] = (instance_bounds(source), counts_of(data))
        matrix: Any = instance.matrix_world
        placements[uid][key].extend((*matrix[0], *matrix[1], *matrix[2]))
    return clouds | {
        uid: _combine(owner, [(*shapes[key], rows) for key, rows in placements[uid].items()])
        for uid, owner in owners.items()
    }


def _of_cloud(obj: Any) -> Measure:
    """The whole file, not what is loaded. A further modifier could move the points anywhere."""
    return Measure(
        record.bounds(obj.data) if len(obj.modifiers) <= 1 else UNKNOWN, np.array([0, record.count(obj.data)])
    )


def _combine(owner: Any, parts: list[tuple[Array, tuple[int, int], "array[float]"]]) -> Measure:
    counts = np.array(counts_of(owner.data))
    world = np.array(owner.matrix_world, dtype=np.float64)
    invertible = np.isfinite(world).all() and np.linalg.det(world) != 0
    to_local = np.linalg.inv(world) if invertible else np.full((4, 4), np.nan)
    empty = owner.type == "EMPTY" or (owner.type == "MESH" and not owner.data.vertices)
    corners = [] if empty else [own_bounds(owner)]
    for bounds, each, rows in parts:
        matrices = to_local[:3, :3] @ np.frombuffer(rows, np.float32).reshape(-1, 3, 4)
        matrices[:, :, 3] += to_local[:3, 3]
        boxes = Boxes.placed(bounds[None], matrices)
        half = np.abs(boxes.axes).sum(axis=1)
        corners += [extent(boxes.centres - half), extent(boxes.centres + half)]
        counts += np.array(each) * len(boxes)
    if _reaches_beyond(owner) or not corners:
        return Measure(UNKNOWN, counts, bool(parts))
    return Measure(extent(np.concatenate(corners)), counts, bool(parts))


def _reaches_beyond(obj: Any) -> bool:
    """Lights act at a distance. Hair and dots are drawn with no instances, outside the bounds."""
    return obj.type in ("LIGHT", "LIGHT_PROBE") or any(
        system.settings.render_type not in ("OBJECT", "COLLECTION") or system.settings.display_method != "RENDER"
        for system in obj.particle_systems
    )
