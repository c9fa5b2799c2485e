"""The real assets in the data folder, and measurements of levels that share no code with the product."""

from itertools import permutations

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from . import build, observe

_SIDES = [(0, 0, 0), (0, 0, 1.9), (0.9, 0, 0.7), (1.5, 0.3, 4)]


def files(data, *kinds):
    found = (path for kind in kinds for path in sorted((data / "assets" / kind).glob("*/*")))
    return [path for path in found if path.suffix in (".obj", ".gltf", ".glb")]


def load(path):
    """Import a file, and return its mesh objects."""
    before = set(bpy.data.objects)
    if path.suffix == ".obj":
        bpy.ops.wm.obj_import(filepath=str(path))
    else:
        bpy.ops.import_scene.gltf(filepath=str(path), merge_vertices=True, import_pack_images=False)
    return [obj for obj in bpy.data.objects if obj not in before and obj.type == "MESH"]


def _triangles(mesh):
    return np.array([vertex.co for vertex in mesh.vertices]), np.array([each.vertices for each in mesh.loop_triangles])


def distance(mesh, other, samples=3000):
    """The farthest that either surface is from the other, at some vertices and at random points."""
    random, farthest = np.random.default_rng(0), 0
    for (points, faces), (other_points, other_faces) in permutations([_triangles(mesh), _triangles(other)]):
        corners = points[faces]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        chosen = corners[random.choice(len(faces), samples, p=areas / areas.sum())]
        inside = np.einsum("nk,nkd->nd", random.dirichlet([1, 1, 1], samples), chosen)
        tree = BVHTree.FromPolygons(other_points.tolist(), other_faces.tolist())
        probes = np.r_[inside, points[random.choice(faces.ravel(), samples)]].tolist()
        farthest = max(farthest, *(tree.find_nearest(point)[3] for point in probes))
    return farthest


def cover(scene, mesh):
    """The pixels that Cycles finds covered by a mesh about a unit across, from four sides."""
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 4
    scene.render.resolution_x = scene.render.resolution_y = 192
    centre = np.mean([vertex.co for vertex in mesh.vertices], axis=0)
    copies = [build.add("Seen", mesh) for _ in _SIDES]
    for number, (obj, side) in enumerate(zip(copies, _SIDES, strict=True)):
        obj.rotation_euler = side
        place = (2 * (number % 2) - 1, 10, 2 * (number // 2) - 1)
        obj.location = place - np.array(obj.rotation_euler.to_matrix()) @ centre
    covered = observe.render(scene, samples=8)[..., 3].sum()
    bpy.data.batch_remove(copies)
    return covered
