"""Heavy meshes made from the scans."""

import os
from pathlib import Path

import bpy
import numpy as np

from frustum_lod_addon.blender import bulk
from support import build

TRIANGLES = 20_000


def load():
    """Each has a little over 20,000 triangles. Without the scans, they are rocks."""
    if not (data := os.environ.get("FRUSTUM_LOD_DATA")):
        print("FRUSTUM_LOD_DATA is not set: rocks take the place of the scans")
        return [_scaled(build.rock(6, seed), 0.3) for seed in range(5)]
    return [_resampled(build.scan(next(Path(data).rglob(name)))) for name in build.SCANS]


def variants(count):
    """No two are alike."""
    random, bases, meshes = np.random.default_rng(0), load(), []
    for index in range(count):
        mesh = bases[index % len(bases)].copy()
        points = bulk.positions(mesh)
        points = points * random.uniform(0.8, 1.2, 3) + 0.02 * np.sin(points @ random.normal(0, 5, (3, 3)))
        mesh.attributes["position"].data.foreach_set("vector", points.astype(np.float32).ravel())
        mesh.transform(np.identity(4).tolist())  # renews its bounds
        meshes.append(mesh)
    return meshes


def _scaled(mesh, factor):
    mesh.transform(np.diag([factor] * 3 + [1]).tolist())
    return mesh


def _resampled(mesh):
    obj = build.add("Scan", mesh)

    def evaluated():
        return obj.evaluated_get(bpy.context.evaluated_depsgraph_get())

    obj.modifiers.new("Weld", "WELD").merge_threshold = 1e-6
    while bulk.triangle_count(evaluated().data) < TRIANGLES:
        finer = obj.modifiers.new("Finer", "SUBSURF")
        finer.subdivision_type = "SIMPLE"
    ratio = 1.02 * TRIANGLES / bulk.triangle_count(evaluated().data)
    obj.modifiers.new("Coarser", "DECIMATE").ratio = ratio
    result = bpy.data.meshes.new_from_object(evaluated())
    bpy.data.objects.remove(obj)
    assert bulk.triangle_count(result) >= TRIANGLES
    return result
