"""The memory and the picture of a render, from a bake and from its source."""

import tempfile
import time
from pathlib import Path

import bpy

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import files
from frustum_lod_addon.core.difference import Difference
from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.render import pipelines, verify
from support import build, shots

from . import scans
from .timing import children, figure, peak_megabytes, seconds, target

SAMPLES = 256
EEVEE = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"


def staged(make_meshes, radius):
    frustum_lod_addon.register()
    scene = build.empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = 480, 270
    meshes = make_meshes()
    shots.stage(scene, SAMPLES)
    objects = shots.strew(meshes, radius, 3, shots.randomly_coloured())
    # These stand behind the camera, and their shadows fall across the frame.
    for obj, place in zip(objects, [(4, -6, 0), (9, -5, 0), (13, -3, 0)], strict=False):
        obj.location, obj.scale = place, (6, 6, 16)
    return scene, objects


def with_peak(steps):
    """The result of some jobs, and the most megabytes that one of their processes held."""
    peaks = []
    return Series(steps).result(lambda *_: peaks.extend(map(peak_megabytes, children()))), max(peaks)


def picture(path, frame=1, baked=False, seeds=1):
    (pixels, cost), peak = with_peak(verify.pictures(files.Source(path), frame, 1, baked, seeds))
    return pixels, cost | {"peak": peak}


def compare(source, other):
    """Noise is left out only if both have two seeds."""
    seeds = min(len(source[0]), len(other[0]))
    return Difference.between(source[0][:seeds], other[0][:seeds]).figures()


def typical(path, **options):
    """The median of five by memory, whose peak differs by about 1% between renders of one file."""
    return sorted((picture(path, **options) for _ in range(5)), key=lambda each: each[1]["megabytes"])[2]


def saved(path):
    files.save_copy(path)
    return path


def baked(scene, path, frames):
    return baked_with_peak(scene, path, frames)[0]


def baked_with_peak(scene, path, frames):
    started = time.perf_counter()
    summary, peak = with_peak(pipelines.bake(scene, pipelines.Request(path, frames)))
    [entry] = summary["files"]
    kept = f"{entry['triangles']['baked']:,} of {entry['triangles']['full']:,} triangles"
    figure("the bake", time.perf_counter() - started, f"s, {peak:,.0f} MB at its peak; {kept}")
    return path, peak


def show(label, source, other):
    difference, cost = compare(source, other), other[1]
    rest = f"{cost['seconds']:.0f} s, {difference['psnr']:.1f} dB, {difference['off_percent']:.3f}% off"
    figure(label, cost["megabytes"], f"MB ({cost['file_megabytes']:,.0f} the file), {rest}")


def judge(label, source, light):
    difference = compare(source, light)
    target(f"{label}: PSNR, dB", difference["psnr"], at_least=40)
    target(f"{label}: per cent of the pixels off by over 10%", difference["off_percent"], at_most=0.1)


def still(folder):
    scene, objects = staged(lambda: scans.variants(600), 80)
    source = picture(saved(folder / "source.blend"), seeds=2)
    show("600 meshes: the source, against another seed", source, (source[0][1:], source[1]))
    first, second = (
        seconds(lambda: baked(folder / "source.blend", folder / "baked.blend", range(1, 2))) for _ in range(2)
    )
    light = picture(folder / "baked.blend", baked=True, seeds=2)
    show("600 meshes: the bake", source, (light[0][:1], light[1]))
    figure("600 meshes: the bake without noise", compare(source, light)["psnr"], "dB")
    figure("600 meshes: the bake's time over the source's render", first / source[1]["seconds"])
    target("600 meshes: baking again, over the first bake", second / first, at_most=0.2)

    scene.render.use_simplify = scene.cycles.use_camera_cull = True
    for obj in objects:
        obj.cycles.use_camera_cull = True
    show("600 meshes: Cycles' own camera culling", source, picture(saved(folder / "other.blend")))
    scene.render.use_simplify, states = False, api.evaluate(scene).to_dict()["objects"]
    for obj in objects:
        obj.hide_render = states[obj.name]["state"] == "outside"
    show("600 meshes: hiding what is outside the frustum", source, picture(saved(folder / "other.blend")))

    light_adds, source_adds = (cost["megabytes"] - cost["file_megabytes"] for _, cost in (light, source))
    target("600 meshes: memory that Cycles adds, bake / source", light_adds / source_adds, at_most=0.1)
    judge("600 meshes", source, light)


def shot(folder):
    scene, objects = staged(lambda: scans.variants(100), 45)
    shots.add_action(scene, objects[::5])
    api.generate_levels(objects)
    source, light = saved(folder / "source.blend"), baked(scene, folder / "baked.blend", None)
    for frame in (1, 3, 5):
        judge(f"a shot with a cut, frame {frame}", picture(source, frame), picture(light, frame, baked=True))
    scene.render.engine, scene.eevee.taa_render_samples = EEVEE, 32
    source, light = saved(folder / "source.blend"), baked(scene, folder / "baked.blend", None)
    judge("the same in EEVEE, frame 3", picture(source, 3), picture(light, 3, baked=True))


def duplicates(folder):
    scene, _ = staged(lambda: scans.load() * 2000, 300)
    scene.cycles.samples = 16
    source = typical(saved(folder / "source.blend"))
    light = typical(baked(scene, folder / "baked.blend", range(1, 2)), baked=True)
    show("10,000 linked duplicates: the source", source, source)
    show("10,000 linked duplicates: the bake", source, light)
    target("10,000 linked duplicates: memory, bake / source", light[1]["megabytes"] / source[1]["megabytes"], at_most=1)


def run():
    with tempfile.TemporaryDirectory() as name:
        for measure in (still, shot, duplicates):
            measure(Path(name))
