"""Save the files of a new format version, which every later release must open.

Run it with the oldest supported bpy, since Blender opens older files but not newer ones:
    PYTHONPATH=.:tests python scripts/make_fixture.py
"""

import shutil
import tempfile
from pathlib import Path

import bpy

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import stored
from frustum_lod_addon.events import handlers
from support import build, clouds, scatters

# The files remember where they were saved.
folder = Path(tempfile.mkdtemp())
frustum_lod_addon.register()
scene = build.empty_scene()
bpy.ops.wm.save_as_mainfile(filepath=str(folder / "saved.blend"))

settings = scene.frustum_lod
settings.margin, settings.pixel_error, settings.point_budget, settings.show_bounds = 0.125, 2, 5000, "LEVEL"
api.generate_levels([build.add("Rock", build.rock(3), (0, 80, 0))])
build.cube("Static", build.BEHIND)
build.cube("Modified", build.BEHIND).modifiers.new("Bevel", "BEVEL")
build.cube("Kept", build.BEHIND).frustum_lod_keep = True
build.cube("Hidden").hide_set(True)
api.mark_lines([build.add("Ray", build.mesh([(0, 5, 0), (1, 5, 0)], [(0, 1)]))], "RAY", width=3)
api.cull_instances([scatters.scatter([scatters.source("Bush", build.rock(3, 1))], [(0, 5, 0), (0, 90, 0), (0, -9, 0)])])
source = clouds.write_las(
    folder / "hill.las", clouds.hill(500) + (500_000, 4_000_000, 100), keys={1024: 1, 3072: 32633}
)
[cloud] = api.import_points(scene, source)
cloud.data.frustum_lod_cloud.colour_by, cloud.data.frustum_lod_cloud.point_size = "CLASS", 2
cloud.data.frustum_lod_cloud.height_range, settings.eye_dome, settings.use_occlusion = (99, 101), 0.5, True
source.unlink()

api.apply(scene)
bpy.ops.wm.save_mainfile(compress=True)
# An autosave runs no handlers.
handlers.unregister()
bpy.ops.wm.save_as_mainfile(filepath=str(folder / "autosave.blend"), compress=True, copy=True)
shutil.copytree(folder, Path(__file__).parents[1] / "tests" / "fixtures" / f"format-{stored.FORMAT}")
shutil.rmtree(folder)
