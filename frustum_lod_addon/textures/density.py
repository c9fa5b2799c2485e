"""How densely an image lies on a surface."""

from typing import Any

import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk, shading
from ..core.arrays import Array, lengths
from ..simplify.triangles import MATERIALS

TRIANGLES = 4096
# The areas of so many triangles are worked out within the processor's cache.
_AT_ONCE = 1 << 14


def reach(steps: Array, mapping: Array, stretched: float) -> float:
    """How long the image's side is, in the mesh's units. On this share of the surface it is longer still."""
    rates = np.linalg.svd(mapping[:, :2] @ steps, compute_uv=False)[:, 1]
    # A face that takes its colour from one spot needs no more texels than the rest.
    return float(1 / np.quantile(rates[rates > 1e-12], stretched)) if (rates > 1e-12).any() else 0.0


def uv_triangles(mesh: Mesh, slot: int, uv_map: str) -> tuple[Array, Array]:
    """For triangles drawn evenly by area: their (n, 3, 2) UVs, and how those change along two unit directions."""
    corners = bulk.read(mesh.loop_triangles, "loops", np.int32, 3)
    numbers, faces = mesh.attributes.get(MATERIALS), bulk.read(mesh.loop_triangle_polygons, "value", np.int32)
    slots = attributes.read(numbers)[faces] if numbers else 0 * faces
    corners = corners.compress(slots.clip(0, max(len(mesh.materials) - 1, slot)) == slot, axis=0)
    positions, vertices = np.nan_to_num(bulk.positions(mesh)), bulk.corner_vertices(mesh)

    def edges_of(some: Array) -> Array:
        points = positions.take(vertices.take(some), axis=0)
        return points[:, 1:] - points[:, :1]

    batches = map(edges_of, np.array_split(corners, len(corners) // _AT_ONCE + 1))
    totals = np.concatenate([lengths(np.cross(each[:, 0], each[:, 1])) for each in batches]).cumsum(dtype=np.float64)
    layer: Any = mesh.attributes.get(uv_map or shading.default_names(mesh)[0])
    if not (totals.any() and layer and (layer.data_type, layer.domain) == ("FLOAT2", "CORNER")):
        return np.empty((0, 3, 2)), np.empty((0, 2, 2))
    rows = np.searchsorted(totals, (np.arange(TRIANGLES) + 0.5) / TRIANGLES * totals[-1])
    uvs = np.nan_to_num(attributes.read(layer)[corners[rows]])
    in_plane = np.linalg.qr(edges_of(corners[rows[::4]]).transpose(0, 2, 1), mode="r")
    return uvs, (uvs[::4, 1:] - uvs[::4, :1]).transpose(0, 2, 1) @ np.linalg.pinv(in_plane)
