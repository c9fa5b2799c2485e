"""What the shots have in common: 24 frames at 1920 by 1080 and 8 samples, with a sky, and a camera that walks."""

import math

import bpy
import numpy as np

from frustum_lod_addon.blender import versions
from support import build

PLASTER = (0.7, 0.68, 0.62)


def begin(stock, with_ground=True):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine, scene.frame_end, cycles = "CYCLES", 24, scene.cycles
    cycles.samples, cycles.max_bounces, cycles.transparent_max_bounces = 8, 4, 16
    scene.render.use_persistent_data = True
    cycles.use_denoising = cycles.use_adaptive_sampling = False
    scene.camera = build.camera()
    scene.camera.data.clip_end = 2000
    aim(scene.camera, (0, 0, 1.7))
    scene.world = bpy.data.worlds.new("Sky")
    tree = versions.node_tree(scene.world)
    (sky := tree.nodes.new("ShaderNodeTexEnvironment")).image = bpy.data.images.load(str(stock.files("sky")[0]))
    tree.links.new(sky.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    if with_ground:
        block("Ground", (0, 0, -0.5), (800, 800, 1), paint((0.2, 0.19, 0.15)))
    return scene


def aim(camera, place, way=(0, 1, 0), tilt=85, turn=0, lens=35):
    camera.rotation_euler, camera.data.lens = np.radians((tilt, 0, turn)), lens
    travel(camera, place, way)


def travel(obj, place, way):
    build.animate(obj, "location", {24: np.add(place, way), 1: place})


def paint(colour, roughness=0.8, metallic=0):
    made = build.material(colour, glow=False)
    inputs = made.node_tree.nodes["Principled BSDF"].inputs
    inputs["Roughness"].default_value, inputs["Metallic"].default_value = roughness, metallic
    return made


def block(name, centre, size, material):
    mesh = build.primitive("cube", size=1)
    mesh.transform(np.diag((*size, 1)).tolist())
    mesh.materials.append(material)
    return build.add(name, mesh, centre)


def sheet(points, material):
    """A smooth mesh of quads on a (rows, columns, 3) grid."""
    numbers = np.arange(points[..., 0].size, dtype=np.int32).reshape(points.shape[:2])
    quads = np.dstack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]]).ravel()
    mesh = bpy.data.meshes.new("Sheet")
    mesh.vertices.add(numbers.size)
    mesh.loops.add(len(quads))
    mesh.polygons.add(len(quads) // 4)
    mesh.attributes["position"].data.foreach_set("vector", points.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", quads)
    mesh.polygons.foreach_set("loop_start", np.arange(0, len(quads), 4, dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    mesh.materials.append(material)
    return mesh


def fan(random, count, near, far, degrees):
    """Places ahead of the camera, evenly in the logarithm of their distance, each with a turn."""
    bearings = np.radians(random.uniform(-degrees, degrees, count))
    places = np.geomspace(near, far, count)[:, None] * np.c_[np.sin(bearings), np.cos(bearings), np.zeros(count)]
    return list(zip(places, random.uniform(0, math.tau, count), strict=True))


def under_empty(group, place, turn):
    bpy.context.scene.collection.children.link(group)
    children, root = group.objects[:], build.add(f"{group.name} Root", None, place, group)
    root.rotation_euler.z = turn
    for child in children:
        child.parent = root
    return root


def save(path):
    bpy.context.scene.frame_set(1)
    bpy.context.preferences.filepaths.save_version = 0
    bpy.data.orphans_purge(do_recursive=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.file.make_paths_relative()
    bpy.ops.wm.save_mainfile()
    return path
