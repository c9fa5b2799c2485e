"""All that one update of one scene goes by."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Scene, ViewLayer

from ..blender import editors, viewports
from ..blender.measure import TRIANGLES
from ..blender.settings import settings_of
from ..core import OUTSIDE, CameraContext
from ..core.arrays import Array
from ..levels import eligibility
from ..levels.automatic import AutomaticLevels
from ..textures.smaller import SmallerImages
from .characters import Characters
from .governor import Governor
from .inventory.images import Images
from .inventory.reader import Inventory

FEW_SELECTED = 16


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
    LIGHT = "holding it back would cost more than drawing it"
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
    runs_live: bool
    reach: CameraContext | None  # the part of a viewport in which a click or a gesture may pick
    in_motion: bool  # there is no time for slow reading
    is_live: bool  # loading is limited, and occlusion must be worth its cost
    governor: Governor
    levels: AutomaticLevels
    smaller_images: SmallerImages
    characters: Characters
    scatter_triangles: dict[int, int]  # what the stand-in of each scatter last drew, by session uid
    is_loading: bool = False  # a feature sets it if it has more to load

    @cached_property
    def modes(self) -> viewports.Modes:
        return viewports.modes(self.scene)

    @cached_property
    def settings(self) -> Any:
        return settings_of(self.scene)

    @property
    def is_for_speed(self) -> bool:
        """Whether Live may draw more where that is quicker. These settings ask for another picture."""
        settings = self.settings
        return self.runs_live and not (settings.max_distance or settings.min_pixels or settings.triangle_budget)

    @property
    def level_errors(self) -> Array:
        """The catalogue's, for what the viewports show."""
        catalogue = self.inventory.finder.catalogue
        return catalogue.errors if self.modes.attributes else catalogue.solid_errors

    @cached_property
    def images(self) -> Images | None:
        """Those that stand-ins may show smaller. Only Live waits for them to be made."""
        modes = self.modes
        is_wanted = self.runs_live and self.settings.use_automatic_levels and (modes.materials or modes.solid_images)
        is_wanted = is_wanted and not (modes.full_render or eligibility.for_stand_ins(self.scene, modes))
        return self.inventory.images(self.view_layer, by_plain_uvs=modes.solid_images) if is_wanted else None


def real_objects(now: Situation) -> dict[Kept, Array]:
    """Those that the user's work needs as they are. Blender's tools pass over what is hidden."""
    scene, inventory = now.scene, now.inventory
    table, visibility, tools = inventory.table, inventory.visibility, scene.tool_settings
    everything = np.ones(len(table.uids), bool)
    real = {
        Kept.ALWAYS: table.always_keep,
        Kept.EDITED: visibility.edited,
        Kept.SELECTED: _worked_on(inventory),
        Kept.LOCAL_VIEW: visibility.isolated,
    }
    if now.is_paused or now.settings.paused:
        real[Kept.PAUSED] = everything
    if now.modes.full_render:
        real[Kept.FULL_RENDER] = everything
    if now.runs_live:  # the next key may be for it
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
    if now.governor.fewest_triangles and now.is_for_speed:
        is_light = inventory.measures.counts[:, TRIANGLES] < now.governor.fewest_triangles
        real[Kept.LIGHT] = is_light & ~now.images.of_objects if now.images else is_light
    return real


def _worked_on(inventory: Inventory) -> Array:
    """The selected objects. Among many, only the active one and those that a level would not lighten."""
    table, visibility, parts = inventory.table, inventory.visibility, inventory.parts()
    if np.count_nonzero(visibility.selected & table.has_geometry) <= FEW_SELECTED:
        return visibility.selected
    has_levels = (inventory.measures.chains >= 0) | parts.has_pieces
    may_box = has_levels & table.facts["local"] & ~(visibility.active | table.emits | inventory.measures.is_scatter)
    return visibility.selected & ~may_box


def _within(view: CameraContext, inventory: Inventory) -> Array:
    """Lasso and circle go by an object's origin, which may lie outside its bounds."""
    origins = view.classify_spheres(inventory.placements.matrices[:, :3, 3], 0)
    boxes = inventory.parts().boxes.first(len(origins))
    return (view.classify_oriented(boxes, sides_only=True) != OUTSIDE) | (origins != OUTSIDE)


def _is_transforming() -> bool:
    return any(name.startswith("transform.") for name in editors.running_operators())
