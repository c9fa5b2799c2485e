"""From a scene's settings, inventory and view to a report."""

from functools import reduce

import numpy as np
from bpy.types import Depsgraph, Scene

from .. import lines
from ..blender import camera, nodes, versions, viewports
from ..blender.measure import POINTS, TRIANGLES
from ..blender.settings import settings_of
from ..clouds import display, streaming
from ..core import CameraContext, levels
from ..core.arrays import Array
from ..scatters import counter
from . import detail, left_alone, occlusion, sighting
from .report import Report
from .situation import Kept, Situation, real_objects


def follows_viewports(scene: Scene, for_clouds: bool = False) -> bool:
    """Clouds do unless the user has chosen. Cycles would start again after each move, so it gets the camera's view."""
    settings = settings_of(scene)
    is_for_clouds = not settings.is_property_set("source") and bool(
        viewports.spaces(scene) and nodes.find(display.ROLE)
    )
    if not (settings.source == "VIEWPORT" or is_for_clouds):
        return False
    if not camera.active_camera(scene):
        return True
    return (settings.source == "VIEWPORT" or for_clouds) and not viewports.modes(scene).full_render


def view_of(scene: Scene, depsgraph: Depsgraph) -> tuple[CameraContext, list[str]]:
    """The view that `source` asks for, and what the user should know about it."""
    notes: list[str] = []
    if follows_viewports(scene):
        if context := viewports.from_viewports(scene):
            return context, notes
        notes.append("No 3D viewport is open, so the scene camera is used")
    context = camera.from_scene(scene, depsgraph)
    if context.panoramic:
        notes.append("The camera is panoramic, so nothing is culled")
    return context, notes


def decide(now: Situation, shown_points: streaming.Shown) -> Report:
    inventory, settings, context = now.inventory, now.settings, now.context
    table, visibility, measures, parts = inventory.table, inventory.visibility, inventory.measures, inventory.parts()
    shadows = now.modes.shadows
    if now.modes.full_render:
        now.notes.append("A viewport shows a full render, so the scene is as you made it")
    elif shadows:
        now.notes.append("A viewport shows shadows, so what is off screen stays")
    real, objects = real_objects(now), slice(len(table.uids))
    has_no_box = np.isnan(parts.boxes.radii[objects]) & ~table.is_line & ~table.culls_itself
    kept = {
        Kept.HIDDEN: ~visibility.shown,
        **real,
        Kept.LINE: table.is_line,
        Kept.CULLS_ITSELF: table.culls_itself,
        Kept.UNKNOWN_BOUNDS: has_no_box | ~measures.is_known,
        Kept.RENDER_ONLY: measures.render_only,
    }
    may_cull = visibility.in_scope & ~reduce(np.logical_or, kept.values())
    seen = sighting.look(parts, visibility.shown, may_cull, context, settings, keeps_outside=shadows)
    occluded = np.zeros_like(seen.culled)
    if settings.use_occlusion and Kept.PAUSED not in kept and not (shadows or context.panoramic):
        if viewports.shows_hidden_things(now.scene):
            now.notes.append("A viewport can show what is behind walls, so that stays")
        else:
            occluded = occlusion.hidden(now, seen)
            occluded[objects] &= may_cull
            seen.culled[occluded] = True

    chosen, rows = np.full(len(table.uids), levels.CULLED, np.int8), np.flatnonzero(~seen.culled[objects])
    chosen[rows] = levels.by_size(seen.pixels[rows], settings.level_thresholds, table.tags[rows])
    chosen[table.is_line | (table.culls_itself & visibility.shown)] = 0
    states, marked = seen.states[objects], table.objects_where(table.is_line)
    states[table.is_line] = lines.clip(marked, context, now.view_layer.depsgraph, write=False)
    full, drawn, instances = _counts(now)
    chosen_detail = detail.choose(now, seen, chosen, drawn, reduce(np.logical_or, real.values()))
    if now.is_for_speed and follows_viewports(now.scene):
        staying = left_alone.choose(now, seen, chosen_detail)
        kept[Kept.LIGHT] = staying | kept.get(Kept.LIGHT, False)
        chosen[staying], occluded[objects] = 0, occluded[objects] & ~staying
    # Only a character's cage tells its true count.
    full[measures.is_character] = measures.counts[measures.is_character]
    clouds = _clouds(now, shadows, shown_points, drawn)
    return Report(
        uids=table.uids,
        known_names=table.names(now.view_layer),
        may_be_renamed=inventory.may_be_renamed,
        listed=visibility.in_scope,
        shown=visibility.shown & visibility.in_scope,
        hidden_by_user=visibility.eye_closed & ~visibility.hidden,
        states=states,
        levels=chosen,
        pixels=seen.pixels[objects],
        occluded=occluded[objects],
        has_all_levels=settings.use_automatic_levels and not now.levels.count_due,
        needs_each_frame=bool(occluded.any() or (chosen_detail.is_stood_in_for & ~table.has_stored_transform).any()),
        counts=full,
        drawn_counts=drawn,
        instances=instances,
        textures={},
        kept=kept,
        notes=[*now.notes, *clouds.problems],
        clouds=clouds,
        detail=chosen_detail,
    )


def _counts(now: Situation) -> tuple[Array, Array, dict[str, int]]:
    """Those of each object in full and as its instance modifier draws it, and those of the instances."""
    table, full, instances = now.inventory.table, now.inventory.measures.counts.copy(), {"full": 0, "drawn": 0}
    drawn, rows = full.copy(), np.flatnonzero(table.culls_itself & now.inventory.visibility.shown)
    for row in rows.tolist():
        counts = counter.read(table.objects[row]) or counter.Counts()
        full[row, TRIANGLES] += counts.triangles_full
        drawn[row, TRIANGLES] += counts.triangles_drawn
        instances["full"] += counts.instances_full
        instances["drawn"] += counts.instances_drawn
    if len(rows) and not versions.HAS_NODE_MESSAGES:
        now.notes.append("Counting the instances that are dropped needs Blender 4.3")
    return full, drawn, instances


def _clouds(now: Situation, keeps_outside: bool, shown: streaming.Shown, counts: Array) -> streaming.Plan:
    """It writes their points into `counts`."""
    table = now.inventory.table
    objects = table.objects_where(rows := table.is_cloud & now.inventory.visibility.shown)
    if not objects:
        return streaming.Plan([], [], now.settings.point_budget)
    has_own_view = follows_viewports(now.scene, for_clouds=True)
    view = (has_own_view and viewports.from_viewports(now.scene)) or now.context
    plan = streaming.for_viewport(now.scene, objects, view, keeps_outside, shown, not now.is_live)
    streamed = {choice.mesh: choice.count for choice in plan.choices}
    counts[rows, POINTS] = [streamed.get(obj.data.session_uid, len(obj.data.vertices)) for obj in objects]
    return plan
