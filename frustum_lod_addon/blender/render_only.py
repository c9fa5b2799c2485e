"""Geometry that only a render has. The viewport's bounds say nothing of where it is."""

from typing import Any

import bpy
from bpy.types import Material, Object

from . import bulk, marks, nodes
from .shading import Shading

# These only refine or remove what is there.
_WITHIN_BOUNDS = {"SUBSURF", "BEVEL", "DECIMATE", "EDGE_SPLIT", "MASK", "TRIANGULATE", "WEIGHTED_NORMAL", "WELD"}


def displacing_materials() -> set[Material]:
    shading = Shading()
    return {
        each for each in bpy.data.materials if each.displacement_method != "BUMP" and shading.needs([each]).displaces
    }


def has_more(obj: Object, displacing: set[Material]) -> bool:
    """Whether a render may put the object's geometry where the viewport has none."""
    if displacing and not displacing.isdisjoint(bulk.materials_of(obj)):
        return True
    return any(map(_adds_in_render, obj.modifiers))


def _adds_in_render(modifier: Any) -> bool:
    if not modifier.show_render:
        return False
    if modifier.type == "NODES" and modifier.show_viewport:
        theirs = (node for node in nodes.within(modifier.node_group) if not marks.role_of(node.id_data))
        return any(node.bl_idname == "GeometryNodeIsViewport" for node in theirs)
    if modifier.type == "MULTIRES" and modifier.render_levels > modifier.levels:
        return True
    if modifier.type == "PARTICLE_SYSTEM" and modifier.particle_system.settings.display_percentage < 100:
        return True
    return not modifier.show_viewport and modifier.type not in _WITHIN_BOUNDS
