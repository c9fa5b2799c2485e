"""What Blender itself says of a scene: the oracles."""

import tempfile
from collections import namedtuple
from pathlib import Path

import bpy
import numpy as np

Drawn = namedtuple("Drawn", "triangles matrix materials colour")


def set_up_cycles(scene, samples=4, transparent=True):
    scene.render.engine = "CYCLES"
    scene.render.film_transparent = transparent
    scene.render.dither_intensity = 0
    scene.render.image_settings.color_mode = "RGBA"
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.use_adaptive_sampling = (
        samples,
        False,
        False,
    )


def pixels(path):
    """(height, width, RGBA), from the bottom left."""
    image = bpy.data.images.load(str(path))
    values = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(values.ravel())
    bpy.data.images.remove(image)
    return values


def renders(scene, animation=False, **options):
    """A picture for each frame or stereo view."""
    set_up_cycles(scene, **options)
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder) / "picture")
        bpy.ops.render.render(animation=animation, write_still=True)
        return [pixels(path) for path in sorted(Path(folder).iterdir())]


def render(scene, **options):
    return renders(scene, **options)[0]


def render_as_set(scene):
    """With the scene's own engine and settings."""
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder) / "picture.png")
        bpy.ops.render.render(write_still=True)
        return pixels(scene.render.filepath)


def visible(obj):
    bpy.context.view_layer.update()
    return obj.visible_get()


def vertices(obj):
    return [tuple(vertex.co) for vertex in obj.data.vertices]


def user_data():
    """All that the add-on might disturb, but for tags."""
    bpy.context.view_layer.update()

    def properties(block):
        return sorted(set(block.keys()) - {"lod_level", "cycles", "frustum_lod"})

    def describe(obj):
        layers = [layer for scene in bpy.data.scenes for layer in scene.view_layers if obj.name in layer.objects]
        return {
            "disabled": (obj.hide_viewport, obj.hide_render, obj.hide_select, obj.display_type),
            "layers": [(obj.hide_get(view_layer=layer), obj.select_get(view_layer=layer)) for layer in layers],
            "basis": [tuple(row) for row in obj.matrix_basis],
            "data": obj.data and (obj.data.name, properties(obj.data)),
            "vertices": vertices(obj) if obj.type == "MESH" and len(obj.data.vertices) < 100 else None,
            "properties": properties(obj),
            "modifiers": [(each.name, each.show_viewport, getattr(each, "levels", 0)) for each in obj.modifiers],
            "collections": sorted(group.name for group in obj.users_collection),
        }

    return {
        "objects": {obj.name: describe(obj) for obj in bpy.data.objects if obj.users},
        "layers": [properties(layer) for scene in bpy.data.scenes for layer in scene.view_layers],
        "blocks": [
            sorted(block.name for block in blocks if block.users)
            for blocks in (bpy.data.collections, bpy.data.node_groups, bpy.data.materials)
        ],
    }


def drawn():
    """What the viewport draws: the triangles, world matrix, materials and object colour of each mesh."""
    found = []
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        obj, owner = each.object, each.parent or each.object
        if (
            obj.type == "MESH"
            and len(obj.data.polygons)
            and owner.original.visible_get()
            and owner.display_type != "BOUNDS"
        ):
            triangles = len(obj.data.loops) - 2 * len(obj.data.polygons)
            materials = [slot.material.name for slot in obj.material_slots if slot.material]
            found.append(Drawn(triangles, np.array(each.matrix_world), materials, tuple(owner.color)))
    return found


def drawn_at(obj):
    """The one mesh that is drawn at a parentless object's place, or None."""
    here = [each for each in drawn() if np.allclose(each.matrix, obj.matrix_basis, atol=1e-4)]
    assert len(here) <= 1
    return here[0] if here else None


def psnr(first, second):
    return -10 * np.log10(max(np.mean((first[..., :3] - second[..., :3]) ** 2), 1e-10))


def blocks():
    kinds = ("objects", "meshes", "materials", "collections", "node_groups", "scenes")
    return {kind: sorted(getattr(bpy.data, kind).keys()) for kind in kinds}


def curves(obj):
    animation = obj.animation_data
    if not (animation and animation.action):
        return []
    if bpy.app.version < (4, 4):
        return list(animation.action.fcurves)
    return list(animation.action.layers[0].strips[0].channelbag(animation.action_slot).fcurves)


def viewport_picture(scene, render=render):
    """A render of what the viewport draws: the stand-ins, and not the objects that are hidden."""
    bpy.context.view_layer.update()
    before = {obj: obj.hide_render for obj in scene.objects}
    for obj in [obj for obj in before if obj.hide_render == obj.visible_get() and obj.type != "CAMERA"]:
        obj.hide_render = not obj.hide_render
    try:
        return render(scene)
    finally:
        for obj in [obj for obj in before if obj.hide_render != before[obj]]:
            obj.hide_render = before[obj]


def outline_shift(first, second):
    """How many pixels the cover of either picture has to grow, to hold that of the other."""
    covers = [picture[..., 3] for picture in (first, second)]
    grown, shift = [cover > 0 for cover in covers], 0
    while ((covers[0] > 0.5) & ~grown[1]).any() or ((covers[1] > 0.5) & ~grown[0]).any():
        if shift > 20:
            break
        shift += 1
        for view in (view for each in grown for view in (each, each.T, each[::-1], each.T[::-1])):
            view[1:] |= view[:-1].copy()
    return shift


def difference(ours, theirs, path=()):
    """The first place at which two nests of lists and dicts differ, or None."""
    if ours == theirs:
        return None
    if isinstance(ours, dict) and isinstance(theirs, dict):
        key = next(key for key in (*ours, *theirs) if ours.get(key) != theirs.get(key))
        return difference(ours.get(key), theirs.get(key), (*path, key))
    if isinstance(ours, list | tuple) and type(ours) is type(theirs) and len(ours) == len(theirs):
        index = next(index for index, pair in enumerate(zip(ours, theirs, strict=True)) if pair[0] != pair[1])
        return difference(ours[index], theirs[index], (*path, index))
    return f"{path}: {ours!r:.300} with Live, {theirs!r:.300} without"
