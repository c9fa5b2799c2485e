"""Meshes that deform, here called characters. Reading one must not make Blender subdivide it on the CPU."""

from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Object

from ..blender import bulk, marks, nodes
from . import eligibility
from .reasons import Reason

# These change no attribute and keep the order of the vertices, so a level can take its places from them.
_MOVE_VERTICES = {
    *("ARMATURE", "CAST", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM", "LATTICE", "MESH_DEFORM", "SHRINKWRAP"),
    *("SIMPLE_DEFORM", "SMOOTH", "CORRECTIVE_SMOOTH", "LAPLACIANSMOOTH", "SURFACE_DEFORM", "WARP", "WAVE"),
    *("CLOTH", "SOFT_BODY", "COLLISION", "MESH_CACHE", "TRIANGULATE"),
    *("VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"),
}
# A copy of the object would simulate again.
_SIMULATIONS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID", "EXPLODE"}
_DEFORMED = (Reason.SHAPE_KEYS, Reason.DEFORMING_PARENT, Reason.DEFORMING_MODIFIER, Reason.ANIMATED_MODIFIER)
_BOUND = ("is_bind", "is_bound")
_OF_THE_INTERFACE = ("rna_type", "name", "is_active", "show_expanded")


@dataclass(frozen=True)
class Stack:
    """What a character's modifiers do. Its *cage* is their result without a last Subdivision."""

    subdivisions: int  # the viewport level of that modifier, or 0
    only_moves: bool  # the cage has the vertices and attributes of the stored mesh
    can_be_copied: bool
    settings: tuple[Any, ...]  # all that a copy of the object would have to follow

    @property
    def can_be_lightened(self) -> bool:
        return self.can_be_copied if self.subdivisions else self.only_moves

    @property
    def kind(self) -> tuple[Any, ...]:
        """Characters of one mesh and one kind differ only in their pose."""
        return self.subdivisions, tuple(each for each in self.settings if not isinstance(each, _Target))


@dataclass(frozen=True)
class _Target:
    uid: int


def stack_of(obj: Any, scene: Any) -> Stack | None:
    """None for what is no character."""
    if not bulk.is_reshaped(obj) or obj.is_instancer or obj.particle_systems or nodes.modifiers_of(obj):
        return None
    if eligibility.of_surface(obj) not in _DEFORMED or obj.data.animation_data:
        return None
    shown, last = [each for each in obj.modifiers if each.show_viewport], last_subdivision(obj)
    levels = min(last.levels, scene.render.simplify_subdivision if scene.render.use_simplify else 99) if last else 0
    kinds = {each.type for each in shown if each != last}
    is_tied = (obj.parent and obj.parent_type in ("ARMATURE", "LATTICE")) or eligibility.animates(obj, "modifiers[")
    keys = obj.show_only_shape_key and obj.active_shape_key_index + 1
    settings = (_Target(obj.data.session_uid), keys, *(value for each in shown for value in _values_of(each)))
    return Stack(levels, kinds <= _MOVE_VERTICES, not (is_tied or kinds & _SIMULATIONS), settings if levels else ())


def last_subdivision(obj: Object) -> Any:
    last = next((each for each in reversed(obj.modifiers) if each.show_viewport), None)
    return last if last and last.type == "SUBSURF" else None


def triangles(corners: int, faces: int, subdivisions: int) -> int:
    return 2 * corners * 4 ** (subdivisions - 1) if subdivisions else corners - 2 * faces


def copy_of(obj: Any, subdivisions: int) -> Any:
    """An object that deforms as this one does, in its place, with so many subdivisions."""
    copy = obj.copy()
    if copy.override_library:
        copy = copy.make_local(clear_liboverride=True)
    copy.animation_data_clear()
    copy.constraints.clear()
    for name in list(copy.keys()):
        del copy[name]
    copy.parent, copy.use_fake_user, copy.hide_viewport = None, False, False
    copy.constraints.new("COPY_TRANSFORMS").target = obj
    modifier = last_subdivision(copy)
    modifier.levels, modifier.show_viewport = subdivisions, subdivisions > 0
    marks.give_role(copy, marks.STAND_IN)
    return copy


def _values_of(modifier: Any) -> list[Any]:
    found: list[Any] = [modifier.type]
    for each in modifier.bl_rna.properties:
        if each.identifier not in _OF_THE_INTERFACE and (not each.is_readonly or each.identifier in _BOUND):
            value = getattr(modifier, each.identifier)
            is_plain = value is None or isinstance(value, int | float | str)
            found.append(
                _Target(value.session_uid)
                if isinstance(value, bpy.types.ID)
                else value
                if is_plain
                else _as_text(value)
            )
    return found


def _as_text(value: Any) -> str:
    """An array, a matrix or a set of flags."""
    return repr(sorted(value) if isinstance(value, set) else list(value) if hasattr(value, "__len__") else None)
