"""Which objects are lines."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Object, Scene

from ..blender import lock_interface, marks, stored
from ..blender.settings import MAX_LINE_WIDTH, stamp_format
from ..core import InputError
from ..core.clipping import check_kind
from . import originals, ribbon, shapes


def marked_objects(scene: Scene) -> list[Any]:
    return [obj for obj in scene.objects if marks.is_line(obj)]


def mark(objects: Iterable[Object], kind: str, width: float | None) -> None:
    """Make these objects lines. All are checked before any is changed."""
    check_kind(kind)
    if width is not None and not 0 <= width <= MAX_LINE_WIDTH:
        raise InputError(f"The width of a line must be from 0 to {MAX_LINE_WIDTH} pixels, not {width}")
    objects = list(objects)
    for obj in objects:
        _check(obj)
    for obj in objects:
        originals.restore(obj)
        if obj.data.users - obj.data.use_fake_user > 1:
            obj.data = obj.data.copy()
        marks.settings_on(obj).frustum_lod_line = kind
        if width is not None:
            marks.settings_on(obj).frustum_lod_line_width = width


def unmark(objects: Iterable[Object]) -> None:
    for obj in filter(marks.is_line, objects):
        marks.settings_on(obj).frustum_lod_line = "NONE"
        obj.property_unset("frustum_lod_line")
        obj.property_unset("frustum_lod_line_width")


def sync(obj: Object) -> None:
    """Make an object match its line settings, after one of them has changed."""
    if obj.type not in ("MESH", "CURVE"):
        return
    ribbon.set_width(obj, marks.settings_on(obj).frustum_lod_line_width if marks.is_line(obj) else 0)
    if not marks.is_line(obj):
        originals.restore(obj)
        return
    for scene in bpy.data.scenes:
        if scene.library is None and obj.name in scene.objects:
            stamp_format(scene)
            lock_interface.require(scene)


def _check(obj: Object) -> None:
    if obj.type not in ("MESH", "CURVE"):
        raise InputError(f'"{obj.name}" cannot be a line: it is not a mesh or a curve')
    if not (stored.is_local(obj) and stored.is_local(obj.data)):
        raise InputError(f'"{obj.name}" cannot be a line: it is linked from a library, so make it local first')
    if obj.mode != "OBJECT":
        raise InputError(f'"{obj.name}" is being edited: go to Object Mode to mark it')
    if obj.data.shape_keys:
        raise InputError(f'"{obj.name}" cannot be a line: its shape keys would override the clipped ends')
    if not len(shapes.of(obj.data).lines()):
        wanted = "loose edges" if obj.type == "MESH" else "splines of two points"
        raise InputError(f'"{obj.name}" cannot be a line: it has no {wanted}')
