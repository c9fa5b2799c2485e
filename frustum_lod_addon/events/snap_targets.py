"""While the user may snap, keep Blender from snapping to points that others cover."""

from collections.abc import Sequence
from typing import Any

import bpy
from bpy.types import Object

from ..blender import editors, marks, viewports
from ..clouds import snapping
from ..viewport.state import state
from .timers import Timer

_REST_SECONDS = 0.3
_GESTURES = ("transform.", "view3d.")


def follow_view(clouds: Sequence[Object]) -> None:
    """Call as a viewport is drawn. Marking is slow, so it waits until the view rests."""
    if clouds and _situation() != state.snapping_for:
        _mark.stop()
        _mark.start(seconds=_REST_SECONDS)


def _clouds() -> list[Any]:
    return [obj for obj in bpy.context.view_layer.objects if obj and marks.is_cloud(obj) and obj.mode == "OBJECT"]


def _situation() -> object:
    """All that the marks depend on, or None while nothing snaps."""
    context: Any = bpy.context
    tool = context.workspace.tools.from_space_view3d_mode(context.mode)
    if not (context.scene.tool_settings.use_snap or (tool and tool.idname == "builtin.measure")):
        return None
    if viewports.shows_hidden_things(context.scene) or not (views := viewports.from_viewports(context.scene)):
        return None
    clouds = [
        (obj.data[marks.CLOUD]["shown"], snapping.COVERED in obj.data.attributes, obj.matrix_world.copy())
        for obj in _clouds()
    ]
    return [view.view_projection.tobytes() for view in views.frusta], clouds


@Timer
def _mark() -> float | None:
    if any(name.startswith(_GESTURES) for name in editors.running_operators()):
        return _REST_SECONDS
    views = viewports.from_viewports(bpy.context.scene).frusta if _situation() else ()
    for obj in _clouds():
        # The objects that share a mesh show different points of it.
        snapping.mark_covered(obj, views if obj.data.users == 1 else ())
    state.snapping_for = _situation()
    return None
