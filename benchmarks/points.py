"""Indexing against PDAL, streaming at two sizes, and how much of the picture the chosen points cover."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import bpy
import laspy
import numpy as np

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.viewport import updates
from support import build, observe

from . import surveys
from .timing import alone, command, figure, peak_megabytes, seconds, target

SMALL, LARGE = 10_000_000, 100_000_000


def run():
    real_points()
    with tempfile.TemporaryDirectory() as folder:
        indexes, costs = {}, {}
        for count in (SMALL, LARGE):
            source = alone(surveys.write, Path(folder, f"{count}.las"), count)
            indexes[count] = source.with_suffix(".copc.laz")
            costs[count] = command(sys.executable, "-m", "frustum_lod_addon", "index", source, "-o", indexes[count])
            figure(f"index {count:,} points", costs[count][0], f"s, {costs[count][1]:,.0f} MB")
            source.unlink()
        target("index: 100M points over 10M", costs[LARGE][0] / costs[SMALL][0], at_most=12)
        target("index: MB for 100M points", costs[LARGE][1], at_most=1500)
        flights = {count: alone(flight, indexes[count], surveys.side_of(count)) for count in indexes}
    for count, (first, whole, _) in flights.items():
        figure(f"first picture of {count:,} points", first * 1000, f"ms; at the full budget, {whole * 1000:,.0f} ms")
    target("first picture: 100M points over 10M", flights[LARGE][0] / flights[SMALL][0], at_most=2)
    target("fly-through: MB added with 100M points", flights[LARGE][2], at_most=1000)
    coverage()


def real_points():
    pdal = os.environ.get("FRUSTUM_LOD_PDAL") or shutil.which("pdal")
    if not (pdal and "FRUSTUM_LOD_DATA" in os.environ):
        print("Not compared with PDAL: set FRUSTUM_LOD_PDAL, and FRUSTUM_LOD_DATA to the folder of scans")
        return
    scan = Path(os.environ["FRUSTUM_LOD_DATA"], "pointclouds/brighton_beach.laz")
    reprojection = ("reprojection", "--filters.reprojection.out_srs=EPSG:32615")
    steps = [
        f"--writers.copc.{each}_{axis}={value}"
        for each, value in (("scale", 0.001), ("offset", "auto"))
        for axis in "xyz"
    ]
    for label, code, stages, least in (
        ("index", None, (), 3.7),
        ("reproject and index", 4326, (*reprojection, *steps), 3),
    ):
        with tempfile.TemporaryDirectory() as folder:
            source = alone(surveys.tile, scan, Path(folder, "tiled.laz"), SMALL, code)
            # Either time swings by a third between runs, so they take turns, and the medians count.
            costs = [
                (
                    command(sys.executable, "-m", "frustum_lod_addon", "index", source, "-o", f"{folder}/{n}.copc.laz"),
                    command(pdal, "translate", source, Path(folder, "pdal.copc.laz"), *stages),
                )
                for n in range(5)
            ]
        ours, theirs = np.median(costs, axis=0)
        for name, (took, megabytes) in (("", ours), (", by pdal translate", theirs)):
            figure(f"{label} {SMALL:,} real points{name}", took, f"s, {megabytes:,.0f} MB")
        target(f"{label}: times as fast as PDAL", theirs[0] / ours[0], at_least=least)


def flight(index, side):
    frustum_lod_addon.register()
    scene = build.empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = 1920, 1080
    camera = scene.camera
    camera.data.clip_end, camera.rotation_euler.x, camera.location = 10_000, 1.0, (0, -side, side * 0.7)
    before = peak_megabytes()
    first = seconds(lambda: api.import_points(scene, [index]) and updates.apply(scene, limit_loading=True))
    whole = first + seconds(lambda: api.apply(scene))
    for step in np.linspace(-0.5, 0.5, 150):
        camera.location, camera.rotation_euler.z = (side * 0.3 * np.sin(6 * step), side * step, 30), 2 * step
        api.apply(scene)
    return first, whole, peak_megabytes() - before


def pixels_with_points(scene, points):
    """The pixels that any of these points falls in, by Blender's own camera matrices."""
    camera, size = scene.camera, (scene.render.resolution_x, scene.render.resolution_y)
    lens = camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get(), x=size[0], y=size[1])
    clip = np.c_[points, np.ones(len(points))] @ np.array(lens @ camera.matrix_world.inverted()).T
    x, y = (clip[clip[:, 3] > 0, :2] / clip[clip[:, 3] > 0, 3:]).T
    return np.histogram2d(y, x, size[::-1], [(-1, 1), (-1, 1)])[0] > 0


def coverage():
    if "FRUSTUM_LOD_DATA" not in os.environ:
        print("Coverage is not measured: set FRUSTUM_LOD_DATA to the folder of scans")
        return
    frustum_lod_addon.register()
    scene = build.empty_scene()
    scan = Path(os.environ["FRUSTUM_LOD_DATA"], "pointclouds/brighton_beach.laz")
    api.import_points(scene, [scan])
    points = laspy.read(scan).xyz - np.array(scene.frustum_lod.origin.split(","), float)
    scene.render.resolution_x, scene.render.resolution_y = 640, 360
    scene.camera.data.clip_end, scene.camera.rotation_euler.x = 10_000, 0.9
    shares = []
    for distance in (20, 80, 250, 800):
        scene.camera.location = (0, -distance * 0.78, distance * 0.62)
        bpy.context.view_layer.update()
        wanted, masks = pixels_with_points(scene, points), []
        for error in (0.25, 1):
            scene.frustum_lod.render_pixel_error = error
            masks.append(observe.render(scene, samples=16)[..., 3] > 0.5)
        shares.append([100 * mask[wanted].mean() for mask in masks])
    for label, worst in zip(("render", "viewport"), np.min(shares, axis=0), strict=True):
        target(f"coverage: % at the {label}'s threshold, worst of 4 distances", worst, at_least=99)
