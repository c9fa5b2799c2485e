"""What the user shows, and what we have taken away."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object, ViewLayer

from ...blender import bulk, hiding, viewports
from ...blender.settings import settings_of
from ...core.arrays import Array
from .object_table import ObjectTable, carried


@dataclass
class Visibility:
    enabled: Array  # as the user left it: Blender would evaluate it, but for us
    shown: Array  # as the user left it: Blender would draw it, but for us
    disabled: Array  # by us
    hidden: Array  # by us
    eye_closed: Array  # by anyone
    monitor_off: Array  # by anyone
    active: Array
    in_scope: Array
    selected: Array
    must_be_evaluated: Array  # it may move with a selected parent, or disabling would deselect it in another view layer
    watchers: Array  # one shown instance of each collection. While Blender evaluates it, it reports on the members
    isolated: Array  # in a viewport's Local View
    edited: Array  # in a mode other than Object Mode, or sharing a mesh that is


def read(view_layer: ViewLayer, table: ObjectTable, known_eyes: Array | None = None) -> Visibility:
    """Eyes can only be read one by one. With `known_eyes`, those of the objects that we disabled are not read."""

    def among(collections: list[Any]) -> Array:
        return table.among(np.concatenate([np.empty(0, np.int32), *map(bulk.uids, collections)]))

    def marked(objects: list[Object]) -> Array:
        return table.among([obj.session_uid for obj in objects])

    enabled_groups: list[Any] = []
    shown_groups: list[Any] = []
    pending = [(view_layer.layer_collection, True)]
    while pending:
        layer, shown = pending.pop()
        if layer.collection.hide_viewport:
            continue
        shown &= not layer.hide_viewport
        pending += [(child, shown) for child in layer.children]
        if not layer.exclude:
            enabled_groups.append(layer.collection.objects)
            if shown:
                shown_groups.append(layer.collection.objects)

    # A flag that someone else has cleared is theirs again.
    monitor = table.read(view_layer, "hide_viewport", bool)
    disabled = monitor & table.disabled_by_us
    eye = np.zeros(len(disabled), bool) if known_eyes is None else known_eyes & disabled
    unknown = np.ones(len(disabled), bool) if known_eyes is None else ~disabled
    eye[unknown] = [obj.hide_get(view_layer=view_layer) for obj in table.objects_where(unknown)]
    hidden = eye & marked(hiding.hidden_objects(view_layer))
    in_enabled = among(enabled_groups)
    in_shown = in_enabled if len(shown_groups) == len(enabled_groups) else among(shown_groups)
    enabled = in_enabled & (~monitor | disabled)

    settings = settings_of(viewports.scene_of(view_layer))
    in_scope = table.has_geometry.copy()
    if settings.scope == "COLLECTIONS":
        in_scope &= among([item.collection.all_objects for item in settings.collections if item.collection])

    shown = enabled & in_shown & (~eye | hidden)
    local_views = [space for space in viewports.spaces(viewports.scene_of(view_layer)) if space.local_view]
    isolated = marked(
        [
            obj
            for space in local_views
            for obj in table.objects
            if obj.visible_get(view_layer=view_layer, viewport=space)
        ]
    )
    return Visibility(
        enabled=enabled,
        shown=shown,
        disabled=disabled,
        hidden=hidden,
        eye_closed=eye,
        monitor_off=monitor,
        in_scope=in_scope,
        isolated=isolated,
        watchers=_watchers(table, shown),
        **_selection(view_layer, table),
    )


def carry(old: Visibility, view_layer: ViewLayer, table: ObjectTable, stay: Array, added: int) -> Visibility:
    """For a table that has lost and gained rows. Only the selection is read: the added objects count as shown."""
    columns = {name: carried(values, stay, added, name in ("enabled", "shown")) for name, values in vars(old).items()}
    return Visibility(**columns | _selection(view_layer, table) | {"watchers": _watchers(table, columns["shown"])})


def _watchers(table: ObjectTable, shown: Array) -> Array:
    rows, found = np.flatnonzero(shown & (table.collections != 0)), np.zeros(len(shown), bool)
    found[rows[np.unique(table.collections[rows], return_index=True)[1]]] = True
    return found


def _selection(view_layer: ViewLayer, table: ObjectTable) -> dict[str, Array]:
    def marked(objects: Iterable[Object | None]) -> Array:
        return table.among([obj.session_uid for obj in objects if obj])

    selected, active = list(view_layer.objects.selected), view_layer.objects.active
    edited = marked(obj for obj in (*selected, active) if obj and obj.mode != "OBJECT")
    if edited.any():
        edited |= (table.meshes != 0) & np.isin(table.meshes, table.meshes[edited])
    other_layers = [other for other in viewports.scene_of(view_layer).view_layers if other != view_layer]
    elsewhere = marked(obj for other in other_layers for obj in other.objects.selected)
    is_selected = marked(selected)
    return {
        "active": marked([active]),
        "selected": is_selected,
        "edited": edited,
        "must_be_evaluated": table.with_descendants(is_selected) | elsewhere,
    }
