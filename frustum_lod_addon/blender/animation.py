"""What makes geometry change from frame to frame."""

from typing import Any

from bpy.types import Object

from . import marks, nodes, versions

_DEFORMING = {
    *("ARMATURE", "CURVE", "HOOK", "LATTICE", "LAPLACIANDEFORM", "MESH_DEFORM", "SURFACE_DEFORM", "WARP", "WAVE"),
    *("BUILD", "CLOTH", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "OCEAN", "SOFT_BODY"),
}


_TIMED_NODES = {"GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput"}


def is_deformed(obj: Object) -> bool:
    """Whether a rig, a simulation or the like moves the object's vertices."""
    return any(modifier.type in _DEFORMING for modifier in obj.modifiers)


def changes_with_time(group: Any) -> bool:
    """Whether a node group reads the time, simulates or is animated. Our own groups do not count."""
    theirs = (node for node in nodes.within(group) if not marks.role_of(node.id_data))
    return any(node.bl_idname in _TIMED_NODES or node.id_data.animation_data for node in theirs)


def animates(obj: Object, path: str) -> bool:
    return any(curve.data_path.startswith(path) for curve in versions.curves_of(obj))
