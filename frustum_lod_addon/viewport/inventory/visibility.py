"""What the user shows, and what we have taken away."""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, ViewLayer

from ...blender import bulk, hiding, viewports
from ...blender.settings import settings_of
from ...core.arrays import Array
from . import appearance
from .object_table import Columns, ObjectTable


class Visibility(Columns):
    def __init__(self, count: int) -> None:
        def mask() -> Array:
            return np.zeros(count, bool)

        self.enabled, self.shown = mask(), mask()  # Blender would evaluate it, or draw it, but for us
        self.disabled, self.hidden, self.boxed = mask(), mask(), mask()  # by us
        self.eye_closed, self.monitor_off = mask(), mask()  # by anyone
        self.active, self.selected, self.in_scope = mask(), mask(), mask()
        self.isolated = mask()  # in a viewport's Local View
        self.edited = mask()  # in a mode other than Object Mode, or sharing a mesh that is
        # One shown instance of each collection. While Blender evaluates it, it reports on the members.
        self.represents_collection = mask()
        # That one, what may move with a selected parent, and what disabling would deselect in another view layer.
        self.must_be_evaluated = mask()

    @property
    def dormant(self) -> Array:
        """Blender does not evaluate these."""
        return self.disabled | ~self.enabled

    def read(self, view_layer: ViewLayer, table: ObjectTable, all_eyes: bool) -> None:
        """Eyes can only be read one by one, so those of the objects that we disabled wait for `all_eyes`."""

        def within(collections: Iterable[Any]) -> Array:
            return table.among(np.concatenate([np.empty(0, np.int32), *map(bulk.uids, collections)]))

        def among(objects: Iterable[Object | None]) -> Array:
            return table.among([obj.session_uid for obj in objects if obj])

        scene, (enabled_groups, shown_groups) = viewports.scene_of(view_layer), _collections_of(view_layer)
        # A flag that someone else has cleared is theirs again.
        self.monitor_off = table.read(view_layer, "hide_viewport", bool)
        self.disabled = self.monitor_off & table.disabled_by_us
        due = ~self.disabled | all_eyes
        self.eye_closed[due] = [obj.hide_get(view_layer=view_layer) for obj in table.objects_where(due)]
        self.hidden = self.eye_closed & among(hiding.hidden_objects(view_layer))
        self.boxed = appearance.boxed_by_us(view_layer, table)
        is_any_disabled = any(each.hide_viewport for each in bpy.data.collections)
        in_enabled = within(enabled_groups) if is_any_disabled else np.ones(len(table.uids), bool)
        in_shown = in_enabled if len(shown_groups) == len(enabled_groups) else within(shown_groups)
        self.enabled = in_enabled & (~self.monitor_off | self.disabled)
        self.shown = self.enabled & in_shown & (~self.eye_closed | self.hidden)

        settings, self.in_scope = settings_of(scene), table.has_geometry.copy()
        if settings.scope == "COLLECTIONS":
            self.in_scope &= within(item.collection.all_objects for item in settings.collections if item.collection)
        local = [space for space in viewports.spaces(scene) if space.local_view]
        self.isolated = among(
            o for s in local for o in table.objects if o.visible_get(view_layer=view_layer, viewport=s)
        )
        rows = np.flatnonzero(self.shown & (table.collections != 0))
        self.represents_collection = table.among(table.uids[rows[np.unique(table.collections[rows], True)[1]]])

        selected, active = list(view_layer.objects.selected), view_layer.objects.active
        self.active, self.selected = among([active]), among(selected)
        self.edited = among(obj for obj in (*selected, active) if obj and obj.mode != "OBJECT")
        if self.edited.any():
            self.edited |= (table.meshes != 0) & np.isin(table.meshes, table.meshes[self.edited])
        elsewhere = among(obj for other in scene.view_layers if other != view_layer for obj in other.objects.selected)
        self.must_be_evaluated = table.with_descendants(self.selected) | elsewhere | self.represents_collection


def _collections_of(view_layer: ViewLayer) -> tuple[list[Any], list[Any]]:
    """The objects of each collection that is enabled, and of each that is shown."""
    enabled, shown, pending = [], [], [(view_layer.layer_collection, True)]
    for layer, is_parent_shown in pending:
        if not layer.collection.hide_viewport:
            is_shown = is_parent_shown and not layer.hide_viewport
            pending += [(child, is_shown) for child in layer.children]
            if not layer.exclude:
                enabled.append(layer.collection.objects)
                if is_shown:
                    shown.append(layer.collection.objects)
    return enabled, shown
