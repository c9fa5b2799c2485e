"""Generate Levels against the first release, and what levels do to foliage."""

import io
import math
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.levels import chains, fingerprint
from frustum_lod_addon.render import verify
from support import assets, build, scatters, shots

from . import field, render
from .timing import empty_cache, figure, target

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "7c4a451"
PLANTS = {"tree": "trees/japanese_maple/japaneseMaple.obj", "bush": "plants/bush/bush.obj"}
_GENERATE = """
import sys, time, bpy, frustum_lod_addon
from frustum_lod_addon import api
frustum_lod_addon.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.context.view_layer.update()
started = time.process_time()
api.generate_levels(bpy.context.scene.objects)
print("CPU seconds:", time.process_time() - started, flush=True)
"""


def cpu_seconds(code_folder, path):
    with empty_cache():
        output = subprocess.check_output([sys.executable, "-c", _GENERATE, path], cwd=code_folder, text=True)
    return float(output.partition("CPU seconds:")[2].split()[0])


def generating(data, folder):
    scene = field.scene_of(0)
    objects = [obj for path in assets.files(data, "props", "vehicles") for obj in assets.load(path)]
    path = render.saved(folder / "assets.blend")
    with tarfile.open(
        fileobj=io.BytesIO(subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT))
    ) as files:
        files.extractall(folder / "first", filter="data")
    runs = [[cpu_seconds(code, path) for code in (folder / "first", ROOT)] for _ in range(3)]
    before, now = map(statistics.median, zip(*runs, strict=True))
    figure(f"{len(objects)} meshes of props and vehicles", now, f"CPU seconds; the first release {before:.1f}")
    target("  as a share of the first release's", now / before, at_most=0.2)
    api.generate_levels(scene.objects)
    catalogue, ratios = chains.Catalogue(), []
    for obj in objects:
        if chain := catalogue.get(fingerprint.of(obj.data)):
            levels = zip(chain.meshes, chain.errors, strict=True)
            ratios += [assets.distance(obj.data, mesh) / error for mesh, error in levels if error > 1e-6]
    figure(
        f"  measured over stored error, of {len(ratios)} levels",
        max(ratios),
        f"at most; median {np.median(ratios):.2f}",
    )


def cover(data):
    for name, path in PLANTS.items():
        scene, mesh = field.scene_of(0), build.scan(data / "assets" / path)
        scene.camera.location.z = 0
        api.generate_levels([build.add(name, mesh, (0, -50, 0))])
        full = assets.cover(scene, mesh)
        for level in chains.Catalogue().chains[0].meshes:
            share = bulk.triangle_count(mesh) / bulk.triangle_count(level)
            figure(f"the {name}'s cover at 1/{share:.0f} of its triangles", assets.cover(scene, level) / full)


def forest(data, folder):
    """From a hill, so that the plants range from 35 pixels down to 3."""
    scene = field.scene_of(0)
    sources = [scatters.source(name, build.scan(data / "assets" / path)) for name, path in PLANTS.items()]
    shots.stage(scene, samples=8)
    scene.render.resolution_x, scene.render.resolution_y, scene.eevee.taa_render_samples = 320, 180, 8
    scene.camera.location.z, scene.camera.rotation_euler.x = 30, math.radians(75)
    # In software, EEVEE's shadows of the source would take half an hour.
    scene.eevee.use_shadows = False
    random, distances = np.random.default_rng(0), np.geomspace(60, 480, 40)
    places = np.c_[distances * random.uniform(-0.4, 0.4, len(distances)), distances, 0 * distances]
    api.cull_instances([scatters.scatter(sources, places, scales=(5, 8))])
    for engine, least in (("CYCLES", 45), (render.EEVEE, 40)):
        scene.render.engine = engine
        outcome = Series(verify.verify(scene, folder, range(1, 2), None, verify.Limits())).result()
        figure(f"a forest in {engine}: triangles", outcome["instances"]["triangles"])
        target(f"a forest in {engine}: PSNR, dB", outcome["frames"][0]["psnr"], at_least=least)


def run():
    if not (data := os.environ.get("FRUSTUM_LOD_DATA")):
        print("Not measured: set FRUSTUM_LOD_DATA to the folder of scans and assets")
        return
    with tempfile.TemporaryDirectory() as name:
        generating(Path(data), Path(name))
        cover(Path(data))
        forest(Path(data), Path(name))
