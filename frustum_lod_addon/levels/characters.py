"""Meshes that deform, here called characters. Reading one must not make Blender subdivide it on the CPU."""

from dataclasses import dataclass
from typing import Any

from ..blender import animation, bulk, nodes, subdivisions
from . import eligibility
from .reasons import Reason

# These change no attribute and keep the order of the vertices, so a level can take its places from them.
_MOVE_VERTICES = {
    *("ARMATURE", "CAST", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM", "LATTICE", "MESH_DEFORM", "SHRINKWRAP"),
    *("SIMPLE_DEFORM", "SMOOTH", "CORRECTIVE_SMOOTH", "LAPLACIANSMOOTH", "SURFACE_DEFORM", "WARP", "WAVE"),
    *("CLOTH", "SOFT_BODY", "COLLISION", "MESH_CACHE", "TRIANGULATE"),
    *("VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"),
}
_DEFORMED = (Reason.SHAPE_KEYS, Reason.DEFORMING_PARENT, Reason.DEFORMING_MODIFIER, Reason.ANIMATED_MODIFIER)


@dataclass(frozen=True)
class Stack:
    """What a character's modifiers do. Its *cage* is their result without a last Subdivision."""

    subdivisions: int  # the viewport levels that the user has given that modifier, or 0
    kinds: tuple[str, ...]  # of the other modifiers
    is_keyed: bool  # the Subdivision is animated or driven
    ignores_normals: bool  # the Subdivision drops the mesh's custom normals, which would come back with the cage

    @property
    def only_moves(self) -> bool:
        """Whether the cage has the vertices and attributes of the stored mesh."""
        return _MOVE_VERTICES.issuperset(self.kinds)

    def key_for(self, fingerprint: str) -> str:
        """That of the levels of its stored mesh."""
        return fingerprint + "n" * self.ignores_normals

    @property
    def can_be_lightened(self) -> bool:
        return not self.is_keyed and bool(self.subdivisions or self.only_moves)


def stack_of(obj: Any, scene: Any) -> Stack | None:
    """None for what is no character."""
    if not bulk.is_reshaped(obj) or obj.is_instancer or obj.particle_systems or nodes.modifiers_of(obj):
        return None
    if eligibility.of_surface(obj) not in _DEFORMED or obj.data.animation_data:
        return None
    last, render = subdivisions.last_of(obj), scene.render
    levels = subdivisions.users_levels(obj, last) if last else 0
    levels = min(levels, render.simplify_subdivision) if render.use_simplify else levels
    return Stack(
        levels,
        tuple(each.type for each in obj.modifiers if each.show_viewport and each != last),
        bool(last) and animation.animates(obj, last.path_from_id()),
        bool(levels) and obj.data.has_custom_normals and not last.use_custom_normals,
    )


def triangles(corners: int, faces: int, levels: int) -> int:
    """Those of a mesh that is subdivided so often."""
    return 2 * corners * 4 ** (levels - 1) if levels else corners - 2 * faces
