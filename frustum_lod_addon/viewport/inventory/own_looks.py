"""Which objects would look different as instances, in the shading that a viewport shows."""

from collections.abc import Callable
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import ViewLayer

from ...blender import bulk, relations, viewports
from ...blender.shading import Shading, overrides_in, shows_others_in_solid
from ...core.arrays import Array
from ...levels.reasons import Reason
from .layouts import Layouts, Shape
from .object_table import ObjectTable

_RAYS_OFF = ("is_holdout", "is_shadow_catcher", "hide_probe_volume", "hide_probe_sphere", "hide_probe_plane")
_RAYS_ON = ("visible_camera", "visible_shadow", "visible_diffuse", "visible_glossy", "visible_transmission")


def in_solid(table: ObjectTable, layouts: Layouts, has_attributes: bool, has_shadows: bool) -> Array:
    """A mask of the objects that Solid shading would show otherwise, with Texture or Attribute, or with Shadow."""
    shows_others = cache(shows_others_in_solid)

    def differs(obj: Any) -> bool:
        if has_attributes and (obj.display_type == "SOLID" or (obj.type == "MESH" and shows_others(obj.data))):
            return True
        return has_shadows and not obj.display.show_shadows

    by_pieces = _with_any_piece(table, layouts, lambda shape: differs(shape.source))
    return by_pieces | np.array(list(map(differs, table.objects)), bool)


def read(view_layer: ViewLayer, table: ObjectTable, layouts: Layouts) -> tuple[Array, Array]:
    """Two masks of the objects that Material Preview would show otherwise as instances.

    The first is for their rays, and holds for a scatter too. The second is for what their materials read.
    """
    shading, depsgraph = Shading(overrides_in(viewports.scene_of(view_layer))), view_layer.depsgraph
    lit = {obj.session_uid for obj in relations.light_linked()}
    by_rays, by_materials = table.among(list(lit)), np.zeros(len(table.uids), bool)
    for name in (*_RAYS_OFF, *_RAYS_ON):
        by_rays |= table.read(view_layer, name, bool) == (name in _RAYS_OFF)
    any_needs, needs_of = shading.needs(bpy.data.materials), cache(shading.needs)

    def differs(materials: tuple[Any, ...], pass_index: int) -> bool:
        return needs_of(materials).own_object or (needs_of(materials).pass_index and pass_index != 0)

    indices = table.read(view_layer, "pass_index", np.int32)
    if any_needs.own_object or any_needs.pass_index:
        for row in np.flatnonzero((table.meshes != 0) & ((indices != 0) | any_needs.own_object)).tolist():
            by_materials[row] = differs(bulk.drawn_materials(table.objects[row], depsgraph), indices[row])
        # The materials of what is not a plain mesh are not known, and a member may take its instancer's index.
        by_materials |= (table.meshes == 0) & (table.collections == 0)
        by_materials |= (indices != 0) & any_needs.pass_index & table.scatters

    def piece_differs(shape: Shape) -> bool:
        source = shape.source
        materials = shape.materials or tuple(bpy.data.materials) * (shape.reason is Reason.NESTED_INSTANCES)
        has_rays = any(getattr(source, name) == (name in _RAYS_OFF) for name in (*_RAYS_OFF, *_RAYS_ON))
        return has_rays or source.session_uid in lit or differs(materials, source.pass_index)

    return by_rays, by_materials | _with_any_piece(table, layouts, piece_differs)


def _with_any_piece(table: ObjectTable, layouts: Layouts, differs: Callable[[Shape], bool]) -> Array:
    """A mask of the objects that have a piece that differs."""
    pieces = np.array(list(map(differs, layouts.shapes)), bool)
    return np.isin(table.contents, layouts.parts.owners[pieces[layouts.parts.shapes]])
