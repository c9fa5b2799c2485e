"""How long the real window takes to draw a frame, with the add-on and without."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from support.window import ROOT, Window, install

from .timing import figure, target

_SET_UP = f"""
    sys.path.append({str(ROOT)!r})
    from benchmarks import field, timing
    def frame():
        def draw():
            field.turn(bpy.context.scene)
            if state.is_live:
                updates.apply(bpy.context.scene, defer_measuring=True)
            bpy.ops.wm.redraw_timer(type="DRAW_WIN_SWAP", iterations=1)
        draw()
        return timing.median(draw, 5)
"""


def compare(window, empty, label, make, switch_on, fill="None"):
    window.run(f"bpy.app.timers.register(lambda: {make} and None)")
    window.until("'Field' in bpy.data.collections", timeout=600)
    window.run(fill, timeout=600)
    window.run("view.view_perspective = 'CAMERA'; view.view_camera_zoom = 29", timeout=600)
    off = window.run("frame()", timeout=1200)
    window.run(switch_on, timeout=600)
    on = window.run("frame()", timeout=600)
    figure(f"{label}: a frame without", off * 1000, f"ms; with, {on * 1000:,.0f} ms")
    target(f"{label}: times as fast", off / on, at_least=10)
    figure(f"{label}: the same, less an empty view", (off - empty) / (on - empty))
    window.run("live.stop(); bpy.data.collections['Field'].name = 'Done'", timeout=600)


def in_a_window(work):
    """Call `work` with a real window, in which the zip is installed."""
    if not (blender := os.environ.get("FRUSTUM_LOD_BLENDER")):
        print("Not measured: set FRUSTUM_LOD_BLENDER to a Blender executable")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Window(blender, folder, install(blender, folder))) as window:
            work(window)


def measure(cases):
    def compare_all(window):
        window.run(_SET_UP)
        window.renewed().run("view.view_camera_zoom = 29")
        empty = window.run("frame()")
        figure("a frame of an empty camera view", empty * 1000, "ms")
        for case in cases:
            compare(window, empty, *case)

    in_a_window(compare_all)


def run():
    switch_on = "api.generate_levels(scene.objects); scene.frustum_lod.source = 'VIEWPORT'; live.start(scene)"
    measure(
        (f"10,000 objects of {triangles} triangles", f"field.scene_of(10_000, lambda: build.rock({finer}))", switch_on)
        for finer, triangles in ((5, "5,120"), (6, "20,480"))
    )
