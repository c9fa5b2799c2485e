"""Which objects look the same when drawn as instances."""

import numpy as np
from bpy.types import Object, ViewLayer

from ...blender import hiding
from ...core.arrays import Array
from .object_table import Columns, ObjectTable

# An instance takes its colour from its instancer, so each colour needs one.
MAX_COLOURS = 64

_OFF = ("show_in_front", "show_wire", "show_name", "show_axis", "show_bounds")
# Blender outlines these collision shapes. An empty can look like the first two.
OUTLINES = ("BOX", "SPHERE", "CAPSULE", "CYLINDER", "CONE")
AS_EMPTIES = ("CUBE", "SPHERE")
_BOUNDS, _SOLID = 1, 3  # values of `display_type`. Wire is between them


class Appearance(Columns):
    def __init__(self, count: int) -> None:
        self.groups: Array = np.zeros(count, np.int64)  # by colour, the commonest first
        self.colours: Array = np.ones((count, 4), np.float32)
        self.is_special: Array = np.zeros(count, bool)
        self.axes: Array = np.zeros(count, np.int64)  # an empty's display type and size, as one number
        self.outlines: Array = np.zeros(count, np.int8)  # of its rigid body's shape, from 1

    def read(self, view_layer: ViewLayer, table: ObjectTable) -> None:
        self.is_special = table.read(view_layer, "display_type", np.int32) < _SOLID
        self.is_special &= ~boxed_by_us(view_layer, table)
        for name in _OFF:
            self.is_special |= table.read(view_layer, name, bool)
        moving = ~table.has_stored_transform
        self.outlines = np.zeros(len(moving), np.int8)
        self.outlines[moving] = list(map(_outline_of, table.objects_where(moving)))
        self.is_special |= self.outlines > len(AS_EMPTIES)
        sizes = table.read(view_layer, "empty_display_size", np.float32).view(np.int32).astype(np.int64)
        self.axes = sizes << 8 | table.read(view_layer, "empty_display_type", np.int32)
        self.colours = table.read(view_layer, "color", np.float32, 4)
        # Sorting one number is much faster than sorting four.
        codes = np.rint(self.colours.clip(0, 255) * 255).astype(np.uint16).view(np.uint64).ravel()
        _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
        self.groups = np.argsort(np.argsort(-counts, kind="stable"))[inverse]


def _outline_of(obj: Object) -> int:
    shape = obj.rigid_body and obj.rigid_body.collision_shape
    return OUTLINES.index(shape) + 1 if shape in OUTLINES else 0


def boxed_by_us(view_layer: ViewLayer, table: ObjectTable) -> Array:
    found = table.read(view_layer, "display_type", np.int32) == _BOUNDS
    found[found] = list(map(hiding.is_boxed_by_us, table.objects_where(found)))
    return found


def is_special(obj: Object) -> bool:
    """Whether one object has display settings that a plain instance would lack."""
    return any(getattr(obj, name) for name in _OFF) or obj.display_type in ("BOUNDS", "WIRE")
