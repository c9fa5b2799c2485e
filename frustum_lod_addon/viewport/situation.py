"""All that one update of one scene goes by."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Scene, ViewLayer

from ..blender import editors, viewports
from ..blender.settings import settings_of
from ..core import OUTSIDE, CameraContext
from ..core.arrays import Array
from ..levels.automatic import AutomaticLevels
from .inventory.reader import Inventory
from .occlusion_budget import OcclusionBudget


class Kept(Enum):
    """Why an object is never culled. The values are what the report says."""

    HIDDEN = "hidden by the user"
    ALWAYS = "always keep"
    EDITED = "being edited"
    SELECTED = "selected"
    LOCAL_VIEW = "in Local View"
    LINE = "line"
    CULLS_ITSELF = "culled instance by instance"
    UNKNOWN_BOUNDS = "bounds unknown"
    RENDER_ONLY = "a render may show more of it"
    PAUSED = "paused"
    FULL_RENDER = "a viewport renders it"
    ACTIVE = "active"
    UNDER_POINTER = "within reach of a click or a gesture"
    PROPORTIONAL = "Proportional Editing may move it"
    SNAP_TARGET = "it may be snapped to"
    ANIMATION_EDITOR = "an animation editor lists it"
    BACKGROUND = "another window shows it as a background"


@dataclass
class Situation:
    scene: Scene
    view_layer: ViewLayer
    inventory: Inventory
    context: CameraContext
    notes: list[str]  # what the user should know
    # What `events` has learned of the user's work
    is_paused: bool
    keeps_active: bool
    reach: CameraContext | None  # the part of a viewport in which a click or a gesture may pick
    in_motion: bool  # there is no time for slow reading
    is_live: bool  # loading is limited, and occlusion must be worth its cost
    occlusion_budget: OcclusionBudget
    levels: AutomaticLevels
    scatter_triangles: dict[int, int]  # what the stand-in of each scatter last drew, by session uid
    is_loading: bool = False  # a feature sets it if it has more to load

    @cached_property
    def modes(self) -> viewports.Modes:
        return viewports.modes(self.scene)

    @cached_property
    def settings(self) -> Any:
        return settings_of(self.scene)


def real_objects(now: Situation) -> dict[Kept, Array]:
    """Those that the user's work needs as they are. Blender's tools pass over what is hidden."""
    scene, inventory = now.scene, now.inventory
    table, visibility, tools = inventory.table, inventory.visibility, scene.tool_settings
    everything = np.ones(len(table.uids), bool)
    real = {
        Kept.ALWAYS: table.always_keep,
        Kept.EDITED: visibility.edited,
        Kept.SELECTED: visibility.selected,
        Kept.LOCAL_VIEW: visibility.isolated,
    }
    if now.is_paused or now.settings.paused:
        real[Kept.PAUSED] = everything
    if now.modes.full_render:
        real[Kept.FULL_RENDER] = everything
    if now.keeps_active:
        real[Kept.ACTIVE] = visibility.active
    if now.reach:
        real[Kept.UNDER_POINTER] = _within(now.reach, inventory)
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
