"""Put a bake in place of a scene's contents for one render.

Render Result belongs to the scene that was rendered. So the user's own scene is, with its own settings, compositor
and slots, while its objects are switched off for renders and those of the linked bake stand in.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy

from ..bake import frame_range, warnings
from ..blender import drivers, scripts, versions
from ..blender.relations import Relations
from ..blender.undoable import force, put

_LAYER_FLAGS = ("exclude", "holdout", "indirect_only")


def reason_against(scene: Any) -> str | None:
    """What of the scene would not work with other objects."""
    world = scene.rigidbody_world
    has_strips = any(strip.type != "SOUND" and not strip.mute for strip in versions.strips_of(scene))
    edited = (obj for obj in scene.objects if obj.mode == "EDIT")
    reasons = {
        "it is linked from a library": scene.library,
        "it has rigid bodies": world and world.enabled and world.collection and world.collection.all_objects,
        # A file does not hold all of its present state.
        "it has a simulation that is not baked": any(warnings.unbaked_simulations(scene)),
        "Workbench's random colours go by the file": scene.render.engine == "BLENDER_WORKBENCH"
        and scene.display.shading.color_type == "RANDOM",
        "it renders through the sequencer": scene.render.use_sequencer and has_strips,
        "it needs other scenes": len(bpy.data.scenes) > 1 and Relations().other_scenes(scene),
        "a script follows its frames": scripts.frame_handlers(),
        "a driver reads what is switched off for renders": any(
            drivers.reads(driver, "hide_render") for _, driver in drivers.every()
        ),
        # A bake is made in Object Mode.
        "Edit Mode leaves out a modifier": any(
            each.show_render and not each.show_in_editmode for obj in edited for each in obj.modifiers
        ),
        "its camera is no camera object": scene.camera and scene.camera.type != "CAMERA",
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def show(scene: Any, bake: Path, undo: ExitStack) -> None:
    """Until `undo` closes. The interface is locked while it renders, so no save or undo step can come between."""
    libraries: Any = bpy.data.libraries
    before = set(libraries)
    with libraries.load(str(bake), link=True) as (_, wanted):
        wanted.scenes = [scene.name]
    undo.callback(bpy.data.batch_remove, set(bpy.data.libraries) - before)
    [baked] = wanted.scenes
    # The bake's own scene stays on its frame.
    linked = (driver for block, driver in drivers.every() if block.library == baked.library)
    for variable in (each for driver in linked for each in drivers.reading(driver, baked)):
        if variable.type != "CONTEXT_PROP":
            variable.type, variable.targets[0].context_property = "CONTEXT_PROP", "ACTIVE_SCENE"
        path = variable.targets[0].data_path
        variable.targets[0].data_path = frame_range.STANDING_FOR.get(path, path)
    ours, theirs = ({*each.collection.children, *each.collection.objects} for each in (baked, scene))
    # What is linked from a library and unchanged is in both. A camera that is switched off loses its markers.
    for block in (each for each in theirs - ours if getattr(each, "type", "") != "CAMERA"):
        force(undo, block, hide_render=True)
    holder = bpy.data.collections.new(".Frustum LOD Bake")
    undo.callback(bpy.data.collections.remove, holder)
    holder.hide_viewport = True
    for child in (each for each in baked.collection.children if each not in theirs):
        holder.children.link(child)
    for obj in (each for each in baked.collection.objects if each not in theirs):
        holder.objects.link(obj)
    scene.collection.children.link(holder)
    for layer in scene.view_layers:
        own = baked.view_layers[layer.name]
        held = next(each for each in layer.layer_collection.children if each.collection == holder)
        _follow(held, own.layer_collection)
        put(undo, layer, **{name: getattr(own, name, None) for name in ("material_override", "world_override")})
        for lines, like in zip(layer.freestyle_settings.linesets, own.freestyle_settings.linesets, strict=True):
            put(undo, lines, collection=like.collection)
    put(undo, scene, world=baked.world, background_set=baked.background_set)
    put(undo, scene.render, use_lock_interface=True, use_persistent_data=baked.render.use_persistent_data)


def _follow(layer_collection: Any, like: Any) -> None:
    theirs = {each.collection: each for each in like.children}
    for child in layer_collection.children:
        for name in _LAYER_FLAGS:
            if getattr(child, name) != (value := getattr(theirs[child.collection], name)):
                setattr(child, name, value)
        _follow(child, theirs[child.collection])
