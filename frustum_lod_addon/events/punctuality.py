"""Update before the redraw, where a picture that is one update behind would be wrong.

Blender evaluates changes and works out a viewport's matrices after its timers have run, so Live hears of them a redraw
late. The margin covers that for the frustum, but nothing covers it for walls, or for the stand-in of a moving object.
While there are any, a timer does both jobs first, on each turn of Blender's loop.
"""

from typing import Any

import bpy

from ..blender import viewports
from ..viewport.state import state
from . import live

_poses: dict[int, tuple[Any, ...]] = {}  # by region


def follow_state() -> None:
    """Call as a viewport is drawn."""
    if _is_needed() and not bpy.app.timers.is_registered(_look_ahead):
        _poses.clear()
        bpy.app.timers.register(_look_ahead)


def stop() -> None:
    if bpy.app.timers.is_registered(_look_ahead):
        bpy.app.timers.unregister(_look_ahead)


def _is_needed() -> bool:
    outcome = state.outcomes.get(bpy.context.scene.session_uid)
    return live.state.running and outcome is not None and outcome.report.needs_each_frame


@live.guarded
def _look_ahead() -> float | None:
    if not _is_needed() or bpy.app.is_job_running("RENDER") or bpy.context.window_manager.is_interface_locked:
        return None
    view_layer = bpy.context.view_layer
    view_layer.update()
    for _, area in viewports.areas(bpy.context.scene):
        space: Any = area.spaces.active
        regions: list[Any] = [region for region in area.regions if region.type == "WINDOW" and region.width > 1]
        for region in regions:
            pose = _pose_of(region.data, space)
            if _poses.setdefault(region.as_pointer(), pose) != pose or live.state.changed:
                _poses[region.as_pointer()] = pose
                region.data.update()
            live.notice_view(view_layer, space, region)
    live.catch_up()
    return 0


def _pose_of(view: Any, space: Any) -> tuple[Any, ...]:
    place = view.view_location[:], view.view_rotation[:], view.view_distance, view.view_perspective
    return *place, view.view_camera_zoom, view.view_camera_offset[:], space.lens, space.clip_start
