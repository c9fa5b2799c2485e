"""The scene's settings, copied into the modifiers, where they hold without the add-on."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Object, Scene

from ..blender import nodes, stored, versions
from ..blender.settings import settings_of
from . import group, ownership

PAUSED = "_frustum_lod_paused"


def follow(scene: Scene, objects: list[Object] | None = None) -> None:
    settings = settings_of(scene)
    values = {
        "Margin": settings.margin,
        "Pixel Error": settings.pixel_error,
        "Render Pixel Error": settings.render_pixel_error,
        "Off Screen": settings.off_screen_factor,
        "Keep Off Screen": settings.source == "VIEWPORT",
    }
    scatters = list(filter(stored.is_local, ownership.objects_in(scene.objects if objects is None else objects)))
    set_paused(scatters, settings.paused)
    for modifier in filter(None, (nodes.modifier_of(obj, ownership.GROUP) for obj in scatters)):
        for name, value in values.items():
            versions.set_input(modifier, name, value)


def set_paused(objects: Iterable[Object], paused: bool) -> None:
    """Switch the modifiers of these objects off in the viewport, or back on."""
    for obj in filter(stored.is_local, ownership.objects_in(objects)):
        for each in ownership.groups_of(obj):
            pause(each, paused)
        if not (modifier := nodes.modifier_of(obj, ownership.GROUP)):
            continue
        # One that the user has switched off stays off.
        if paused and modifier.show_viewport:
            obj[PAUSED], modifier.show_viewport = stored.FORMAT, False
        elif not paused and obj.pop(PAUSED, None):
            modifier.show_viewport = True


def forget_lost_modifiers() -> None:
    """Converting an object, or making its instances real, takes its modifiers away during a pause."""
    for obj in bpy.data.objects:
        if obj.get(PAUSED) and not nodes.modifier_of(obj, ownership.GROUP):
            del obj[PAUSED]
            obj.pop(ownership.BY_OPTIMIZE, None)


def pause(tree: Any, paused: bool) -> None:
    """Switch our group off in the viewport by a node within it, which also works inside the user's own tree."""
    node = tree.nodes.get(group.PAUSE)
    if node and node.boolean != paused:
        node.boolean = paused
