"""Take objects out of the viewport and put them back, with a record in the file.

There are two ways. *Hiding* (the eye) leaves an object's own data alone, and keeps it evaluated. *Disabling* (the
monitor icon) spares Blender the evaluation, which only pays in a large scene. Undo reloads data-blocks one by one, so
each record sits on the block that holds the flag: the object for the first, the view layer for the second.
Only what was visible is ever changed, so being on record says what the old value was.

Either would deselect an object, so a selected one is *boxed*: displayed as its bounds.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene, ViewLayer

from . import bulk, stored, subdivisions, versions, viewports

_DISABLED = "_frustum_lod_disabled"
_HIDDEN = "_frustum_lod_hidden"
_BOXED = "_frustum_lod_boxed"

# Each `hide_set` walks the whole view layer. Past this many, two operator calls cost less.
_BULK_FROM = 200


def hand_over(obj: Object) -> None:
    """Take an object off the record and leave it disabled, as if the user had done that."""
    obj.pop(_DISABLED, None)


def is_disabled_by_us(obj: Object) -> bool:
    return obj.get(_DISABLED) is not None


def set_disabled(disable: Sequence[Any], enable: Sequence[Any], notify: bool = True) -> None:
    """Disable and enable objects. An ordinary write walks the whole scene, so only the last is one."""
    if not disable and not enable:
        return
    objects = bpy.data.objects
    uids, flags = bulk.uids(objects), bulk.read(objects, "hide_viewport", bool)
    for obj in disable:
        obj[_DISABLED] = stored.FORMAT
    flags[np.isin(uids, [obj.session_uid for obj in disable])] = True
    flags[np.isin(uids, [obj.session_uid for obj in enable])] = False
    objects.foreach_set("hide_viewport", flags)
    for obj in enable:
        obj.pop(_DISABLED, None)
    if notify:
        # A disabled parent stays in the depsgraph, whose copy of it would keep the old flag.
        for obj in enable:
            obj.update_tag(refresh={"OBJECT"})
        # This flag has the same update, and a write to it is not mistaken for someone else disabling the object.
        last = (disable or enable)[-1]
        last.hide_select = last.hide_select


def is_boxed_by_us(obj: Object) -> bool:
    return obj.get(_BOXED) is not None


def set_boxed(box: Iterable[Any], unbox: Iterable[Any]) -> None:
    for obj in box:
        obj[_BOXED] = {"format": stored.FORMAT, "display_type": obj.display_type}
        obj.display_type = "BOUNDS"
    for obj in unbox:
        # Any other value is one that the user has set since.
        if obj.display_type == "BOUNDS":
            obj.display_type = obj[_BOXED]["display_type"]
        del obj[_BOXED]


def unkey(objects: Iterable[Object], flags_written: bool) -> None:
    """Take our state out of the keyframes that a script has just put on the flags of objects that we disabled.

    If anyone has written such a flag meanwhile, the keys are what they meant, and the flag is theirs too.
    """
    for obj in objects:
        for curve in (curve for curve in versions.curves_of(obj) if curve.data_path == "hide_viewport"):
            if flags_written:
                hand_over(obj)
                continue
            for key in curve.keyframe_points:
                key.co_ui = (key.co.x, 0)
            curve.id_data.update_tag()


def disabled_outside(view_layer: ViewLayer) -> list[Any]:
    """Objects that we disabled, and that have left the view layer since."""
    outside = np.flatnonzero(~np.isin(bulk.uids(bpy.data.objects), bulk.uids(view_layer.objects))).tolist()
    objects: list[Any] = bpy.data.objects.values() if outside else []
    return _within([viewports.scene_of(view_layer)], filter(is_disabled_by_us, (objects[index] for index in outside)))


def hidden_objects(view_layer: ViewLayer) -> list[Any]:
    """The objects that we hid. The record holds pointers, which outlive renames and crashes."""
    record = view_layer.get(_HIDDEN)
    return [obj for obj in record["objects"].values() if obj] if record else []


def set_hidden(view_layer: ViewLayer, hide: Sequence[Any], show: Sequence[Any]) -> None:
    if not hide and not show:
        return
    if view_layer.get(_HIDDEN) is None:
        view_layer[_HIDDEN] = {"format": stored.FORMAT, "objects": {}}
    remaining = (set(hidden_objects(view_layer)) - set(show)) | set(hide)
    view_layer[_HIDDEN]["objects"] = {str(index): obj for index, obj in enumerate(remaining)}
    viewports.sync(view_layer)
    present = set(view_layer.objects)
    wanted = {obj: obj in remaining for obj in (*hide, *show) if obj in present}
    if len(wanted) >= _BULK_FROM:
        wanted = {obj: True for obj in present if obj.hide_get(view_layer=view_layer)} | wanted
        _hide_by_selecting(view_layer, [obj for obj, hidden in wanted.items() if hidden])
    for obj in [obj for obj, hidden in wanted.items() if obj.hide_get(view_layer=view_layer) != hidden]:
        obj.hide_set(wanted[obj], view_layer=view_layer)
    # Blender crashes on evaluating a background set whose view layer is out of step.
    viewports.sync(view_layer)
    if not remaining:
        del view_layer[_HIDDEN]


def bring_back(view_layer: ViewLayer, objects: Sequence[Object]) -> None:
    """Those of these objects that we have hidden, disabled or boxed."""
    set_boxed([], filter(is_boxed_by_us, objects))
    subdivisions.restore(objects)
    set_disabled([], list(filter(is_disabled_by_us, objects)))
    set_hidden(view_layer, [], list(set(hidden_objects(view_layer)).intersection(objects)))


def restore(scenes: Sequence[Scene], redo: ExitStack | None = None) -> None:
    """Bring back all that is on record. With a `redo` to take it away again, Blender is not told to evaluate it."""
    on_record, notify = _within(scenes, filter(is_disabled_by_us, bpy.data.objects)), redo is None
    redo = redo or ExitStack()
    for layer in (layer for scene in scenes for layer in scene.view_layers):
        set_hidden(layer, [], hidden := hidden_objects(layer))
        layer.pop(_HIDDEN, None)
        redo.callback(set_hidden, layer, hidden, [])
    subdivisions.restore(_within(scenes, filter(subdivisions.is_lowered, bpy.data.objects)), redo)
    set_boxed([], boxed := _within(scenes, filter(is_boxed_by_us, bpy.data.objects)))
    redo.callback(set_boxed, boxed, [])
    redo.callback(set_disabled, [obj for obj in on_record if obj.hide_viewport], [])
    set_disabled([], on_record, notify)


def _within(scenes: Sequence[Scene], objects: Iterable[Object]) -> list[Object]:
    """Those that are in these scenes, or in none."""
    found = list(objects)
    elsewhere = {obj for scene in bpy.data.scenes if found and scene not in scenes for obj in scene.objects}
    if elsewhere:
        elsewhere.difference_update(obj for scene in scenes for obj in scene.objects)
    return [obj for obj in found if obj not in elsewhere]


def _hide_by_selecting(view_layer: ViewLayer, objects: list[Object]) -> None:
    """Leave just these hidden, as far as the operators can. They skip what cannot be selected."""
    views = [(w, area) for w, area in viewports.areas(viewports.scene_of(view_layer)) if w.view_layer == view_layer]
    if not views:
        return
    selected = list(view_layer.objects.selected)
    with bpy.context.temp_override(window=views[0][0], area=views[0][1]):
        bpy.ops.object.hide_view_clear(select=False)
        for obj in selected:
            obj.select_set(False, view_layer=view_layer)
        for obj in objects:
            obj.select_set(True, view_layer=view_layer)
        bpy.ops.object.hide_view_set(unselected=False)
    for obj in list(view_layer.objects.selected):
        obj.select_set(False, view_layer=view_layer)
    for obj in selected:
        obj.select_set(True, view_layer=view_layer)
