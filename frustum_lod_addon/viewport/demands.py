"""The objects that the user's work needs as they are, whatever the camera sees.

Blender's tools pass over what is hidden, so these are neither culled nor stood in for.
"""

from dataclasses import dataclass

import numpy as np
from bpy.types import Scene

from ..blender import editors, viewports
from ..blender.settings import settings_of
from ..core import OUTSIDE, CameraContext
from ..core.arrays import Array
from .inventory.reader import Inventory
from .occlusion_budget import OcclusionBudget
from .report import Kept


@dataclass
class Demands:
    """What `events` has learned of the user's work."""

    paused: bool = False
    keep_active: bool = False
    reach: CameraContext | None = None  # the part of a viewport in which a click or a gesture may pick
    in_motion: bool = False  # Live has no time for slow reading
    occlusion_budget: OcclusionBudget | None = None  # only Live minds what occlusion costs

    @property
    def is_live(self) -> bool:
        return self.occlusion_budget is not None


def real_objects(scene: Scene, inventory: Inventory, demands: Demands) -> dict[Kept, Array]:
    table, visibility, tools = inventory.table, inventory.visibility, scene.tool_settings
    everything = np.ones(len(table.uids), bool)
    real = {
        Kept.ALWAYS: table.always_keep,
        Kept.EDITED: visibility.edited,
        Kept.SELECTED: visibility.selected,
        Kept.LOCAL_VIEW: visibility.isolated,
    }
    if demands.paused or settings_of(scene).paused:
        real[Kept.PAUSED] = everything
    if demands.keep_active:
        real[Kept.ACTIVE] = visibility.active
    if demands.reach:
        real[Kept.UNDER_POINTER] = _within(demands.reach, inventory)
    if tools.use_proportional_edit_objects and visibility.selected.any():
        real[Kept.PROPORTIONAL] = everything
    if tools.use_snap and _is_transforming() and (views := viewports.from_viewports(scene)):
        real[Kept.SNAP_TARGET] = _within(views, inventory)
    if editors.lists_unselected_animation(scene):
        real[Kept.ANIMATION_EDITOR] = table.animated
    if editors.is_shown_as_background(scene):
        real[Kept.BACKGROUND] = everything
    return real


def _within(view: CameraContext, inventory: Inventory) -> Array:
    """Lasso and circle go by an object's origin, which may lie outside its bounds."""
    origins = view.classify_spheres(inventory.placements.matrices[:, :3, 3], 0)
    boxes = inventory.parts().boxes.first(len(origins))
    return (view.classify_oriented(boxes, sides_only=True) != OUTSIDE) | (origins != OUTSIDE)


def _is_transforming() -> bool:
    return any(name.startswith("transform.") for name in editors.running_operators())
