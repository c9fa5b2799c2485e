"""The slow look at each object, repeated only when the scene's structure changes."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import bpy
import numpy as np

from ..core.arrays import Array
from . import bulk, hiding, lines, nodes, stored, tags
from .clouds import record
from .scatters import roles
from .standins import layer

_GEOMETRY = {
    "MESH",
    "CURVE",
    "SURFACE",
    "META",
    "FONT",
    "CURVES",
    "POINTCLOUD",
    "VOLUME",
    "GPENCIL",
    "GREASEPENCIL",
}
# Blender draws the surfaces of these as instances.
_GENERATED = {"CURVE", "SURFACE", "META", "FONT"}
_TRANSFORM_CHANNELS = ("animation_data", "constraints", "rigid_body", "rigid_body_constraint")


@dataclass
class Survey:
    """One row for each object of a view layer, but for our own instancers."""

    objects: list[Any]
    rows: dict[int, int]  # by session uid
    uids: Array
    parents: Array  # a row, or -1
    depths: Array  # how many ancestors
    meshes: Array  # session uid, or 0
    has_geometry: Array
    scatters: Array  # may draw more than its own bounds hold
    is_line: Array
    is_cloud: Array
    fixed: Array  # its world matrix follows from its own and its parents' stored values
    plain: Array  # a fixed mesh with no modifiers: we can follow it while it is disabled
    can_disable: Array  # plain, and nothing else depends on its being enabled
    always_keep: Array
    tags: Array
    can_tag: Array
    disabled_by_us: Array
    culls_itself: Array  # has our instance modifier
    tidied: bool = False  # whether objects that have left the view layer were given back
    aligned: bool = False  # clear it when instancers have come or gone
    _order: Array | None = None  # where each row is in the view layer, if not in the same place

    def order(self, view_layer: Any) -> Array | None:
        if not self.aligned:
            present = bulk.uids(view_layer.objects)
            self.aligned, self._order = True, None
            if not np.array_equal(present, self.uids):
                by_uid = np.argsort(present)
                self._order = by_uid[np.searchsorted(present, self.uids, sorter=by_uid)]
        return self._order

    def read(self, view_layer: Any, name: str, dtype: Any, *shape: int) -> Array:
        values, order = bulk.read(view_layer.objects, name, dtype, *shape), self.order(view_layer)
        return values if order is None else values.take(order, axis=0)

    def matrices(self, view_layer: Any, name: str) -> Array:
        # Blender stores columns first.
        return self.read(view_layer, name, np.float32, 4, 4).transpose(0, 2, 1)

    def names(self, view_layer: Any) -> list[str]:
        names, order = view_layer.objects.keys(), self.order(view_layer)
        return names if order is None else [names[index] for index in order.tolist()]


def take(scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> Survey:
    objects: list[Any] = list(view_layer.objects)
    uids = bulk.uids(view_layer.objects)
    if nodes.find(layer.ROLE):
        theirs = [not layer.is_ours(obj) for obj in objects]
        objects, uids = list(compress(objects, theirs)), uids[theirs]
    rows = dict(zip(uids.tolist(), range(len(uids)), strict=True))
    table = np.array([_describe(obj, rows) for obj in objects], dtype=np.int64).reshape(-1, 12).T
    parents, meshes, levels = table[:3]
    geometry, scatters, is_line, is_cloud, fixed, bare, keep, local, ours = table[3:].astype(bool)

    depths = np.zeros(len(objects), np.int64)
    ancestors = parents.copy()
    while (below := np.flatnonzero(ancestors >= 0)).size:
        fixed[below] &= fixed[ancestors[below]]
        depths[below] += 1
        ancestors[below] = parents[ancestors[below]]

    plain = fixed & bare & ~scatters & ~is_line
    can_disable = plain & local & ~np.isin(uids, _needed_elsewhere(scene))
    can_tag = local & (levels != tags.FOREIGN)
    culls_itself = np.zeros(len(objects), bool)
    culls_itself[[rows[obj.session_uid] for obj in roles.objects_in(compress(objects, scatters))]] = True
    return Survey(
        objects, rows, uids, parents, depths, meshes, geometry, scatters, is_line, is_cloud, fixed, plain,
        can_disable, keep, levels.astype(np.int8), can_tag, ours, culls_itself,
    )  # fmt: skip


def _describe(obj: Any, rows: dict[int, int]) -> tuple[int, ...]:
    kind, parent, modifiers = obj.type, obj.parent, obj.modifiers
    parent_row = rows.get(parent.session_uid, -1) if parent else -1
    fixed = not any(getattr(obj, channel) for channel in _TRANSFORM_CHANNELS)
    is_template = False
    if parent:
        # A curve can carry its children along its path.
        fixed &= parent_row >= 0 and obj.parent_type == "OBJECT" and parent.type != "CURVE"
        is_template = parent.instance_type in ("VERTS", "FACES")
    instancer = obj.is_instancer if kind != "EMPTY" else obj.instance_type == "COLLECTION"
    scatters = instancer or kind in _GENERATED or any(m.type in ("NODES", "PARTICLE_SYSTEM") for m in modifiers)
    mesh = obj.data if kind == "MESH" else None
    force = obj.field
    bare = mesh and not (modifiers or mesh.shape_keys or (force and force.type != "NONE"))
    return (
        parent_row,
        mesh.session_uid if mesh else 0,
        tags.read(obj),
        kind in _GEOMETRY or (kind == "EMPTY" and instancer),
        scatters,
        lines.is_marked(obj),
        record.is_cloud(obj),
        fixed,
        bool(bare),
        obj.frustum_lod_keep or is_template,
        stored.is_local(obj),
        hiding.is_disabled_by_us(obj),
    )


def _needed_elsewhere(scene: bpy.types.Scene) -> Array:
    """Disabling an object also removes its instances, and removes it from other scenes."""
    found: list[int] = []
    groups: list[Any] = [other.objects for other in bpy.data.scenes if other != scene]
    for block, users in bpy.data.user_map(key_types={"OBJECT", "COLLECTION"}).items():
        users = {user for user in users if not isinstance(user, bpy.types.Collection | bpy.types.Scene)}
        if isinstance(block, bpy.types.Collection):
            if users:
                groups.append(block.all_objects)
        elif any(not _is_plain_child(user, block) for user in users):
            found.append(block.session_uid)
    return np.concatenate([np.array(found, np.int32), *map(bulk.uids, groups)])


def _is_plain_child(user: Any, parent: bpy.types.ID) -> bool:
    return getattr(user, "parent", None) == parent and not user.modifiers
