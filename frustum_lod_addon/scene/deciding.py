"""From a scene's settings, inventory and view to a report."""

from typing import Any

import bpy
import numpy as np

from ..core import OUTSIDE, CameraContext, levels, sight
from . import camera, compat, detail, lines, stored, viewports
from .clouds import streaming
from .inventory import Inventory
from .report import Report
from .scatters import tally


def view_of(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> tuple[CameraContext, list[str]]:
    """The view that `source` asks for, and what the user should know about it."""
    notes: list[str] = []
    if stored.settings(scene).source == "VIEWPORT":
        if context := viewports.from_viewports(scene):
            return context, notes
        notes.append("No 3D viewport is open, so the scene camera is used")
    context = camera.from_scene(scene, depsgraph)
    if context.panoramic:
        notes.append("The camera is panoramic, so nothing is culled")
    return context, notes


def decide(view_layer: Any, inventory: Inventory, context: CameraContext, notes: list[str]) -> Report:
    scene = view_layer.id_data
    settings = stored.settings(scene)
    found, visibility = inventory.survey, inventory.visibility
    seen = sight.look(context, inventory.boxes, settings.margin, settings.sides_only)
    states, pixels = seen.states, seen.pixels(inventory.boxes)

    line_rows = np.flatnonzero(found.is_line)
    states[line_rows] = lines.clip([found.objects[r] for r in line_rows], context, view_layer.depsgraph, write=False)

    culled = states == OUTSIDE
    if shadows := viewports.shows_shadows(scene):
        culled[:] = False
        notes = [*notes, "A viewport shows shadows, so what is off screen stays"]
    if settings.max_distance and not context.panoramic:
        too_far = seen.distances > settings.max_distance
        states[too_far] = OUTSIDE
        culled |= too_far
    if settings.min_pixels and not context.panoramic:
        culled |= levels.too_small(pixels, settings.min_pixels, found.tags)

    kept = {
        "hidden by the user": ~visibility.shown,
        "always keep": found.always_keep,
        "being edited": visibility.edited,
        "selected": visibility.selected,
        "in Local View": visibility.isolated,
        "line": found.is_line,
        "culled instance by instance": found.culls_itself,
        "bounds unknown": np.isnan(inventory.boxes.radii) & ~found.is_line & ~found.culls_itself,
    }
    if settings.paused:
        kept["paused"] = np.ones(len(culled), bool)
    for mask in kept.values():
        culled &= ~mask
    chosen = levels.by_size(pixels, settings.level_thresholds, found.tags)
    chosen[line_rows] = 0
    chosen[culled & visibility.in_scope] = levels.CULLED
    shown = visibility.shown & visibility.in_scope
    full, drawn, instances = inventory.counts, inventory.counts.copy(), np.zeros(2, np.int64)
    if len(scatter_rows := np.flatnonzero(found.culls_itself & visibility.shown)):
        counts = np.array([tally.read(found.objects[row]) or (0,) * 4 for row in scatter_rows])
        full, instances, chosen[scatter_rows] = full.copy(), counts[:, :2].sum(axis=0), 0
        drawn[scatter_rows, 0] += counts[:, 2]
        full[scatter_rows, 0] += counts[:, 3]
        if not compat.HAS_NODE_MESSAGES:
            notes = [*notes, "Counting the instances that are dropped needs Blender 4.3"]
    real = found.always_keep | visibility.edited | visibility.selected | visibility.isolated | settings.paused
    fineness = detail.settle(view_layer, inventory, seen, chosen, drawn, real)
    if not fineness.fits:
        notes = [*notes, "Even the coarsest levels are over the triangle budget"]
    elif fineness.pixel_error > settings.pixel_error:
        notes = [*notes, f"The triangle budget raises the error to {fineness.pixel_error:.3g} px"]

    cloud_rows = np.flatnonzero(found.is_cloud & visibility.shown)
    clouds = streaming.for_viewport(scene, [found.objects[row] for row in cloud_rows], context, shadows)
    streamed = {choice.mesh: choice.count for choice in clouds.choices}
    drawn[cloud_rows, 1] = [
        streamed.get(found.meshes[row], len(found.objects[row].data.vertices)) for row in cloud_rows
    ]
    return Report(
        inventory.names, visibility.in_scope, shown, states, chosen, pixels, full, drawn, instances,
        kept, [*notes, *clouds.problems], clouds, fineness,
    )  # fmt: skip
