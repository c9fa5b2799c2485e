"""What Optimize Scene leaves in a saved file: its size, and what it draws, exports and renders without the add-on."""

import hashlib
import tempfile
from pathlib import Path

import bpy
import numpy as np

import frustum_lod_addon
from frustum_lod_addon import api
from support import observe

from .shots import shots
from .timing import alone, target


def save_both(path, folder):
    frustum_lod_addon.register()
    bpy.ops.wm.open_mainfile(filepath=str(path))
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "plain.blend"), copy=True)
    bpy.ops.frustum_lod.optimize()
    api.apply(bpy.context.scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "saved.blend"), copy=True)


def drawn():
    return sorted((each.triangles, each.matrix.round(4).tolist(), each.materials) for each in observe.drawn())


def without_the_add_on(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene, found = bpy.context.scene, {"draws": drawn()}
    # A forest's instances would be written out one by one, so theirs is the list above.
    if sum(each[0] for each in found["draws"]) < 30_000_000:
        bpy.ops.wm.stl_export(filepath=str(exported := path.with_suffix(".stl")))
        found["exports"] = hashlib.sha256(exported.read_bytes()).hexdigest()
        exported.unlink()
    scene.render.resolution_percentage, scene.render.use_compositing, scene.render.use_sequencer = 10, False, False
    scene.render.use_simplify, scene.cycles.texture_limit_render, scene.render.simplify_subdivision_render = (
        True,
        "128",
        1,
    )
    scene.render.image_settings.file_format = "PNG"
    found["renders"], name = np.round(observe.render(scene, samples=1), 2).tolist(), scene.name
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.scenes = [name]
    for obj in wanted.scenes[0].objects:
        bpy.context.scene.collection.objects.link(obj)
    return found | {"draws when linked": drawn()}


def run():
    for path in shots():
        with tempfile.TemporaryDirectory() as name:
            alone(save_both, path, Path(name))
            files = [Path(name, f"{each}.blend") for each in ("plain", "saved")]
            before, after = (each.stat().st_size / 1000 for each in files)
            target(f"{path.stem}: kB added to {before:,.0f}", after - before, at_most=round(max(100, before / 20)))
            plain, saved = (alone(without_the_add_on, each) for each in files)
            differing = [what for what in plain if plain[what] != saved[what]]
            target(f"{path.stem}: differs in {differing} of {len(plain)} ways", len(differing), at_most=0)
