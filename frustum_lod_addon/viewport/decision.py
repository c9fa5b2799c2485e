"""From a scene's settings, inventory and view to a report."""

from functools import reduce

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from .. import lines
from ..blender import camera, versions, viewports
from ..blender.measure import POINTS, TRIANGLES
from ..blender.settings import settings_of
from ..clouds import streaming
from ..core import CameraContext, levels
from ..scatters import counter
from . import detail, occlusion, sighting
from .demands import Demands, real_objects
from .inventory.reader import Inventory
from .report import Kept, Report


def view_of(scene: Scene, depsgraph: Depsgraph) -> tuple[CameraContext, list[str]]:
    """The view that `source` asks for, and what the user should know about it."""
    notes: list[str] = []
    if settings_of(scene).source == "VIEWPORT":
        if context := viewports.from_viewports(scene):
            return context, notes
        notes.append("No 3D viewport is open, so the scene camera is used")
    context = camera.from_scene(scene, depsgraph)
    if context.panoramic:
        notes.append("The camera is panoramic, so nothing is culled")
    return context, notes


def decide(
    view_layer: ViewLayer,
    inventory: Inventory,
    context: CameraContext,
    notes: list[str],
    shown_points: streaming.Shown,
    demands: Demands,
) -> Report:
    scene = viewports.scene_of(view_layer)
    settings = settings_of(scene)
    table, visibility = inventory.table, inventory.visibility
    if shadows := viewports.shows_shadows(scene):
        notes = [*notes, "A viewport shows shadows, so what is off screen stays"]
    parts, count = inventory.parts(), len(table.uids)
    real = real_objects(scene, inventory, demands)
    unknown = (
        np.isnan(parts.boxes.radii[:count]) & ~table.is_line & ~table.culls_itself
    ) | ~inventory.measures.is_known
    kept = {
        Kept.HIDDEN: ~visibility.shown,
        **real,
        Kept.LINE: table.is_line,
        Kept.CULLS_ITSELF: table.culls_itself,
        Kept.UNKNOWN_BOUNDS: unknown,
        Kept.RENDER_ONLY: inventory.measures.render_only,
    }
    may_cull = visibility.in_scope & ~reduce(np.logical_or, kept.values())
    seen = sighting.look(parts, visibility.shown, may_cull, context, settings, keeps_outside=shadows)
    states, pixels, culled, line_rows = (
        seen.states[:count],
        seen.pixels[:count],
        seen.culled[:count],
        np.flatnonzero(table.is_line),
    )
    states[line_rows] = lines.clip(table.objects_where(table.is_line), context, view_layer.depsgraph, write=False)
    occluded = np.zeros_like(seen.culled)
    if settings.use_occlusion and Kept.PAUSED not in kept and not (shadows or context.panoramic):
        if viewports.shows_hidden_things(scene):
            notes = [*notes, "A viewport can show what is behind walls, so that stays"]
        else:
            occluded = occlusion.hidden(view_layer, inventory, context, seen, demands)
            occluded[:count] &= may_cull
            seen.culled[occluded] = True
    chosen, rows = np.full(len(culled), levels.CULLED, np.int8), np.flatnonzero(~culled)
    chosen[rows] = levels.by_size(pixels[rows], settings.level_thresholds, table.tags[rows])
    chosen[line_rows] = 0
    shown = visibility.shown & visibility.in_scope
    full, drawn, instances_full, instances_drawn = inventory.measures.counts, inventory.measures.counts.copy(), 0, 0
    if len(scatter_rows := np.flatnonzero(table.culls_itself & visibility.shown)):
        counts = [counter.read(table.objects[row]) or counter.Counts() for row in scatter_rows]
        full, chosen[scatter_rows] = full.copy(), 0
        full[scatter_rows, TRIANGLES] += [each.triangles_full for each in counts]
        drawn[scatter_rows, TRIANGLES] += [each.triangles_drawn for each in counts]
        instances_full = sum(each.instances_full for each in counts)
        instances_drawn = sum(each.instances_drawn for each in counts)
        if not versions.HAS_NODE_MESSAGES:
            notes = [*notes, "Counting the instances that are dropped needs Blender 4.3"]
    is_real = reduce(np.logical_or, real.values())
    chosen_detail = detail.choose(view_layer, inventory, seen, chosen, drawn, is_real, demands.in_motion)
    if not chosen_detail.fits:
        notes = [*notes, "Even the coarsest levels are over the triangle budget"]
    elif chosen_detail.pixel_error > settings.pixel_error:
        notes = [*notes, f"The triangle budget raises the error to {chosen_detail.pixel_error:.3g} px"]

    cloud_rows = np.flatnonzero(table.is_cloud & visibility.shown)
    cloud_objects = [table.objects[row] for row in cloud_rows]
    clouds = streaming.for_viewport(scene, cloud_objects, context, shadows, shown_points, not demands.is_live)
    streamed = {choice.mesh: choice.count for choice in clouds.choices}
    drawn[cloud_rows, POINTS] = [
        streamed.get(table.meshes[row], len(table.objects[row].data.vertices)) for row in cloud_rows
    ]
    return Report(
        uids=table.uids,
        known_names=table.names(view_layer),
        may_be_renamed=inventory.may_be_renamed,
        listed=visibility.in_scope,
        shown=shown,
        states=states,
        levels=chosen,
        pixels=pixels,
        occluded=occluded[:count],
        needs_each_frame=bool(occluded.any() or (chosen_detail.is_stood_in_for & ~table.has_stored_transform).any()),
        counts=full,
        drawn_counts=drawn,
        instances_full=instances_full,
        instances_drawn=instances_drawn,
        kept=kept,
        notes=[*notes, *clouds.problems],
        clouds=clouds,
        detail=chosen_detail,
    )
