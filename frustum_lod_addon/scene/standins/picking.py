"""From a click on a stand-in to its original."""

from typing import Any

import numpy as np
from bpy_extras import view3d_utils

from . import casting
from .layer import is_ours

# Blender's own click reaches a few pixels beyond the pointer.
_OFFSETS = [(0, 0)] + [(x * r, y * r) for r in (2, 5, 10) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


def original_at(view_layer: Any, region: Any, x: int, y: int) -> Any:
    """The object whose stand-in is drawn at a pixel of a viewport, or None."""
    scene = view_layer.id_data
    layer = casting.layers.get(scene.session_uid)
    if layer is None or layer.cast is None or not (layer.levels >= 0).any():
        return None
    drawn = np.flatnonzero(layer.levels >= 0)
    for right, up in _OFFSETS:
        pixel = (x + right, y + up)
        origin = view3d_utils.region_2d_to_origin_3d(region, region.data, pixel)
        direction = view3d_utils.region_2d_to_vector_3d(region, region.data, pixel)
        is_hit, _, _, _, hit, matrix = scene.ray_cast(view_layer.depsgraph, origin, direction)
        if is_hit and is_ours(hit.original):
            # An instance is known by its matrix alone.
            uid = layer.cast.uids[
                drawn[np.abs(layer.cast.matrices[drawn] - np.array(matrix)).sum(axis=(1, 2)).argmin()]
            ]
            return next((obj for obj in view_layer.objects if obj.session_uid == uid), None)
    return None
