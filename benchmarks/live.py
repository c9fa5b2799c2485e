"""Live's updates against hiding objects one by one, and what starting, saving and stopping cost."""

import statistics
import tempfile
from pathlib import Path

import bpy

from frustum_lod_addon import api
from frustum_lod_addon.events import live
from frustum_lod_addon.viewport import updates
from support import build

from . import field
from .timing import alone, figure, median, seconds, target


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
    updates.apply(scene, defer_measuring=True, limit_loading=True)


def after_a_turn(scene, work, repeats):
    return median(lambda: field.turn(scene) or work(scene), repeats)


def after_adding(scene):
    build.add("Added", scene.objects["Object 000000"].data, (0, 20, 0))
    return seconds(lambda: update(scene))


def one_sitting(path):
    took = {"opening": seconds(lambda: bpy.ops.wm.open_mainfile(filepath=path) and bpy.context.view_layer.update())}
    scene = bpy.context.scene
    took["starting"] = seconds(lambda: live.start(scene))
    took["update"], took["apply"] = after_a_turn(scene, update, 51), after_a_turn(scene, api.apply, 21)
    took["adding"] = statistics.median(after_adding(scene) for _ in range(7))
    took["rest"] = seconds(lambda: api.apply(scene))
    return took | {"stopping": seconds(lambda: live.stop() or bpy.context.view_layer.update())}


def shared_mesh(count, path):
    api.generate_levels(field.scene_of(count, build.rock).objects[1:2])
    bpy.ops.wm.save_as_mainfile(filepath=path)
    runs = [one_sitting(path) for _ in range(3)]
    took = {name: statistics.median(each[name] for each in runs) for name in runs[0]}
    figure(f"{count:,} objects: one update", took["update"] * 1000, f"ms; api.apply {took['apply'] * 1000:.1f} ms")
    figure("  the update after adding an object", took["adding"] * 1000, f"ms; at rest {took['rest'] * 1000:.0f} ms")
    figure(
        "  opening the file", took["opening"], f"s; starting {took['starting']:.2f}; stopping {took['stopping']:.2f}"
    )
    target("  starting over opening", took["starting"] / took["opening"], at_most=2)
    target("  stopping over opening", took["stopping"] / took["opening"], at_most=2)
    return took


def restoring_once(scene):
    took = seconds(lambda: api.restore(scene))
    live.start(scene)
    return took


def distinct_meshes(count, path):
    """As CAD and BIM have them. Returns the seconds of Save and of Restore."""
    scene = field.scene_of(count, distinct=True)
    plain = seconds(lambda: bpy.ops.wm.save_as_mainfile(filepath=path, copy=True))
    live.start(scene)
    figure(f"{count:,} distinct meshes: one update", after_a_turn(scene, update, 11) * 1000, "ms")
    saving = median(lambda: bpy.ops.wm.save_as_mainfile(filepath=path, copy=True), 3)
    restoring = statistics.median(restoring_once(scene) for _ in range(3))
    figure("  Save", saving, f"s; with Live off {plain:.2f} s; Restore {restoring:.2f} s")
    selecting = seconds(lambda: bpy.ops.object.select_pattern(pattern="Object 000000") and update(scene))
    figure("  a selecting operator, with its pause", selecting, "s")
    return saving, restoring


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "field.blend"))
        small = shared_mesh(10_000, path)
        runs = [the_usual_way(bpy.context.scene) for _ in range(6)][1:]
        usual, writes = map(statistics.median, zip(*runs, strict=True))
        figure("the usual loop, 10,000 objects", usual * 1000, f"ms; its writes alone {writes * 1000:.0f} ms")
        target("update: times as fast as the usual loop", usual / small["update"], at_least=100)
        figure("update: times as fast as its writes alone", writes / small["update"])
        target("api.apply: times as fast as the usual loop", usual / small["apply"], at_least=100)
        large = shared_mesh(100_000, path)
        target("update: 100,000 objects over 10,000", large["update"] / small["update"], at_most=12)
        few, many = (alone(distinct_meshes, count, path) for count in (10_000, 100_000))
    for name, short, long in zip(("Save", "Restore"), few, many, strict=True):
        target(f"{name}: seconds at 10,000 distinct meshes", short, at_most=2)
        target(f"{name}: 100,000 distinct meshes over 10,000", long / short, at_most=12)
