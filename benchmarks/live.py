"""One Live update against hiding objects one by one, and what starting and stopping cost."""

import statistics
import tempfile
from pathlib import Path

import bpy

from frustum_lod_addon import api
from frustum_lod_addon.events import live
from frustum_lod_addon.viewport import updates
from support import build

from . import field
from .timing import figure, median, seconds, target


def the_usual_way(scene):
    """The seconds of a whole update, and of its writes and Blender's update alone."""
    field.turn(scene)
    wanted = {}

    def test():
        bpy.context.view_layer.update()
        wanted.update(
            {obj: not field.in_view_the_usual_way(scene, obj) for obj in bpy.data.collections["Field"].objects}
        )

    def write():
        for obj, hidden in wanted.items():
            if obj.hide_viewport != hidden:
                obj.hide_viewport = hidden
        bpy.context.view_layer.update()

    testing, writing = seconds(test), seconds(write)
    return testing + writing, writing


def update(scene):
    field.turn(scene)
    updates.apply(scene, defer_measuring=True, limit_loading=True)


def update_after_adding(scene):
    """With Blender's own update for the new object."""
    build.add("Added", scene.objects["Object 000000"].data, (0, 20, 0))
    return seconds(lambda: updates.apply(scene, defer_measuring=True, limit_loading=True))


def open_start_update_stop(path):
    opening = seconds(lambda: bpy.ops.wm.open_mainfile(filepath=path) and bpy.context.view_layer.update())
    scene = bpy.context.scene
    starting = seconds(lambda: live.start(scene))
    took = median(lambda: update(scene), 51)
    adding = statistics.median(update_after_adding(scene) for _ in range(5))
    return opening, starting, took, adding, seconds(lambda: live.stop() or bpy.context.view_layer.update())


def measure(count, path):
    api.generate_levels(field.scene_of(count, build.rock).objects[1:2])
    bpy.ops.wm.save_as_mainfile(filepath=path)
    runs = [open_start_update_stop(path) for _ in range(3)]
    opening, starting, took, adding, stopping = map(statistics.median, zip(*runs, strict=True))
    figure(f"{count:,} objects: one update", took * 1000, "ms")
    figure("  the update after adding an object", adding * 1000, "ms")
    figure("  opening the file", opening, f"s; starting {starting:.2f} s; stopping {stopping:.2f} s")
    target("  starting over opening", starting / opening, at_most=2)
    target("  stopping over opening", stopping / opening, at_most=2)
    return took


def run():
    with tempfile.TemporaryDirectory() as folder:
        small = measure(10_000, str(Path(folder, "field.blend")))
        runs = [the_usual_way(bpy.context.scene) for _ in range(6)][1:]
        usual, writes = map(statistics.median, zip(*runs, strict=True))
        figure("the usual loop, 10,000 objects", usual * 1000, f"ms; its writes alone {writes * 1000:.0f} ms")
        target("update: times as fast as the usual loop", usual / small, at_least=100)
        figure("update: times as fast as its writes alone", writes / small)
        large = measure(100_000, str(Path(folder, "field.blend")))
    target("update: 100,000 objects over 10,000", large / small, at_most=12)
