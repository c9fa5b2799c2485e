"""Which objects look the same when drawn as instances."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..survey import Survey

# An instance takes its colour from its instancer, so each colour needs one.
MAX_COLOURS = 64

_OFF = ("show_in_front", "show_wire", "show_name", "show_axis", "show_bounds", "is_holdout", "is_shadow_catcher")
_ON = ("visible_camera", "visible_shadow", "visible_diffuse", "visible_glossy", "visible_transmission")
_SOLID = 3  # `display_type` is below this for bounds and wire


@dataclass(frozen=True)
class Looks:
    groups: Array  # a row of `colours`
    colours: Array
    objections: dict[str, Array]  # by reason: objects that must stay real


def read(view_layer: Any, found: Survey) -> Looks:
    special = (found.read(view_layer, "display_type", np.int32) < _SOLID) | (
        found.read(view_layer, "pass_index", np.int32) != 0
    )
    for name in (*_OFF, *_ON):
        special |= found.read(view_layer, name, bool) == (name in _OFF)
    colours = found.read(view_layer, "color", np.float32, 4)
    # Sorting one number is much faster than sorting four.
    codes = np.rint(colours.clip(0, 255) * 255).astype(np.uint16).view(np.uint64).ravel()
    _, first, inverse, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    groups = np.argsort(order)[inverse]
    objections = {
        "it has display or ray settings of its own": special,
        f"the scene has over {MAX_COLOURS} object colours": groups >= MAX_COLOURS,
    }
    return Looks(groups, colours[first[order[:MAX_COLOURS]]], objections)
