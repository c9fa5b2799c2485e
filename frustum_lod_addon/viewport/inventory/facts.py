"""The facts about an object that are slow to read, and that change only with the scene's structure."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Object, Scene

from ...blender import bulk, hiding, instances, marks, stored, tags
from ...blender.dependencies import is_force
from ...core.arrays import Array

# Blender draws the surfaces of these as instances.
_GENERATED = {"CURVE", "SURFACE", "META", "FONT"}
# In Blender 4 the bounds of Grease Pencil leave out the width of its strokes, so it is never culled.
_GEOMETRY = {*_GENERATED, "MESH", "CURVES", "POINTCLOUD", "VOLUME", *["GREASEPENCIL"] * (bpy.app.version >= (5, 0))}
_TRANSFORM_CHANNELS = ("animation_data", "constraints", "rigid_body", "rigid_body_constraint")


class Facts(NamedTuple):
    parent: int  # session uid, or 0
    mesh: int  # session uid, or 0
    collection: int  # the session uid of the one that it instances, or 0
    emits: bool  # it has particles, or repeats its children
    tag: int
    has_geometry: bool
    scatters: bool  # it may draw more than its own bounds hold
    is_line: bool
    is_cloud: bool
    has_stored_transform: bool  # its world matrix follows from its stored values and its parent's matrix
    keeps_its_shape: bool  # a mesh or a collection instance, with no modifiers, shape keys or force
    animated: bool
    always_keep: bool
    local: bool
    disabled_by_us: bool


def of_all(objects: Iterable[Object]) -> Array:
    """An array with a field for each of the `Facts`."""
    return np.array([_of(obj) for obj in objects], list(Facts.__annotations__.items()))


def no_longer_still(objects: list[Object], facts: Array) -> Array:
    """Which of these still objects have got other contents or another parent, or anything that moves or reshapes them.

    It reads one property of all at a time, which is many times as fast as reading their facts again.
    """
    changed = np.zeros(len(objects), bool)
    for name in (*_TRANSFORM_CHANNELS, "modifiers"):
        changed |= np.fromiter(map(bool, map(attrgetter(name), objects)), bool, len(objects))
    meshes, parents, fields = (list(map(attrgetter(name), objects)) for name in ("data", "parent", "field"))
    changed |= np.fromiter(map(attrgetter("is_instancer"), objects), bool, len(objects)) != (facts["collection"] != 0)
    changed |= np.array([mesh.session_uid if mesh else 0 for mesh in meshes]) != facts["mesh"]
    for row in np.flatnonzero(facts["collection"]).tolist():
        changed[row] |= _collection_uid(objects[row]) != facts["collection"][row]
    changed |= np.array([parent.session_uid if parent else 0 for parent in parents]) != facts["parent"]
    changed |= np.array([bool(force) and force.type != "NONE" for force in fields], bool)
    for row in np.flatnonzero(facts["parent"]).tolist():
        changed[row] |= objects[row].parent_type != "OBJECT" or _is_template(parents[row])
    _, first = np.unique(facts["mesh"], return_index=True)
    reshaped = [row for row in first.tolist() if _changes_shape(meshes[row])]
    return changed | np.isin(facts["mesh"], facts["mesh"][reshaped])


def _of(obj: Object) -> Facts:
    kind, parent, modifiers, data = obj.type, obj.parent, obj.modifiers, obj.data
    is_stored = not any(getattr(obj, channel) for channel in _TRANSFORM_CHANNELS)
    if parent:
        # A curve can carry its children along its path.
        is_stored &= obj.parent_type == "OBJECT" and parent.type != "CURVE"
    instancer = obj.is_instancer if kind != "EMPTY" else obj.instance_type == "COLLECTION"
    scatters = instancer or kind in _GENERATED or any(m.type in ("NODES", "PARTICLE_SYSTEM") for m in modifiers)
    is_mesh, changes_shape = kind == "MESH", _changes_shape(data)
    collection = _collection_uid(obj) if instancer and kind == "EMPTY" and not data else 0
    return Facts(
        parent=parent.session_uid if parent else 0,
        mesh=data.session_uid if is_mesh else 0,
        collection=collection,
        emits=is_mesh and (instancer or (bool(modifiers) and bool(obj.particle_systems))),
        tag=tags.read(obj),
        has_geometry=kind in _GEOMETRY or (kind == "EMPTY" and instancer),
        scatters=scatters,
        is_line=marks.is_line(obj),
        is_cloud=marks.is_cloud(obj),
        has_stored_transform=is_stored,
        keeps_its_shape=(is_mesh or bool(collection)) and not (modifiers or changes_shape or is_force(obj)),
        animated=changes_shape or bool(obj.animation_data),
        always_keep=marks.settings_on(obj).frustum_lod_keep or _is_template(parent),
        local=stored.is_local(obj),
        disabled_by_us=hiding.is_disabled_by_us(obj),
    )


def _changes_shape(data: Any) -> bool:
    return bool(getattr(data, "shape_keys", None) or getattr(data, "animation_data", None))


def _collection_uid(obj: Object) -> int:
    return collection.session_uid if (collection := instances.collection_of(obj)) else 0


def _is_template(parent: Object | None) -> bool:
    """Whether the parent repeats its children on its vertices or faces."""
    return parent is not None and parent.instance_type in ("VERTS", "FACES")


def needed_elsewhere(scene: Scene) -> Array:
    """The session uids of objects that others use. Disabling one would remove it from those too."""
    found: list[int] = []
    groups: list[Any] = [other.objects for other in bpy.data.scenes if other != scene]
    # Asking `isinstance` of Blender's types takes several times as long.
    holders = {*bpy.data.collections, *bpy.data.scenes}
    for block, users in bpy.data.user_map(key_types={"OBJECT", "COLLECTION"}).items():
        if not (users := users - holders):
            continue
        if isinstance(block, bpy.types.Collection):
            groups.append(block.all_objects)
        elif any(not (_is_plain_child(user, block) or marks.role_of(user) == marks.STAND_IN) for user in users):
            found.append(block.session_uid)
    return np.concatenate([np.array(found, np.int32), *map(bulk.uids, groups)])


def _is_plain_child(user: Any, parent: ID) -> bool:
    return getattr(user, "parent", None) == parent and not (user.modifiers or "VERTEX" in user.parent_type)
