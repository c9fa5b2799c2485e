"""The scene's settings, copied into the modifiers, where they hold without the add-on."""

from typing import Any

from .. import compat, nodes, stored
from . import group, roles

PAUSED = "_frustum_lod_paused"


def follow(scene: Any, objects: list[Any] | None = None) -> None:
    settings = stored.settings(scene)
    values = {
        "Margin": settings.margin,
        "Pixel Error": settings.pixel_error,
        "Render Pixel Error": settings.render_pixel_error,
        "Off Screen": settings.off_screen_factor,
        "Keep Off Screen": settings.source == "VIEWPORT",
    }
    for obj in filter(stored.is_local, roles.objects_in(scene.objects if objects is None else objects)):
        for each in roles.groups_of(obj):
            pause(each, settings.paused)
        if not (modifier := nodes.modifier_of(obj, roles.GROUP)):
            continue
        for name, value in values.items():
            compat.set_input(modifier, name, value)
        # One that the user has switched off stays off.
        if settings.paused and modifier.show_viewport:
            obj[PAUSED], modifier.show_viewport = stored.FORMAT, False
        elif not settings.paused and obj.pop(PAUSED, None):
            modifier.show_viewport = True


def pause(tree: Any, paused: bool) -> None:
    """From within, which also reaches a group that is in the user's own tree."""
    node = tree.nodes.get(group.PAUSE)
    if node and node.boolean != paused:
        node.boolean = paused
