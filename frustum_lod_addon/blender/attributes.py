"""Geometry attributes as arrays. One table says how each data type is read, written and passed between nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Mesh
from numpy.typing import ArrayLike, DTypeLike

from ..core.arrays import Array
from . import bulk


@dataclass(frozen=True)
class DataType:
    field: str  # the property of an element that holds its value
    dtype: DTypeLike
    shape: tuple[int, ...]
    socket: str  # the type of node socket that carries it


TYPES = {
    "FLOAT": DataType("value", np.float32, (), "Float"),
    "INT": DataType("value", np.int32, (), "Int"),
    "BOOLEAN": DataType("value", bool, (), "Bool"),
    "INT16_2D": DataType("value", np.int16, (2,), "Vector"),  # as custom normals are stored
    "FLOAT2": DataType("vector", np.float32, (2,), "Vector"),
    "FLOAT_VECTOR": DataType("vector", np.float32, (3,), "Vector"),
    "FLOAT_COLOR": DataType("color", np.float32, (4,), "Color"),
    "BYTE_COLOR": DataType("color_srgb", np.float32, (4,), "Color"),
    "FLOAT4X4": DataType("value", np.float32, (4, 4), "Matrix"),
}


def read(attribute: Any) -> Array:
    kind = TYPES[attribute.data_type]
    return bulk.read(attribute.data, kind.field, kind.dtype, *kind.shape)


def write(mesh: Mesh, name: str, data_type: Any, values: ArrayLike, domain: Any = "POINT") -> None:
    """Fill an attribute, adding it if the mesh has none of this name."""
    kind = TYPES[data_type]
    attribute: Any = mesh.attributes.get(name) or mesh.attributes.new(name, data_type, domain)
    bulk.write(attribute.data, kind.field, np.ascontiguousarray(values, kind.dtype))
