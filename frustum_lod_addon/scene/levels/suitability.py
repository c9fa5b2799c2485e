"""Why an object cannot be simplified safely."""

from typing import Any

from .. import compat, lines, nodes
from ..clouds import record

_DEFORMING = {
    *("ARMATURE", "CURVE", "HOOK", "LATTICE", "LAPLACIANDEFORM", "MESH_DEFORM", "SURFACE_DEFORM", "WARP", "WAVE"),
    *("BUILD", "CLOTH", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "OCEAN", "SOFT_BODY"),
}
_TIMED_NODES = {"GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput"}


def objection(obj: Any) -> str:
    """Empty if there is none."""
    if obj.type != "MESH" or lines.is_marked(obj) or record.is_cloud(obj):
        return "it is not a mesh with faces"
    if obj.data.shape_keys:
        return "it has shape keys"
    if obj.particle_systems or obj.instance_type != "NONE":
        return "it places instances or particles on its surface"
    if obj.parent and obj.parent_type in ("ARMATURE", "LATTICE"):
        return "its parent deforms it"
    if obj.data.animation_data:
        return "its mesh is animated"
    for modifier in obj.modifiers:
        if modifier.type in _DEFORMING or (modifier.type == "NODES" and changes_with_time(modifier.node_group)):
            return f'its modifier "{modifier.name}" deforms it'
    if obj.modifiers and any(curve.data_path.startswith("modifiers[") for curve in compat.curves_of(obj)):
        return "a modifier of it is animated"
    return ""


def is_deformed(obj: Any) -> bool:
    return any(modifier.type in _DEFORMING for modifier in obj.modifiers)


def changes_with_time(group: Any) -> bool:
    theirs = (node for node in nodes.within(group) if not nodes.role_of(node.id_data))
    return any(node.bl_idname in _TIMED_NODES or node.id_data.animation_data for node in theirs)
