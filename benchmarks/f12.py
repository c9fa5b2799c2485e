"""F12 in the real window, plain and light, with AgX, a compositor and multilayer EXR."""

import math
import os
import re

from frustum_lod_addon.core.difference import Difference
from frustum_lod_addon.core.exr import Passes
from support import observe

from . import flight
from .shots import shots
from .timing import figure, target
from .window import in_a_window

PERCENT = int(os.environ.get("FRUSTUM_LOD_PERCENT", 100))
_SET_UP = """
    import time, _cycles
    _cycles.enable_print_stats()
    scene.render.resolution_percentage, scene.view_settings.view_transform = {percent}, "AgX"
    scene.view_layers[0].use_pass_z = scene.view_layers[0].use_pass_diffuse_color = True
    build.use_multilayer(scene.render.image_settings)
    build.write_pass(scene, "Depth", {folder!r} + "/nodes/")
    said, done, scene.render.dither_intensity = [], [], 0
    # Blender 5.2 can hang when it draws a render while any handler of its statistics runs.
    bpy.context.preferences.view.render_display_type = "NONE"
    bpy.app.handlers.render_stats.append(lambda text, *_: said.append((time.monotonic(), text)))
    bpy.app.handlers.render_complete.append(lambda *_: done.append(1))
"""


def printed_megabytes(window):
    """Blender 4 calls no handler of statistics in a window. Cycles prints those of its meshes and images."""
    window.run("import ctypes; ctypes.CDLL(None).fflush(None)")
    last = window.log.read_text().rpartition("Render statistics:")[2]
    totals = re.findall(r"Total memory: .*\(([\d,]+)\)", last)
    return sum(int(each.replace(",", "")) for each in totals) / 2**20


def press(window, seed):
    """The picture, its passes, the seconds to the first sample, and Cycles' peak memory in MB."""
    window.run(f"scene.cycles.seed == {seed} or setattr(scene.cycles, 'seed', {seed})")
    started = window.run("done.clear(); said.clear(); time.monotonic()")
    window.input("mousemove", 500, 400, "mousemove", 502, 400, "key", "F12")
    window.until("done and not bpy.app.is_job_running('RENDER')", flight.LONG)
    said, folder = window.run("said"), window.folder
    window.run(f"""
        result = bpy.data.images["Render Result"]
        with ExitStack() as undo:
            formats.use(undo, scene.render.image_settings, "OPEN_EXR_MULTILAYER", 32, "RGBA")
            result.save_render({str(folder / "all.exr")!r}, scene=scene)
            formats.use(undo, scene.render.image_settings, "PNG", 8, "RGBA", is_packed=True)
            result.save_render({str(folder / "shown.png")!r}, scene=scene)
    """)
    written = [path.name for path in (folder / "nodes").iterdir() if not path.unlink()]
    # Blender's own operator ends with the next event.
    window.input("mousemove", 504, 400)
    window.until("not any(each.modal_operators for each in bpy.context.window_manager.windows)")
    first = next((when for when, text in said if re.search(r"Sample [1-9]", text)), math.nan)
    peaks = [float(each) for _, text in said for each in re.findall(r"Mem: ?([\d.]+)M", text)]
    return (
        observe.pixels(folder / "shown.png"),
        (sorted(Passes(folder / "all.exr").channels), written),
        first - started,
        max(peaks) if peaks else printed_megabytes(window),
    )


def measure(window):
    window.run(
        flight.SET_UP + "    from contextlib import ExitStack\n    from frustum_lod_addon.blender import formats"
    )
    for path in shots():
        flight.opened(window, path.resolve())
        window.run(_SET_UP.format(percent=PERCENT, folder=str(window.folder)))
        # Blender 5.2 reports the peak of all renders so far, so the light ones come first.
        window.run("scene.frustum_lod.use_light_render = True")
        first, again, other = (press(window, seed) for seed in (1, 1, 0))
        window.run("scene.frustum_lod.use_light_render = False")
        plain = [press(window, seed) for seed in (0, 1)]
        pictures = [plain[1][0], plain[0][0]], [again[0], other[0]]
        figures, name = Difference.between(*pictures).figures(), path.stem
        target(f"{name}: PSNR, dB", figures["psnr"], at_least=45)
        target(f"{name}: worst tile, dB", figures["worst_tile"], at_least=35)
        target(f"{name}: passes or files differ: {plain[0][1]}", first[1] != plain[0][1], at_most=0)
        target(f"{name}: share of Cycles' {plain[0][3]:,.0f} MB", first[3] / plain[0][3], at_most=0.3)
        if math.isnan(first[2]):
            continue
        figure(f"{name}: seconds to the first sample, at first", first[2], f"and {plain[1][2]:.1f} for a plain F12")
        target(f"{name}: the same the second time, over a plain one", again[2] / plain[1][2], at_most=1)


def run():
    in_a_window(measure)
