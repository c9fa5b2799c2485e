"""Optimize Scene on any files: what the viewport then draws, how that looks, and what it costs."""

import statistics
import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils.kdtree import KDTree

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, versions
from frustum_lod_addon.events import live, scheduler
from frustum_lod_addon.render import probe_renders
from support import build, observe

from .shots import shots
from .timing import alone, empty_cache, figure, seconds, target

CAMERAS = 200
REACH = 2  # the default Pixel Error, and one
FINER = 3  # odd, so that the finer picture has the other's samples among its own


def drawn():
    """What the viewport's depsgraph lists: the mesh, its materials and its matrix."""
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        if each.object.type == "MESH" and (each.parent or each.object).original.visible_get():
            yield each.object, each.matrix_world.copy()


def triangles():
    return sum(bulk.triangle_count(obj.data) for obj, _ in drawn())


def rendered(scene):
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath, scene.render.dither_intensity = str(Path(folder, "picture.png")), 0
        scene.view_settings.view_transform = "Raw"
        bpy.ops.render.render(write_still=True, scene=scene.name)
        return np.rint(observe.pixels(scene.render.filepath)[..., :3] * 255).astype(int) @ (1, 256, 65536)


def colour_of(number):
    return (*(np.array([number & 255, number >> 8 & 255, number >> 16]) / 255), 1)


def things_pictures(scene, number_of):
    """The number of the thing at each pixel, in Workbench renders of copies of what the viewport draws.

    The second picture is finer, and the third has the depths of the first.
    """
    stage, copies, context = bpy.data.scenes.new("Stage"), {}, api.camera_context(scene)
    for obj, matrix in drawn():
        if not context.classify_spheres(matrix.translation, 2 * np.abs(obj.bound_box).max() * max(matrix.to_scale())):
            continue
        if (key := obj.data.as_pointer()) not in copies:
            copies[key] = bulk.plain_copy_of(obj)
        copy = build.add("Copy", copies[key], collection=stage.collection)
        copy.matrix_world, copy.color = matrix, colour_of(number_of(obj, matrix))
    stage.camera = build.add("Eye", scene.camera.data, collection=stage.collection)
    stage.camera.matrix_world = scene.camera.matrix_world
    stage.render.engine, stage.display.render_aa = "BLENDER_WORKBENCH", "OFF"
    stage.display.shading.light, stage.display.shading.color_type = "FLAT", "OBJECT"
    stage.render.resolution_x, stage.render.resolution_y = context.width, context.height
    finer, picture = [rendered(stage) for stage.render.resolution_percentage in (100 * FINER, 100)]
    stage.view_layers[0].use_pass_z = True
    with tempfile.TemporaryDirectory() as folder:
        depths = probe_renders.render(stage, Path(folder))[0].read("ViewLayer.Depth")[..., 0]
    bpy.data.batch_remove([stage, *stage.objects, *copies.values()])
    return picture, finer, depths


def compare_pictures(scene, name):
    """A thing is all that has one origin and the same materials, which its stand-ins have too."""
    things, kinds = {}, ["the sky"]

    def number_of(obj, matrix):
        materials = frozenset(slot.material.name_full for slot in obj.material_slots if slot.material)
        if (key := (origins.find(matrix.translation)[1], materials)) not in things:
            things[key] = len(kinds)
            kinds.append(obj.data.name)
        return things[key]

    with api.paused(scene):
        origins = KDTree(len(found := {tuple(np.round(matrix.translation, 2)) for _, matrix in drawn()}))
        for number, origin in enumerate(found):
            origins.insert(origin, number)
        origins.balance()
        theirs, their_finer, their_depths = things_pictures(scene, number_of)
    ours, our_finer, our_depths = things_pictures(scene, number_of)
    figure(f"{name}: pixels that differ", (ours != theirs).sum(), f"among {len(np.unique(theirs)):,} things")
    nearer = np.minimum(our_depths, their_depths)
    scales = api.camera_context(scene).scale_at(nearer.ravel()).reshape(nearer.shape)
    # An outline is the nearer surface's. Between two that all but coincide there is none, and either may show.
    gaps = (their_depths - our_depths) * scales * (ours != theirs)
    far = astray(ours, gaps > REACH, their_finer) + astray(theirs, gaps < -REACH, our_finer)
    flecks = sum(astray(*each) for each in ((ours, ours != theirs, their_finer), (theirs, ours != theirs, our_finer)))
    figure(f"{name}: pixels whose thing is over {REACH} px away in the other picture", flecks)
    figure(f"{name}: pixels at which an outline has moved", (np.abs(gaps) > REACH).sum())
    target(f"{name}: pixels of outline over {REACH} px astray", far, at_most=0)
    covers = [np.bincount(picture.ravel(), minlength=len(kinds)) for picture in (ours, theirs)]
    pairs = [[cover[np.equal(kinds, kind)].sum() for cover in covers] for kind in set(kinds)]
    largest = max(abs(new / old - 1) for new, old in pairs if old > 5000)
    target(f"{name}: largest change of a mesh's cover, %", 100 * largest, at_most=10)


def astray(first, mask, finer):
    """How many of these pixels of the first picture have a value that is nowhere within reach in the other.

    What is thinner than a pixel shows in a few by chance, so the other is searched at a finer size.
    """
    reach = REACH * FINER
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(finer, reach, "edge"), (2 * reach + 1,) * 2)
    rows, columns = np.nonzero(mask)
    around = windows[FINER // 2 :: FINER, FINER // 2 :: FINER][rows, columns]
    return int((around != first[rows, columns, None, None]).all(axis=(1, 2)).sum())


def updates(scene):
    """Seconds of each Live update in a walk forward and a turn, with Blender's evaluation of what it writes."""
    camera, found = scene.camera, []
    camera.animation_data_clear()
    bpy.ops.frustum_lod.live()
    scheduler.update(), scheduler.update()
    for _ in range(60):
        camera.location.y += 0.02
        camera.rotation_euler.z += 0.005
        bpy.context.view_layer.update()
        found.append(seconds(scheduler.update))
    live.stop()
    return found


def measure(path):
    frustum_lod_addon.register()
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene, name, full = bpy.context.scene, path.stem, triangles()
    with empty_cache():
        target(f"{name}: seconds of optimize", seconds(lambda: api.optimize(scene)), at_most=30)
    is_occluded = api.apply(scene).occluded.any()
    figure(f"{name}: % of the triangles", 100 * triangles() / full, f"({triangles():,} of {full:,})")
    compare_pictures(scene, name)
    api.restore(scene)
    times = updates(scene)
    target(f"{name}: ms of a Live update, median", 1000 * statistics.median(times), at_most=16)
    figure(f"{name}: nine in ten are within", 1000 * np.quantile(times, 0.9), "ms")
    api.restore(scene)
    if is_occluded and not any(obj.is_instancer for obj in scene.objects):
        from_anywhere(scene, name)


def from_anywhere(scene, name):
    """Random cameras within the bounds of the objects' origins, against renders of each object's number."""
    objects, random = [obj for obj in scene.objects if obj.type == "MESH"], np.random.default_rng(0)
    places = np.array([obj.matrix_world.translation for obj in objects])
    for number, obj in enumerate(objects, 1):
        obj.color = colour_of(number)
    for obj in set(scene.objects).difference(objects):
        obj.visible_camera = False
    scene.view_layers[0].material_override = glow = bpy.data.materials.new("Number")
    tree, scene.world = versions.node_tree(glow), None
    tree.links.new(tree.nodes.new("ShaderNodeObjectInfo").outputs["Color"], tree.nodes["Material Output"].inputs[0])
    glow.cycles.emission_sampling = "NONE"
    observe.set_up_cycles(scene, samples=1, transparent=False)
    scene.render.use_persistent_data, scene.render.resolution_percentage, scene.cycles.max_bounces = True, 25, 0
    lost = occluded = 0
    for _ in range(CAMERAS):
        scene.camera.location = random.uniform(places.min(axis=0), places.max(axis=0))
        scene.camera.rotation_euler = (random.normal(1.5, 0.3), random.normal(0, 0.1), random.uniform(0, 6.3))
        scene.camera.data.lens = random.uniform(16, 70)
        entries = api.evaluate(scene).to_dict()["objects"]
        occluded += sum(entry.get("occluded", False) for entry in entries.values())
        lost += sum(entries[objects[n - 1].name]["level"] < 0 for n in np.unique(rendered(scene)).tolist() if n)
    figure(f"{name}: objects behind walls, for a camera", occluded / CAMERAS)
    target(f"{name}: culled, though one of {CAMERAS} cameras shows it", lost, at_most=0)


def run():
    for path in shots():
        alone(measure, path)
