"""An orbit among many distinct light meshes in the real window, where there is the least to gain."""

import os

from . import flight
from .window import in_a_window

# A quarter of a turn.
_FRAMES = 60


def measure(window):
    window.run(flight.SET_UP)
    for count in map(int, os.environ.get("FRUSTUM_LOD_MANY", "4000 40000").split()):
        window.run(f"bpy.app.timers.register(lambda: field.scene_of({count}, distinct=True) and None)")
        window.until(f"len(scene.objects) == {count + 1}", flight.LONG)
        window.run("scene.frustum_lod.show_readout = False; in_window.look_as_the_camera()", flight.LONG)
        flight.compare(window, f"{count:,} meshes", "orbit", _FRAMES)


def run():
    in_a_window(measure)
