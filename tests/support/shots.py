"""Shots to bake, and a Blender that knows nothing of the add-on."""

import math
import shutil
import subprocess
import sys
from contextlib import contextmanager

import bpy
import numpy as np

from frustum_lod_addon import api
from frustum_lod_addon.bake.draft import Draft
from frustum_lod_addon.bake.study import Study
from frustum_lod_addon.blender import bulk, files, versions
from frustum_lod_addon.core.difference import Difference
from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.jobs.progress import silent
from frustum_lod_addon.render import first_guess, verify

from . import build, observe


def render_plainly(blend, folder):
    """Every frame, with factory settings and scripts off."""
    code = (
        f"import bpy; bpy.ops.wm.open_mainfile(filepath={str(blend)!r}, use_scripts=False); "
        "assert not hasattr(bpy.context.scene, 'frustum_lod'); "
        f"bpy.context.scene.render.filepath = {str(folder / 'frame')!r}; bpy.ops.render.render(animation=True)"
    )
    blender = [bpy.app.binary_path, "-b", "--factory-startup", "--python-exit-code", "1", "--python-expr"]
    subprocess.run([*(blender if bpy.app.binary_path else [sys.executable, "-I", "-c"]), code], check=True, stdout=-3)
    return [observe.pixels(path) for path in sorted(folder.iterdir())]


def randomly_coloured():
    surface = build.material(glow=False)
    tree = surface.node_tree
    info, colour = tree.nodes.new("ShaderNodeObjectInfo"), tree.nodes.new("ShaderNodeCombineColor")
    colour.mode, colour.inputs[1].default_value, colour.inputs[2].default_value = "HSV", 0.7, 0.6
    tree.links.new(info.outputs["Random"], colour.inputs[0])
    tree.links.new(colour.outputs[0], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return surface


def stage(scene, samples):
    """Ground, sky, a low sun from behind the camera, and a mirror ball."""
    ground = build.add("Ground", build.primitive("grid", x_segments=1, y_segments=1, size=500))
    ground.data.materials.append(build.material((0.4, 0.4, 0.4), glow=False))
    build.sun((1.15, 0, 0.5))
    scene.world = bpy.data.worlds.new("Sky")
    versions.node_tree(scene.world).nodes["Background"].inputs["Color"].default_value = (0.2, 0.25, 0.3, 1)
    ball = build.add("Mirror", build.primitive("icosphere", subdivisions=4, radius=1), (1.5, 10, 1))
    ball.data.shade_smooth()
    ball.data.materials.append(build.material((0.9, 0.9, 0.9), glow=False))
    inputs = ball.active_material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Metallic"].default_value, inputs["Roughness"].default_value = 1, 0
    camera = scene.camera
    camera.location.z, camera.rotation_euler.x, camera.data.lens, camera.data.clip_end = 2.5, 1.42, 35, 1000
    observe.set_up_cycles(scene, samples, transparent=False)


def strew(meshes, radius, size, surface):
    """In a ring around the camera, on the ground."""
    random, objects = np.random.default_rng(1), []
    for index, mesh in enumerate(meshes):
        distance, angle = math.sqrt(random.uniform(5**2, radius**2)), random.uniform(0, math.tau)
        obj = build.add(f"Thing {index:05}", mesh, (distance * math.cos(angle), distance * math.sin(angle), 0))
        obj.rotation_euler.z, obj.scale = random.uniform(0, math.tau), [size * random.uniform(0.7, 1.3)] * 3
        mesh.materials.clear()
        mesh.materials.append(surface)
        objects.append(obj)
    return objects


def add_action(scene, movers):
    """Five frames with motion blur: a pan, then a cut to the reverse angle."""
    first, second = scene.camera, build.camera("Reverse", math.pi)
    second.location, second.data.clip_end = (0, 3, 2), 1000
    build.animate(first, "rotation_euler", {1: (1.42, 0, 0.04), 5: (1.42, 0, -0.04)})
    scene.timeline_markers.new("Wide", frame=1).camera = first
    scene.timeline_markers.new("Reverse", frame=4).camera = second
    for obj in movers:
        build.animate(obj, "location", {1: obj.location[:], 5: obj.location * 0.9})
    scene.frame_end, scene.render.use_motion_blur = 5, True


def bake_and_open(scene, folder, frames=range(1, 2)):
    """The bake is moved first, as on its way to a farm."""
    summary = api.bake(scene, folder / "farm" / "shot.blend", frames)
    shutil.move(folder / "farm", folder / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "moved" / "shot.blend"))
    return summary


def by_two_seeds(scene, samples=16):
    pictures = []
    for scene.cycles.seed in (1, 2):
        pictures.append(observe.render(scene, samples=samples))
    return pictures


def bake_and_compare(scene, folder, frames=range(1, 2), samples=4):
    """The summary, with the figures of the present frame. The bake is left open."""
    expected = by_two_seeds(scene, samples)
    summary = bake_and_open(scene, folder, frames)
    return summary | Difference.between(expected, by_two_seeds(bpy.context.scene, samples)).figures()


@contextmanager
def unchecked(scene, folder, step_of):
    """Put a step of each change into the open scene, with no probe to step it back."""
    (scratch := folder / "scratch").mkdir(exist_ok=True)
    draft = Draft(Study(scene, range(1, 2), folder / "shot.blend", scratch, False, silent), [])
    first_guess.measure(draft, silent)
    draft.show(list(map(step_of, draft.changes)), silent)
    yield draft
    draft.show([0] * len(draft.changes), silent)


def triangles(name):
    return bulk.triangle_count(bpy.data.objects[name].data)


def megabytes(path):
    """Of a render in a process of its own."""
    return Series(verify.pictures(files.Source(path), 1, 1, baked=True, seeds=1)).result()[1]["megabytes"]
