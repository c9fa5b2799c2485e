"""Which objects look the same when drawn as instances."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object, ViewLayer

from ...core.arrays import Array
from ...levels.reasons import Reason
from .object_table import ObjectTable

# An instance takes its colour from its instancer, so each colour needs one.
MAX_COLOURS = 64

_OFF = ("show_in_front", "show_wire", "show_name", "show_axis", "show_bounds", "is_holdout", "is_shadow_catcher")
_ON = ("visible_camera", "visible_shadow", "visible_diffuse", "visible_glossy", "visible_transmission")
_SOLID = 3  # `display_type` is below this for bounds and wire


@dataclass(frozen=True)
class Appearance:
    groups: Array  # a row of `colours`
    colours: Array
    must_stay_real: dict[Reason, Array]
    is_translucent: Array  # by its object colour


def is_special(obj: Object) -> bool:
    """Whether one object has settings that a bare mesh would lack."""
    differs = any(getattr(obj, name) == (name in _OFF) for name in (*_OFF, *_ON))
    return differs or obj.display_type in ("BOUNDS", "WIRE") or obj.pass_index != 0


def read(view_layer: ViewLayer, table: ObjectTable) -> Appearance:
    special = (table.read(view_layer, "display_type", np.int32) < _SOLID) | (
        table.read(view_layer, "pass_index", np.int32) != 0
    )
    for name in (*_OFF, *_ON):
        special |= table.read(view_layer, name, bool) == (name in _OFF)
    colours = table.read(view_layer, "color", np.float32, 4)
    # Sorting one number is much faster than sorting four.
    codes = np.rint(colours.clip(0, 255) * 255).astype(np.uint16).view(np.uint64).ravel()
    _, first, inverse, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    groups = np.argsort(order)[inverse]
    must_stay_real = {Reason.OWN_DISPLAY: special, Reason.TOO_MANY_COLOURS: groups >= MAX_COLOURS}
    return Appearance(groups, colours[first[order[:MAX_COLOURS]]], must_stay_real, colours[:, 3] < 1)
