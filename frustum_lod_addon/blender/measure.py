"""The bounds and the weight of what an object draws."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Material, Mesh, Object

from ..core.arrays import Array, extent
from ..core.boxes import Boxes
from . import bulk, instances, render_only

TRIANGLES, POINTS = 0, 1  # the columns of an array of counts
UNKNOWN = np.full((2, 3), np.nan)
_MOST_SAMPLED = 20_000
_LOWEST_AND_HIGHEST = (0, 6)  # among the corners of `bound_box`


@dataclass(eq=False)
class Measure:
    bounds: Array  # (2, 3), in the object's own space
    counts: Array  # triangles, points
    has_instances: bool = False
    node_instances: int = 0


def own_bounds(obj: Object) -> Array:
    box = obj.bound_box
    return np.array([box[corner][:] for corner in _LOWEST_AND_HIGHEST])


def bounds_from_corners(corners: Array) -> Array:
    """The (n, 2, 3) lowest and highest corners, from the (n, 8, 3) values of `bound_box`."""
    return corners[:, _LOWEST_AND_HIGHEST].astype(np.float64)


def instance_bounds(obj: Object) -> Array:
    return UNKNOWN if _reaches_beyond(obj) else own_bounds(obj)


def counts_of(data: Any) -> tuple[int, int]:
    """Triangles and points. The vertices of a mesh count as points when it has nothing else."""
    if isinstance(data, Mesh):
        return bulk.triangle_count(data), 0 if len(data.edges) else len(data.vertices)
    return 0, len(data.points) if isinstance(data, bpy.types.PointCloud) else 0


def with_instances(
    objects: list[Object], depsgraph: Depsgraph, displacing: set[Material], sampled: Collection[Object] = ()
) -> dict[int, Measure]:
    """Measure objects together with all that they scatter, by session uid.

    They must be visible: Blender lists no instances for a hidden object. One that may be `sampled` and has very many
    gets no bounds, and counts that go by the first of them.
    """
    shapes: dict[int, tuple[Array, tuple[int, int]]] = {}
    placements: dict[Object, dict[int, array[float]]] = defaultdict(lambda: defaultdict(lambda: array("f")))
    listed, by_nodes = Counter[Object](), set[Object]()
    for owner, instance in instances.generated_by(set(objects), depsgraph):
        listed[owner] += 1
        if listed[owner] > _MOST_SAMPLED and owner in sampled:
            continue
        source = instance.object
        data = source.data
        if data is None:
            continue
        key = data.as_pointer()
        if key not in shapes:
            # The instance has the materials that are drawn, and only its object has modifiers.
            known = not any(render_only.has_more(obj, displacing) for obj in (source, instance.instance_object))
            shapes[key] = (instance_bounds(source) if known else UNKNOWN, counts_of(data))
        if key not in (own := placements[owner]) and owner.modifiers and instances.is_from_nodes(owner, instance):
            by_nodes.add(owner)
        matrix: Any = instance.matrix_world
        own[key].extend((*matrix[0], *matrix[1], *matrix[2]))
    found = {}
    for obj in objects:
        evaluated = obj.evaluated_get(depsgraph)
        each = found[obj.session_uid] = _combine(evaluated, [(*shapes[key], at) for key, at in placements[obj].items()])
        each.node_instances = listed[obj] * (obj in by_nodes)
        if listed[obj] > _MOST_SAMPLED and obj in sampled:
            surface = counts_of(evaluated.data)
            each.bounds, each.counts = UNKNOWN, surface + (each.counts - surface) * listed[obj] // _MOST_SAMPLED
    return found


def _combine(owner: Any, parts: list[tuple[Array, tuple[int, int], "array[float]"]]) -> Measure:
    counts = np.array(counts_of(owner.data), np.int64)
    world = np.array(owner.matrix_world, dtype=np.float64)
    invertible = np.isfinite(world).all() and np.linalg.det(world) != 0
    to_local = np.linalg.inv(world) if invertible else np.full((4, 4), np.nan)
    empty = owner.type == "EMPTY" or (owner.type == "MESH" and not owner.data.vertices)
    corners = [] if empty else [own_bounds(owner)]
    for bounds, each, rows in parts:
        matrices = to_local[:3, :3] @ np.frombuffer(rows, np.float32).reshape(-1, 3, 4)
        matrices[:, :, 3] += to_local[:3, 3]
        boxes = Boxes.placed(bounds[None], matrices)
        corners += map(extent, boxes.extents())
        counts += np.array(each, np.int64) * len(boxes)
    if _reaches_beyond(owner) or not corners:
        return Measure(UNKNOWN, counts, bool(parts))
    return Measure(extent(np.concatenate(corners)), counts, bool(parts))


def _reaches_beyond(obj: Object) -> bool:
    """Lights act at a distance. Hair and dots are drawn with no instances, outside the bounds."""
    return obj.type in ("LIGHT", "LIGHT_PROBE") or instances.draws_strands(obj)
