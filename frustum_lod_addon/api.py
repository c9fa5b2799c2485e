"""The add-on from Python. Call `frustum_lod_addon.register()` first, unless the extension is enabled.

Input that cannot be used raises `InputError`, and changes nothing.
"""

from collections.abc import Iterable

import bpy

from .core import CameraContext, InputError
from .scene import deciding, inventory, lines, live, render_lock, tags, updating, viewports
from .scene.report import Report

__all__ = [
    "InputError",
    "Report",
    "apply",
    "camera_context",
    "evaluate",
    "mark_lines",
    "remove_tags",
    "restore",
    "unmark_lines",
]


def camera_context(scene: bpy.types.Scene) -> CameraContext:
    """The view that the scene's `source` setting names, without the margin."""
    view_layer = viewports.view_layer_of(scene)
    view_layer.update()
    return deciding.view_of(scene, view_layer.depsgraph)[0]


def evaluate(scene: bpy.types.Scene) -> Report:
    """Report what `apply` would do, and change nothing."""
    return updating.evaluate(scene)


def apply(scene: bpy.types.Scene) -> Report:
    """Run one whole update: tag the objects, hide the culled ones in the viewport, and clip the lines."""
    return updating.apply(scene).report


def restore(scene: bpy.types.Scene) -> None:
    """Stop Live, bring back every object, and give the lines their originals. Tags stay."""
    live.halt()
    updating.restore([scene])
    viewports.view_layer_of(scene).update()


def remove_tags(scene: bpy.types.Scene) -> None:
    """Restore the scene, and remove its `lod_level` tags too."""
    restore(scene)
    tags.remove(scene.objects)


def mark_lines(objects: Iterable[bpy.types.Object], kind: str = "RAY", *, width: float | None = None) -> None:
    """Treat the loose edges and two-point splines of these objects as a SEGMENT, RAY or LINE each.

    `width` is in pixels. 0 leaves their thickness to the objects, and None keeps the present setting.
    """
    lines.mark(objects, kind, width)


def unmark_lines(objects: Iterable[bpy.types.Object]) -> None:
    """Make these ordinary objects again, with their original ends."""
    lines.unmark(objects)
    inventory.resurvey()
    for scene in bpy.data.scenes:
        if not lines.marked_objects(scene):
            render_lock.release(scene)
