"""Turn marked lines into plain animation: a shape key for each frame, and keyframes for the ribbons."""

from typing import Any

import numpy as np
from bpy.types import ID, Object

from ..blender import versions
from ..core import CameraContext
from ..core.arrays import Array
from . import originals, ribbon, shapes

# A step comes this long before the shutter opens.
_LEAD = 0.01


def freeze(spans: dict[Any, dict[int, Array]], contexts: dict[int, CameraContext], opening: float) -> None:
    """`spans` is by object and frame. The lines hold still from `opening`, relative to each frame, to the next."""
    for obj in {obj.data: obj for obj in spans}.values():
        _key_ends(obj, spans[obj], opening - _LEAD)
    for frame, context in contexts.items():
        for socket in ribbon.face(list(spans), context):
            socket.keyframe_insert("default_value", frame=frame + opening - _LEAD)
    for group in ribbon.groups_of(list(spans)):
        _make_steps(group)
    for obj in spans:
        obj.property_unset("frustum_lod_line")


def _key_ends(obj: Object, spans: dict[int, Array], offset: float) -> None:
    shape = shapes.of(obj.data)
    shape.separate()
    original, last = shape.read(), None
    for frame, each in spans.items():
        if last is None or not np.array_equal(each, last, equal_nan=True):
            last = each
            shape.write(originals.clipped(shape, original, each))
            key = obj.shape_key_add(name=f"Frame {frame}", from_mix=False)
            key.interpolation = "KEY_LINEAR"
            keys = obj.data.shape_keys
            keys.use_relative, keys.eval_time = False, key.frame
            keys.keyframe_insert("eval_time", frame=frame + offset)
    _make_steps(obj.data.shape_keys)


def _make_steps(block: ID) -> None:
    for curve in versions.curves_of(block):
        for point in curve.keyframe_points:
            point.interpolation = "CONSTANT"
