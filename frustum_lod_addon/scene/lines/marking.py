"""Which objects are lines."""

from collections.abc import Iterable
from typing import Any

import bpy

from ...core import InputError
from ...core.clipping import check_kind
from .. import render_lock, stored
from . import originals, ribbon, shapes


def is_marked(obj: Any) -> bool:
    return obj.frustum_lod_line != "NONE" and obj.type in ("MESH", "CURVE")


def marked_objects(scene: bpy.types.Scene) -> list[Any]:
    return [obj for obj in scene.objects if is_marked(obj)]


def mark(objects: Iterable[Any], kind: str, width: float | None) -> None:
    """All the objects are checked before any is changed."""
    check_kind(kind)
    if width is not None and not 0 <= width <= ribbon.MAX_WIDTH:
        raise InputError(f"The width of a line must be from 0 to {ribbon.MAX_WIDTH} pixels, not {width}")
    objects = list(objects)
    for obj in objects:
        _check(obj)
    for obj in objects:
        originals.restore(obj)
        if obj.data.users - obj.data.use_fake_user > 1:
            obj.data = obj.data.copy()
        obj.frustum_lod_line = kind
        if width is not None:
            obj.frustum_lod_line_width = width


def unmark(objects: Iterable[Any]) -> None:
    for obj in filter(is_marked, objects):
        obj.frustum_lod_line = "NONE"
        obj.property_unset("frustum_lod_line")
        obj.property_unset("frustum_lod_line_width")


def sync(obj: Any) -> None:
    """Make an object match its line settings, after one of them has changed."""
    if obj.type not in ("MESH", "CURVE"):
        return
    ribbon.set_width(obj, obj.frustum_lod_line_width if is_marked(obj) else 0)
    if not is_marked(obj):
        originals.restore(obj)
        return
    for scene in bpy.data.scenes:
        if scene.library is None and obj.name in scene.objects:
            stored.stamp(scene)
            render_lock.require(scene)


def _check(obj: Any) -> None:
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
