"""Whole arrays out of Blender, one call each."""

import math
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object
from numpy.typing import DTypeLike

from ..core.arrays import Array

_UNSIGNED = ("loops", "loop_start", "vertices")


def read(collection: Any, name: str, dtype: DTypeLike, *shape: int, count: int | None = None) -> Array:
    """One property of every item. `dtype` must be the property's own, or Blender falls back to a slow path."""
    values = np.empty((len(collection) if count is None else count, *shape), dtype)
    collection.foreach_get(name, _as_buffer(name, values))
    return values


def write(collection: Any, name: str, values: Array) -> None:
    collection.foreach_set(name, _as_buffer(name, values))


def _as_buffer(name: str, values: Array) -> Array:
    """Blender copies integers whole only if they have its very C type. On Windows, `np.int32` is a long."""
    flat = values.ravel()
    return flat.view(np.uintc if name in _UNSIGNED else np.intc) if flat.dtype == np.int32 else flat


def differing_rows(first: Array, second: Array) -> Array:
    """A mask of the rows in which two arrays differ. This is faster than `any` along an axis."""
    mask = np.zeros(len(first), bool)
    mask[np.flatnonzero(first != second) // math.prod(first.shape[1:])] = True
    return mask


def mesh_of(obj: Object) -> Mesh:
    """The data of an object that is known to be a mesh."""
    return cast(Mesh, obj.data)


def uids(collection: Any) -> Array:
    return read(collection, "session_uid", np.int32)


def positions(data: Any) -> Array:
    """The points of a mesh or point cloud."""
    attribute = data.attributes.get("position")
    return read(attribute.data, "vector", np.float32, 3) if attribute else np.empty((0, 3), np.float32)


def corner_vertices(mesh: Mesh) -> Array:
    attribute: Any = mesh.attributes.get(".corner_vert")
    return read(attribute.data, "value", np.int32) if attribute else read(mesh.loops, "vertex_index", np.int32)


def corner_edges(mesh: Mesh) -> Array:
    attribute: Any = mesh.attributes.get(".corner_edge")
    return read(attribute.data, "value", np.int32) if attribute else read(mesh.loops, "edge_index", np.int32)


def edge_vertices(mesh: Mesh) -> Array:
    attribute: Any = mesh.attributes.get(".edge_verts")
    return read(attribute.data, "value", np.int32, 2) if attribute else read(mesh.edges, "vertices", np.int32, 2)


def loose_edges(mesh: Mesh) -> Array:
    """A mask of the edges of no face."""
    loose = np.ones(len(mesh.edges), bool)
    loose[corner_edges(mesh)] = False
    return loose


def triangle_count(mesh: Mesh) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)


def copy_of(evaluated: Object, depsgraph: Depsgraph) -> Any:
    """A new mesh of what an evaluated object draws."""
    return bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=depsgraph)


def plain_copy_of(instance: Any) -> Any:
    """A new mesh of what an instance draws. Unlike `copy_of`, it evaluates nothing again."""
    return bpy.data.meshes.new_from_object(instance)


def materials_of(obj: Object) -> tuple[Any, ...]:
    if not obj.is_evaluated:
        return tuple([slot.material for slot in obj.material_slots[:]])  # a slice is quicker to walk
    return tuple(slot.material and slot.material.original for slot in obj.material_slots)


def drawn_materials(obj: Object, depsgraph: Depsgraph) -> tuple[Any, ...]:
    """Only these modifiers bring materials of their own. Asking an evaluated object would have it subdivided."""
    brings = any(modifier.type in ("NODES", "BOOLEAN", "MESH_SEQUENCE_CACHE") for modifier in obj.modifiers)
    return materials_of(obj.evaluated_get(depsgraph) if brings else obj)


def is_reshaped(obj: Object) -> bool:
    """Whether a mesh object draws something other than its stored mesh."""
    return bool(obj.modifiers or mesh_of(obj).shape_keys)


def drawn_mesh(obj: Object, depsgraph: Depsgraph) -> Any:
    """What the object draws, or None if the depsgraph does not know."""
    evaluated = obj.evaluated_get(depsgraph)
    return obj.data if not is_reshaped(obj) else evaluated.data if evaluated.is_evaluated else None
