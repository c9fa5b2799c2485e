"""The facts about each object that are slow to read, and that change only with the scene's structure."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Object, Scene, ViewLayer

from ...blender import bulk, hiding, marks, nodes, stored, tags, viewports
from ...blender.dependencies import is_force
from ...core.arrays import Array
from ...scatters import ownership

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
class ObjectTable:
    """One row for each object of a view layer, but for our own instancers."""

    objects: list[Object]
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
    _ordered_among: int = -1  # how many objects the view layer had then, since our instancers come and go
    _order: Array | None = None  # where each row is in the view layer, if not in the same place

    def objects_where(self, mask: Array) -> list[Object]:
        return [self.objects[row] for row in np.flatnonzero(mask).tolist()]

    def _order_among(self, view_layer: ViewLayer, count: int) -> Array | None:
        if count != self._ordered_among:
            present = bulk.uids(view_layer.objects)
            self._ordered_among, self._order = count, None
            if not np.array_equal(present, self.uids):
                by_uid = np.argsort(present)
                self._order = by_uid[np.searchsorted(present, self.uids, sorter=by_uid)]
        return self._order

    def read(self, view_layer: ViewLayer, name: str, dtype: Any, *shape: int) -> Array:
        values = bulk.read(view_layer.objects, name, dtype, *shape)
        order = self._order_among(view_layer, len(values))
        return values if order is None else values.take(order, axis=0)

    def matrices(self, view_layer: ViewLayer, name: str) -> Array:
        # Blender stores columns first.
        return self.read(view_layer, name, np.float32, 4, 4).transpose(0, 2, 1)

    def names(self, view_layer: ViewLayer) -> list[str]:
        names = view_layer.objects.keys()
        order = self._order_among(view_layer, len(names))
        return names if order is None else [names[index] for index in order.tolist()]


class Facts(NamedTuple):
    """What one object says of itself."""

    parent: int
    mesh: int
    tag: int
    has_geometry: bool
    scatters: bool
    is_line: bool
    is_cloud: bool
    fixed: bool
    bare: bool  # a mesh with nothing that changes its shape
    always_keep: bool
    local: bool
    disabled_by_us: bool


def read(view_layer: ViewLayer) -> ObjectTable:
    objects: list[Any] = list(view_layer.objects)
    uids = bulk.uids(view_layer.objects)
    if nodes.find(marks.STAND_IN):
        theirs = [not marks.is_stand_in(obj) for obj in objects]
        objects, uids = list(compress(objects, theirs)), uids[theirs]
    rows = dict(zip(uids.tolist(), range(len(uids)), strict=True))
    facts = np.array([_facts_of(obj, rows) for obj in objects], list(Facts.__annotations__.items()))
    column = {name: facts[name].copy() for name in Facts._fields}

    parents, fixed, depths = column["parent"], column["fixed"], np.zeros(len(objects), np.int64)
    ancestors = parents.copy()
    while (below := np.flatnonzero(ancestors >= 0)).size:
        fixed[below] &= fixed[ancestors[below]]
        depths[below] += 1
        ancestors[below] = parents[ancestors[below]]

    plain = fixed & column["bare"] & ~column["scatters"] & ~column["is_line"]
    culls_itself = np.zeros(len(objects), bool)
    culls_itself[[rows[obj.session_uid] for obj in ownership.objects_in(compress(objects, column["scatters"]))]] = True
    return ObjectTable(
        objects=objects,
        rows=rows,
        uids=uids,
        parents=parents,
        depths=depths,
        meshes=column["mesh"],
        has_geometry=column["has_geometry"],
        scatters=column["scatters"],
        is_line=column["is_line"],
        is_cloud=column["is_cloud"],
        fixed=fixed,
        plain=plain,
        can_disable=plain & column["local"] & ~np.isin(uids, _needed_elsewhere(viewports.scene_of(view_layer))),
        always_keep=column["always_keep"],
        tags=column["tag"].astype(np.int8),
        can_tag=column["local"] & (column["tag"] != tags.FOREIGN),
        disabled_by_us=column["disabled_by_us"],
        culls_itself=culls_itself,
    )


def _facts_of(obj: Object, rows: dict[int, int]) -> Facts:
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
    bare = mesh and not (modifiers or mesh.shape_keys or is_force(obj))
    return Facts(
        parent=parent_row,
        mesh=mesh.session_uid if mesh else 0,
        tag=tags.read(obj),
        has_geometry=kind in _GEOMETRY or (kind == "EMPTY" and instancer),
        scatters=scatters,
        is_line=marks.is_line(obj),
        is_cloud=marks.is_cloud(obj),
        fixed=fixed,
        bare=bool(bare),
        always_keep=marks.settings_on(obj).frustum_lod_keep or is_template,
        local=stored.is_local(obj),
        disabled_by_us=hiding.is_disabled_by_us(obj),
    )


def _needed_elsewhere(scene: Scene) -> Array:
    """The session uids of objects that others use. Disabling one would remove it from those too."""
    found: list[int] = []
    groups: list[Any] = [other.objects for other in bpy.data.scenes if other != scene]
    for block, users in bpy.data.user_map(key_types={"OBJECT", "COLLECTION"}).items():
        users = {user for user in users if not isinstance(user, bpy.types.Collection | Scene)}
        if isinstance(block, bpy.types.Collection):
            if users:
                groups.append(block.all_objects)
        elif any(not _is_plain_child(user, block) for user in users):
            found.append(block.session_uid)
    return np.concatenate([np.array(found, np.int32), *map(bulk.uids, groups)])


def _is_plain_child(user: Any, parent: ID) -> bool:
    return getattr(user, "parent", None) == parent and not user.modifiers
