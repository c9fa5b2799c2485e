"""The frustum, the bounds and the readout, drawn over the viewport.

Lines use the POLYLINE shaders, because Vulkan and Metal have no wide lines.
"""

from contextlib import ExitStack
from functools import lru_cache
from typing import Any

import bpy
import blf
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..blender import undoable
from ..blender.settings import settings_of
from ..clouds import display
from ..core import CameraContext, palette
from ..core.arrays import Array
from ..core.boxes import CUBE_EDGES, CUBE_FACES, Boxes
from ..events import timers
from ..viewport.situation import Kept
from ..viewport.state import Outcome, state
from . import legend, solid_points
from .panels import has_left_camera

# More boxes than this would cost more to draw than culling saves. The largest on screen are drawn.
MAX_BOXES = 5000
_NEAR_A_PLANE = 0.01
_FRUSTUM_COLOUR = (0.35, 0.70, 1.0)


def draw_frustum(context: CameraContext, size: tuple[int, int], viewer: Array | None = None) -> None:
    """For a `viewer` within it, or between it and its camera, the planes would only tint the whole view."""
    for eye in context.frusta:
        if viewer is None or (eye.planes[[0, 1, 2, 3, 5]] @ (*viewer, 1)).min() < -_NEAR_A_PLANE:
            shader = gpu.shader.from_builtin("UNIFORM_COLOR")
            triangles = eye.corners[CUBE_FACES[:, (0, 1, 2, 0, 2, 3)].ravel()].astype(np.float32)
            shader.uniform_float("color", (*_FRUSTUM_COLOUR, 0.06))
            batch_for_shader(shader, "TRIS", {"pos": triangles}).draw(shader)
        _draw_edges(_edge_batch(eye.corners[None], np.array([_FRUSTUM_COLOUR])), size, 2.0)


@lru_cache(maxsize=1)
def _bounds_batch(outcome: Outcome, colour_by: str) -> Any:
    report = outcome.report
    rows = np.flatnonzero(report.shown & np.isfinite(outcome.boxes.radii) & ~report.kept[Kept.LINE])
    rows = rows[np.argsort(-report.pixels[rows])[:MAX_BOXES]]
    colours = palette.STATES[report.states[rows]] if colour_by == "STATE" else palette.of_levels(report.levels[rows])
    return _edge_batch(outcome.boxes[rows].corners(), colours) if len(rows) else None


@lru_cache(maxsize=1)
def _nodes_batch(outcome: Outcome) -> Any:
    choices = outcome.report.clouds.choices
    corners = [Boxes.placed(each.stream.survey.tree.bounds[each.rows], each.matrix[None]).corners() for each in choices]
    depths = np.concatenate([each.stream.survey.keys[each.rows, 0] for each in choices])
    return _edge_batch(np.concatenate(corners), palette.of_levels((depths.max() - depths) % len(palette.LEVELS)))


def _edge_batch(corners: Array, colours: Array) -> Any:
    """The twelve edges of each of (n, 8, 3) boxes."""
    positions: Any = corners[:, CUBE_EDGES.ravel()].reshape(-1, 3).astype(np.float32)
    rgba: Any = np.repeat(np.c_[colours, np.full(len(colours), 0.9)], CUBE_EDGES.size, axis=0).astype(np.float32)
    return batch_for_shader(gpu.shader.from_builtin("POLYLINE_FLAT_COLOR"), "LINES", {"pos": positions, "color": rgba})


def _draw_edges(batch: Any, size: tuple[int, int], width: float) -> None:
    shader = gpu.shader.from_builtin("POLYLINE_FLAT_COLOR")
    shader.uniform_float("viewportSize", size)
    shader.uniform_float("lineWidth", width * (bpy.context.preferences.system.pixel_size or 1))
    batch.draw(shader)


def readout(context: Any, outcome: Outcome | None) -> list[str]:
    rows = [state.problem] if state.problem else []
    if outcome:
        doing = "showing all" if settings_of(context.scene).paused else "Live" if state.is_live else "culled once"
        rows = [f"Frustum LOD: {doing}", *outcome.report.summary(), *outcome.report.notes, *rows]
        if outcome.loading:
            rows.append("Loading points")
        if has_left_camera(context):
            rows.append("Culled for the camera, not for this view")
    return rows


@timers.guarded
def _draw_scene() -> None:
    context: Any = bpy.context
    settings = settings_of(context.scene)
    solid_points.draw(context, display.visible_in(context), settings.eye_dome)
    outcome = state.outcomes.get(context.scene.session_uid)
    if outcome is None or not context.space_data.overlay.show_overlays:
        return
    size = (context.region.width, context.region.height)
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(False)
    if settings.show_bounds != "NONE" and (bounds := _bounds_batch(outcome, settings.show_bounds)):
        _draw_edges(bounds, size, 1.0)
    if settings.show_nodes and outcome.report.clouds.choices:
        _draw_edges(_nodes_batch(outcome), size, 1.0)
    from_outside = settings.source == "CAMERA" and context.region_data.view_perspective != "CAMERA"
    if settings.show_planes and from_outside and not outcome.context.panoramic:
        draw_frustum(outcome.context, size, np.array(context.region_data.view_matrix.inverted_safe().translation))
    gpu.state.depth_test_set("NONE")
    gpu.state.blend_set("NONE")


@timers.guarded
def _draw_readout() -> None:
    context: Any = bpy.context
    if not (settings_of(context.scene).show_readout and context.space_data.overlay.show_overlays):
        return
    scale = context.preferences.system.ui_scale
    toolbar = next(region.width for region in context.area.regions if region.type == "TOOLS")
    blf.size(0, 12 * scale)
    blf.color(0, 1, 1, 1, 1)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0, 0, 0, 0.9)
    rows = readout(context, state.outcomes.get(context.scene.session_uid))
    for index, row in enumerate(reversed(rows)):
        blf.position(0, toolbar + 12 * scale, (44 + 17 * index) * scale, 0)
        blf.draw(0, row)
    legend.draw(context, display.visible_in(context), toolbar + 12 * scale, (56 + 17 * len(rows)) * scale)
    blf.disable(0, blf.SHADOW)


def register(undo: ExitStack) -> None:
    for release in (solid_points.release, _nodes_batch.cache_clear, _bounds_batch.cache_clear):
        undo.callback(release)
    undoable.draw_in_editor(undo, bpy.types.SpaceView3D, _draw_scene, "POST_VIEW")
    undoable.draw_in_editor(undo, bpy.types.SpaceView3D, _draw_readout)
