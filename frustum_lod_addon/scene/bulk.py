"""Whole arrays out of Blender, one call each."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.arrays import Array


def read(collection: Any, name: str, dtype: DTypeLike, *shape: int) -> Array:
    """`dtype` must be the property's own, or Blender falls back to a slow path."""
    values = np.empty((len(collection), *shape), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def uids(collection: Any) -> Array:
    return read(collection, "session_uid", np.int32)


def matrices(objects: Any, name: str) -> Array:
    # Blender stores columns first.
    return read(objects, name, np.float32, 4, 4).transpose(0, 2, 1)


def positions(data: Any) -> Array:
    """The points of a mesh or point cloud."""
    attribute = data.attributes.get("position")
    return read(attribute.data, "vector", np.float32, 3) if attribute else np.empty((0, 3), np.float32)
