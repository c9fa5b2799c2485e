"""What identifies a mesh's geometry. Levels belong to a fingerprint, so an edit loses them and undo finds them."""

import zlib
from typing import Any

import numpy as np

from .. import bulk

_FIELDS: dict[str, tuple[Any, ...]] = {
    "FLOAT": ("value", np.float32),
    "INT": ("value", np.int32),
    "BOOLEAN": ("value", bool),
    "FLOAT2": ("vector", np.float32, 2),
    "FLOAT_VECTOR": ("vector", np.float32, 3),
    "FLOAT_COLOR": ("color", np.float32, 4),
    "BYTE_COLOR": ("color_srgb", np.float32, 4),
}
# Blender versions differ in whether these are attributes.
_IGNORED = ("custom_normal", "uv_seam", "freestyle_edge", "freestyle_face")


def size_of(mesh: Any) -> str:
    """The start of the fingerprint, which costs nothing."""
    return f"{len(mesh.vertices)}-{len(mesh.loops)}-{len(mesh.polygons)}"


def of(mesh: Any) -> str:
    """Selection and hiding do not count, and neither does an attribute that is zero throughout."""
    shape = zlib.crc32(bulk.corner_vertices(mesh).data, zlib.crc32(bulk.positions(mesh).data))
    look = 0
    for name, attribute in sorted(mesh.attributes.items()):
        if attribute.data_type in _FIELDS and not name.startswith(".") and name not in ("position", *_IGNORED):
            values = bulk.read(attribute.data, *_FIELDS[attribute.data_type])
            if values.any():
                look = zlib.crc32(values.data, zlib.crc32(name.encode(), look))
    return f"{size_of(mesh)}-{shape:08x}{look:08x}"
