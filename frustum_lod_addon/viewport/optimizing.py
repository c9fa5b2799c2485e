"""Optimize Scene: levels for all that the scene draws, and occlusion. The file gets two settings, and nothing else."""

from contextlib import closing

from bpy.types import Object, ViewLayer

from ..blender import bulk, instances, marks, nodes, viewports
from ..blender.relations import Relations
from ..blender.scratch import Scratch
from ..blender.settings import settings_of, stamp_format
from ..jobs.progress import Progress, Steps, part, silent
from ..levels import generator
from ..levels.chains import Catalogue
from ..levels.reasons import Reason, in_words
from ..levels.tasks import Planner
from ..scatters import ownership, reading
from ..scatters.prototype_levels import PrototypeLevels
from .state import state

# Such objects have no levels to miss.
_NO_GEOMETRY = {"EMPTY", "CAMERA", "LIGHT", "LIGHT_PROBE", "ARMATURE", "LATTICE", "SPEAKER"}


def optimize(view_layer: ViewLayer, reasons: dict[str, str], progress: Progress = silent) -> Steps:
    """The scene must be restored. `reasons` gets, by object name, why something stays as it is."""
    scene, skipped, levels = viewports.scene_of(view_layer), dict[str, Reason](), state.levels
    stamp_format(scene)
    view_layer.update()
    levels.stop()
    own = [obj for obj in view_layer.objects if not (marks.role_of(obj) or marks.is_cloud(obj) or marks.is_line(obj))]
    with_modifier, depsgraph = set(ownership.objects_in(own)), view_layer.depsgraph
    with_nodes = instances.generated_by({obj for obj in own if nodes.modifiers_of(obj)} - with_modifier, depsgraph)
    found: set[Object] = set()
    found.update(owner for owner, each in with_nodes if owner not in found and instances.is_from_nodes(owner, each))
    scatters, found = [obj for obj in own if obj in found], found | with_modifier
    drawn = [obj for obj in generator.with_placed(own) if obj not in found]
    skipped |= {obj.name: Reason.NOT_A_MESH for obj in drawn if obj.type not in (*_NO_GEOMETRY, "MESH")}
    # Nodes cull the instances, and cannot reach the scatter's own surface.
    skipped |= {obj.name: Reason.SEVERAL_MESHES for obj in found if _has_surface(obj, view_layer)}
    share, settings = 0.5 if scatters else 1, settings_of(scene)
    settings.use_automatic_levels = settings.use_occlusion = True
    try:
        with closing(Scratch()) as scratch:
            planner = Planner(depsgraph, Catalogue(levels.chains), scratch, skipped)
            yield from planner.plan(drawn, with_characters=True)
            yield from levels.make_now(planner, part(progress, 0, share))
            if scatters:
                read = reading.read(scatters, view_layer, Relations(), scratch)
                holders = [obj for each in read for obj in PrototypeLevels(each, depsgraph, scratch, skipped).holders]
                planner = Planner(depsgraph, Catalogue(levels.chains), scratch, {})
                yield from planner.plan(holders, for_nodes=True)
                yield from levels.make_now(planner, part(progress, share, 1))
    finally:
        ownership.sweep()
        reasons |= in_words(skipped)


def _has_surface(obj: Object, view_layer: ViewLayer) -> bool:
    return obj.type == "MESH" and bulk.triangle_count(bulk.mesh_of(obj.evaluated_get(view_layer.depsgraph))) > 0
