"""Stay on one frame. Each render evaluates all that is keyed again, even with Persistent Data, and subdivides it."""

import math
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Scene

from . import versions
from .undoable import put


@contextmanager
def held(scene: Scene, frame: int) -> Iterator[None]:
    """Within it, the scene is on this frame, and objects and shape keys hold its values without their actions."""
    # Only the active depsgraph writes keyed values back.
    bpy.context.evaluated_depsgraph_get()
    if (scene.frame_current, scene.frame_subframe) != (frame, 0):
        scene.frame_set(frame)
    shows_motion = scene.render.use_motion_blur or any(layer.use_pass_vector for layer in scene.view_layers)
    with ExitStack() as undo:
        for block in () if shows_motion else (*bpy.data.objects, *bpy.data.shape_keys):
            if _holds_its_keys(block, scene.frame_current_final):
                put(undo, block.animation_data, action_slot=None, action=None)
        yield


def _holds_its_keys(block: Any, time: float) -> bool:
    """One that is disabled in viewports does not, nor one whose action is blended with others."""
    animation = block.animation_data
    if not (animation and animation.action) or animation.nla_tracks:
        return False
    drivers = set(animation.drivers)
    return all(_holds(block, curve, time) for curve in versions.curves_of(block) if curve not in drivers)


def value_of(block: Any, curve: Any) -> float | None:
    """What the curve's property is now. None if there is no such property, and Blender skips the curve."""
    try:
        value = block.path_resolve(curve.data_path)
    except ValueError:
        return None
    value = value[curve.array_index :][0] if hasattr(value, "__len__") and not isinstance(value, str) else value
    # The name of an option has no number of its own.
    return value if isinstance(value, int | float) else zlib.crc32(str(value).encode())


def _holds(block: Any, curve: Any, time: float) -> bool:
    value = value_of(block, curve)
    return value is None or math.isclose(value, curve.evaluate(time), rel_tol=1e-6, abs_tol=1e-7)
