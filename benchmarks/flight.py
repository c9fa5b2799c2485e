"""A flight through any files in the real window: the time of a frame with Live off and on."""

import sys

from .shots import shots
from .timing import figure
from .window import in_a_window

_FLY = """
    import statistics, time
    tried = []
    def open_file(path):
        tried.append(path)
        bpy.ops.wm.open_mainfile(filepath=path, load_ui=False)
    def fly(frames):
        camera, times = bpy.context.scene.camera, []
        start = camera.matrix_basis.copy()
        for _ in range(1 + frames):
            started = time.perf_counter()
            camera.location.y += 0.1
            camera.rotation_euler.z += 0.02
            bpy.context.view_layer.update()
            scheduler.catch_up()
            bpy.ops.wm.redraw_timer(type="DRAW_WIN_SWAP", iterations=1)
            times.append(time.perf_counter() - started)
        camera.matrix_basis = start
        return statistics.median(times[1:])
"""


def measure(window, path):
    window.run(f"bpy.app.timers.register(lambda: open_file({str(path)!r}))")
    window.until(f"{str(path)!r} in tried")
    if not window.run("bpy.data.filepath == tried[-1]"):
        sys.exit(f"Blender did not open {path}:\n{window.log.read_text()}")
    window.run("view.view_perspective = 'CAMERA'; view.view_camera_zoom = 29; scene.camera.animation_data_clear()", 600)
    off = window.run("fly(5)", timeout=1200)
    window.run("api.optimize(scene); live.start(scene)", timeout=1200)
    window.settle()
    on = window.run("fly(15)", timeout=600)
    figure(f"{path.stem}: times as fast", off / on, f"({off * 1000:,.0f} and {on * 1000:,.0f} ms)")


def measure_all(window):
    window.run(_FLY)
    for path in shots():
        measure(window, path.resolve())


def run():
    in_a_window(measure_all)
