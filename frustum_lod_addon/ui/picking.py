"""From a click on a stand-in to its original."""

from typing import Any

import bpy
import numpy as np
from bpy.types import ViewLayer, Window
from bpy_extras import view3d_utils

from ..blender import marks, viewports
from ..events import selection
from ..viewport.features import StandIns
from ..viewport.state import state

# Blender's own click reaches a few pixels beyond the pointer.
_OFFSETS = [(0, 0)] + [(x * r, y * r) for r in (2, 5, 10) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


def original_at(view_layer: ViewLayer, region: Any, x: int, y: int) -> Any:
    """The object whose stand-in is drawn at a pixel of a viewport, or None."""
    scene = viewports.scene_of(view_layer)
    stand_ins = state.feature(StandIns).by_scene.get(scene.session_uid)
    if stand_ins is None or stand_ins.members is None or not (stand_ins.levels >= 0).any():
        return None
    drawn = np.flatnonzero(stand_ins.levels >= 0)
    for right, up in _OFFSETS:
        pixel = (x + right, y + up)
        origin = view3d_utils.region_2d_to_origin_3d(region, region.data, pixel)
        direction = view3d_utils.region_2d_to_vector_3d(region, region.data, pixel)
        is_hit, _, _, _, hit, matrix = scene.ray_cast(view_layer.depsgraph, origin, direction)
        if is_hit and marks.is_stand_in(hit.original):
            # An instance is known by its matrix alone.
            uid = stand_ins.members.uids[
                drawn[np.abs(stand_ins.members.matrices[drawn] - np.array(matrix)).sum(axis=(1, 2)).argmin()]
            ]
            return next((obj for obj in view_layer.objects if obj.session_uid == uid), None)
    return None


class PickOriginal(bpy.types.Operator):
    """Select the object whose stand-in is under the pointer"""

    bl_idname = "frustum_lod.pick_original"
    bl_label = "Select"
    bl_options = {"INTERNAL", "UNDO"}

    def invoke(self, context: Any, event: Any) -> set[Any]:
        view_layer = context.view_layer
        for region in (region for area in context.screen.areas if area.type == "VIEW_3D" for region in area.regions):
            x, y = event.mouse_x - region.x, event.mouse_y - region.y
            if region.type == "WINDOW" and 0 <= x < region.width and 0 <= y < region.height:
                obj = original_at(view_layer, region, x, y)
                if obj and not obj.hide_select:
                    selection.select(view_layer, obj)
                    return {"FINISHED"}
        return {"CANCELLED"}


def _pick_in(window: Window) -> None:
    operators: Any = bpy.ops
    with bpy.context.temp_override(window=window):
        operators.frustum_lod.pick_original("INVOKE_DEFAULT", True)


def register() -> None:
    selection.click_listeners.append(_pick_in)


def unregister() -> None:
    selection.click_listeners.remove(_pick_in)


CLASSES = (PickOriginal,)
