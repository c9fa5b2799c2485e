"""The scene's settings, copied into the modifiers, where they hold without the add-on."""

from typing import Any

import bpy
from bpy.types import Object, Scene

from ..blender import nodes, stored, versions, viewports
from ..blender.settings import settings_of
from . import group, ownership

PAUSED, KEEPS_SHADOWS = "_frustum_lod_paused", "_frustum_lod_shadows"
_KEEP = "Keep Off Screen"


def follow(scene: Scene, objects: list[Object] | None = None) -> None:
    settings = settings_of(scene)
    values = {
        "Margin": settings.margin,
        "Pixel Error": settings.pixel_error,
        "Render Pixel Error": settings.render_pixel_error,
        "Off Screen": settings.off_screen_factor,
        _KEEP: settings.source == "VIEWPORT",
    }
    scatters = list(filter(stored.is_local, ownership.objects_in(scene.objects if objects is None else objects)))
    for obj in scatters:
        obj.pop(KEEPS_SHADOWS, None)
    for modifier in filter(None, (nodes.modifier_of(obj, ownership.GROUP) for obj in scatters)):
        for name, value in values.items():
            versions.set_input(modifier, name, value)
    follow_viewports(scene)


def follow_viewports(scene: Scene, is_paused: bool = False) -> None:
    """Cycles gets the originals, as in F12. Where shadows show, what is off screen stays. Both are on record."""
    if not (scatters := list(filter(stored.is_local, ownership.objects_in(scene.objects)))):
        return
    modes = viewports.modes(scene)
    is_off = is_paused or settings_of(scene).paused or modes.full_render
    for obj in scatters:
        for each in ownership.groups_of(obj):
            pause(each, is_off)
        if not (modifier := nodes.modifier_of(obj, ownership.GROUP)):
            continue
        # One that the user has switched off stays off.
        if is_off and modifier.show_viewport:
            obj[PAUSED], modifier.show_viewport = stored.FORMAT, False
        elif not is_off and obj.pop(PAUSED, None):
            modifier.show_viewport = True
        if modes.shadows and not versions.get_input(modifier, _KEEP):
            obj[KEEPS_SHADOWS] = stored.FORMAT
            versions.set_input(modifier, _KEEP, True)
        elif not modes.shadows and obj.pop(KEEPS_SHADOWS, None):
            versions.set_input(modifier, _KEEP, False)


def forget_lost_modifiers() -> None:
    """Converting an object, or making its instances real, takes its modifiers away during a pause."""
    for obj in bpy.data.objects:
        if obj.get(PAUSED) and not nodes.modifier_of(obj, ownership.GROUP):
            del obj[PAUSED]
            obj.pop(KEEPS_SHADOWS, None)


def pause(tree: Any, paused: bool) -> None:
    """Switch our group off in the viewport by a node within it, which also works inside the user's own tree."""
    node = tree.nodes.get(group.PAUSE)
    if node and node.boolean != paused:
        node.boolean = paused
