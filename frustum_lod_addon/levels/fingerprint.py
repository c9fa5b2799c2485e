"""What identifies a mesh's geometry. Levels belong to a fingerprint, so an edit loses them and undo finds them."""

import zlib

import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk

# Stored levels are found by their fingerprint, so what it covers must not change.
COVERED = ("FLOAT", "INT", "BOOLEAN", "FLOAT2", "FLOAT_VECTOR", "FLOAT_COLOR", "BYTE_COLOR")
# Blender versions differ in whether these are attributes.
_IGNORED = ("custom_normal", "uv_seam", "freestyle_edge", "freestyle_face")


def size_of(mesh: Mesh) -> str:
    """The start of the fingerprint, which costs nothing."""
    return f"{len(mesh.vertices)}-{len(mesh.loops)}-{len(mesh.polygons)}"


def of(mesh: Mesh) -> str:
    """Selection and hiding do not count, and neither does an attribute that is zero throughout."""
    shape = zlib.crc32(bulk.corner_vertices(mesh).data, zlib.crc32(bulk.positions(mesh).data))
    look = 0
    for name, attribute in sorted(mesh.attributes.items()):
        if attribute.data_type in COVERED and not name.startswith(".") and name not in ("position", *_IGNORED):
            values = attributes.read(attribute)
            if values.any():
                look = zlib.crc32(values.data, zlib.crc32(name.encode(), look))
    if not mesh.has_custom_normals:
        return f"{size_of(mesh)}-{shape:08x}{look:08x}"
    # Rounded, since Blender versions differ in their last digits.
    normals = np.rint(bulk.read(mesh.corner_normals, "vector", np.float32, 3) * 64).astype(np.int8)
    return f"{size_of(mesh)}-{shape:08x}{look:08x}{zlib.crc32(normals.data):08x}"
