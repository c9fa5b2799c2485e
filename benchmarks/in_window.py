"""Runs in the window, for `flight`: move the view or play, and count what that costs until Blender rests."""

import math
import os
import time

import bpy
import numpy as np
from mathutils import Quaternion, Vector

from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport.state import state

_STEP = Quaternion((0, 0, 1), math.radians(1.5))
_QUIET_SECONDS = 0.6
results, draws = [], []
bpy.types.SpaceView3D.draw_handler_add(lambda: draws.append(time.monotonic()), (), "WINDOW", "POST_PIXEL")


def viewport():
    areas = bpy.context.window_manager.windows[0].screen.areas
    return max((area for area in areas if area.type == "VIEW_3D"), key=lambda area: area.width).spaces.active


def look_as_the_camera():
    """A free view from the camera's place, which orbits what is typically ahead of it."""
    scene, space = bpy.context.scene, viewport()
    view, matrix, lens = space.region_3d, scene.camera.matrix_world.normalized(), scene.camera.data
    ahead = matrix.to_quaternion() @ Vector((0, 0, -1))
    depths = [
        (obj.matrix_world.translation - matrix.translation) @ ahead for obj in scene.objects if obj.type != "CAMERA"
    ]
    distance = float(np.median([each for each in depths if each > 0] or [10]))
    view.view_perspective, view.view_rotation, view.view_distance = "PERSP", matrix.to_quaternion(), distance
    view.view_location = matrix.translation + ahead * distance
    space.lens, space.clip_start, space.clip_end = 72 * lens.lens / lens.sensor_width, lens.clip_start, lens.clip_end


def orbit(frames):
    for _ in range(frames):
        view = viewport().region_3d
        view.view_rotation = _STEP @ view.view_rotation
        yield from _redraw()


def play(frames):
    """By Blender's own playback, with no frame dropped."""
    scene, window = bpy.context.scene, bpy.context.window_manager.windows[0]
    with bpy.context.temp_override(window=window):
        bpy.ops.screen.animation_play()
    while scene.frame_current <= frames:
        yield 0
    with bpy.context.temp_override(window=window):
        bpy.ops.screen.animation_cancel(restore_frame=False)


def hold(_frames):
    viewport().region_3d.view_distance *= 1
    yield from _redraw()


def _redraw():
    before = len(draws)
    while len(draws) == before:
        yield 0


def is_at_rest():
    is_working = scheduler.update.is_running or scheduler.make_levels.is_running or state.has_changed
    return not (state.is_live and is_working) and time.monotonic() > draws[-1] + _QUIET_SECONDS


def start(step, frames):
    """The result is the CPU seconds, and the number of redraws."""

    # At rest, Blender draws eight times to smooth the edges. That counts, but for setting up.
    bpy.context.preferences.system.viewport_aa = "FXAA" if step is hold else "8"

    def steps():
        started, first = sum(os.times()[:4]), len(draws)
        yield from step(frames)
        for _ in range(2):
            yield 0.05
            while not is_at_rest():
                yield 0.05
        bpy.context.preferences.system.viewport_aa = "FXAA"
        results.append((sum(os.times()[:4]) - started, len(draws) - first))

    running = steps()
    bpy.app.timers.register(lambda: next(running, None))
