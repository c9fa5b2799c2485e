"""What the user shows, and what we have taken away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object, ViewLayer

from ...blender import bulk, hiding, viewports
from ...blender.settings import settings_of
from ...core.arrays import Array
from .object_table import ObjectTable


@dataclass
class Visibility:
    enabled: Array  # as the user left it: Blender would evaluate it, but for us
    shown: Array  # as the user left it: Blender would draw it, but for us
    disabled: Array  # by us
    hidden: Array  # by us
    in_scope: Array
    selected: Array
    selected_elsewhere: Array  # in another view layer, which disabling it would undo
    isolated: Array  # in a viewport's Local View
    edited: Array  # in a mode other than Object Mode, or sharing a mesh that is


def read(view_layer: ViewLayer, table: ObjectTable) -> Visibility:
    def among(collections: list[Any]) -> Array:
        return np.isin(table.uids, np.concatenate([np.empty(0, np.int32), *map(bulk.uids, collections)]))

    def marked(objects: list[Object]) -> Array:
        return np.isin(table.uids, [obj.session_uid for obj in objects])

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
    eye = np.array([obj.hide_get(view_layer=view_layer) for obj in table.objects], bool)
    disabled = monitor & table.disabled_by_us
    hidden = eye & marked(hiding.hidden_objects(view_layer))
    enabled = among(enabled_groups) & (~monitor | disabled)

    settings = settings_of(viewports.scene_of(view_layer))
    in_scope = table.has_geometry.copy()
    if settings.scope == "COLLECTIONS":
        in_scope &= among([item.collection.all_objects for item in settings.collections if item.collection])

    selected = list(view_layer.objects.selected)
    edited = marked([obj for obj in (*selected, view_layer.objects.active) if obj and obj.mode != "OBJECT"])
    edited |= (table.meshes != 0) & np.isin(table.meshes, table.meshes[edited])
    shown = enabled & among(shown_groups) & (~eye | hidden)
    local_views = [space for space in viewports.spaces(viewports.scene_of(view_layer)) if space.local_view]
    isolated = marked(
        [
            obj
            for space in local_views
            for obj in table.objects
            if obj.visible_get(view_layer=view_layer, viewport=space)
        ]
    )
    others = [
        obj
        for other in viewports.scene_of(view_layer).view_layers
        if other != view_layer
        for obj in other.objects.selected
    ]
    return Visibility(enabled, shown, disabled, hidden, in_scope, marked(selected), marked(others), isolated, edited)
