"""Optimize Scene: levels for all that the scene draws, the modifier on its scatters, and occlusion."""

from bpy.types import Object, ViewLayer

from ..blender import bulk, instances, marks, nodes, stored, viewports
from ..blender.relations import Relations
from ..blender.settings import settings_of, stamp_format
from ..jobs.progress import Progress, Steps, part, silent
from ..levels import generator
from ..levels.reasons import Reason, in_words
from ..scatters import modifiers, ownership

# Such objects have no levels to miss.
_NO_GEOMETRY = {"EMPTY", "CAMERA", "LIGHT", "LIGHT_PROBE", "ARMATURE", "LATTICE", "SPEAKER"}


def optimize(view_layer: ViewLayer, reasons: dict[str, str], progress: Progress = silent) -> Steps:
    """The scene must be restored. `reasons` gets, by object name, why something stays as it is."""
    scene, skipped = viewports.scene_of(view_layer), dict[str, Reason]()
    stamp_format(scene)
    view_layer.update()
    own = [obj for obj in view_layer.objects if not marks.role_of(obj)]
    scatters = _scatters_among(own, view_layer, reasons)
    drawn = [
        obj for obj in generator.with_placed(own) if not (obj in scatters or marks.is_cloud(obj) or marks.is_line(obj))
    ]
    skipped |= {obj.name: Reason.NOT_A_MESH for obj in drawn if obj.type not in (*_NO_GEOMETRY, "MESH")}
    # Nodes cull the instances, and cannot reach the scatter's own surface.
    skipped |= {obj.name: Reason.SEVERAL_MESHES for obj in scatters if _has_surface(obj, view_layer)}
    share = 0.5 if scatters else 1
    asked_for = [obj for obj in ownership.objects_in(scatters) if ownership.BY_OPTIMIZE not in obj]
    try:
        yield from generator.generate(drawn, view_layer.depsgraph, skipped, part(progress, 0, share))
        if scatters:
            yield from modifiers.add(scatters, view_layer, skipped, part(progress, share, 1))
    finally:
        for obj in set(ownership.objects_in(scatters)).difference(asked_for):
            obj[ownership.BY_OPTIMIZE] = stored.FORMAT
        reasons |= in_words(skipped) | reasons
    settings_of(scene).use_occlusion = True


def _scatters_among(objects: list[Object], view_layer: ViewLayer, reasons: dict[str, str]) -> list[Object]:
    """Those whose nodes give instances, and that can take the modifier."""
    with_nodes = [obj for obj in objects if nodes.modifiers_of(obj) and not (marks.is_cloud(obj) or marks.is_line(obj))]
    if not with_nodes:
        return []
    found, relations = [], Relations()
    # Where the modifier is, it may have dropped every instance.
    scattering = set(ownership.objects_in(with_nodes)) | instances.with_node_instances(with_nodes, view_layer.depsgraph)
    for obj in (obj for obj in with_nodes if obj in scattering):
        if problem := modifiers.problem_with(obj, view_layer, relations):
            reasons[obj.name] = f"it {problem}"
        else:
            found.append(obj)
    return found


def _has_surface(obj: Object, view_layer: ViewLayer) -> bool:
    return obj.type == "MESH" and bulk.triangle_count(bulk.mesh_of(obj.evaluated_get(view_layer.depsgraph))) > 0
