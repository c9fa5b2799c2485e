"""A disc of objects around a camera that sees a tenth of them."""

import math

import bpy
import bmesh
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

import frustum_lod_addon
from support import build

# Each step turns 1% of the objects over: half leave the view, and half enter it.
STEP = math.tau / 200


def scene_of(count, make_mesh=lambda: build.primitive("cube", size=1), distinct=False):
    frustum_lod_addon.register()
    scene = build.empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = 1920, 1080
    scene.camera.data.lens, scene.camera.data.clip_end, scene.camera.location.z = 62, 10_000, 2
    mesh, group = make_mesh(), build.collection("Field", linked=False)
    shape, random = bmesh.new(), np.random.default_rng(0)
    if distinct:
        shape.from_mesh(mesh)
    distances = 3 * math.sqrt(count) * np.sqrt(random.random(count))
    for index, (distance, angle) in enumerate(zip(distances, random.uniform(0, math.tau, count), strict=True)):
        place = (distance * math.cos(angle), distance * math.sin(angle), 0)
        data = mesh
        if distinct:
            # Copying a mesh takes ever longer as the file grows.
            data = bpy.data.meshes.new(f"Mesh {index:06}")
            shape.to_mesh(data)
        build.add(f"Object {index:06}", data, place, group).rotation_euler.z = angle * 7
    scene.collection.children.link(group)
    bpy.context.view_layer.update()
    return scene


def turn(scene):
    scene.camera.rotation_euler.z += STEP


def in_view_the_usual_way(scene, obj):
    corners = [world_to_camera_view(scene, scene.camera, obj.matrix_world @ Vector(c)) for c in obj.bound_box]
    return any(0 <= x <= 1 and 0 <= y <= 1 and z > 0 for x, y, z in corners)


def in_view_with_numpy(scene):
    """What a competent scripter writes: every box's corners in clip space, against the six planes."""
    objects, camera, render = scene.objects, scene.camera, scene.render
    matrices, corners = np.empty((len(objects), 4, 4), np.float32), np.empty((len(objects), 8, 3), np.float32)
    objects.foreach_get("matrix_world", matrices.ravel())
    objects.foreach_get("bound_box", corners.ravel())
    lens = camera.calc_matrix_camera(
        bpy.context.evaluated_depsgraph_get(), x=render.resolution_x, y=render.resolution_y
    )
    to_clip = matrices @ np.array(lens @ camera.matrix_world.inverted(), np.float32).T
    clip = corners @ to_clip[:, :3] + to_clip[:, 3:]
    xyz, w = clip[..., :3], clip[..., 3:]
    return ~((xyz < -w).all(axis=1) | (xyz > w).all(axis=1)).any(axis=1)
