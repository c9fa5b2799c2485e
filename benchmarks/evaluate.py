"""`api.evaluate` after the camera has moved, against a Python loop and against a few lines of numpy."""

import statistics

import bpy

from frustum_lod_addon import api

from . import field
from .timing import figure, median, seconds, target


def after_a_turn(scene, work):
    """Blender's own update for the camera's move is left out, for the loop as for us."""
    field.turn(scene)
    bpy.context.view_layer.update()
    return seconds(lambda: work(scene))


def measure(count):
    scene = field.scene_of(count)
    figure(f"first evaluate, {count:,} objects", seconds(lambda: api.evaluate(scene)) * 1000, "ms")
    took = statistics.median(after_a_turn(scene, api.evaluate) for _ in range(21))
    figure(f"evaluate, {count:,} objects", took * 1000, "ms")
    return scene, took


def run():
    scene, small = measure(10_000)
    loop = median(lambda: [field.in_view_the_usual_way(scene, obj) for obj in scene.objects], 3)
    figure("world_to_camera_view loop, 10,000 objects", loop * 1000, "ms")
    scripted = statistics.median(after_a_turn(scene, field.in_view_with_numpy) for _ in range(21))
    figure("foreach_get and numpy, 10,000 objects", scripted * 1000, "ms")
    figure("evaluate: times as fast as foreach_get and numpy", scripted / small)
    _, large = measure(100_000)
    target("evaluate: times as fast as the loop", loop / small, at_least=50)
    target("evaluate: 100,000 objects over 10,000", large / small, at_most=12)
