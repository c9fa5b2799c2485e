"""Clip marked objects to a view."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import bpy
import numpy as np

from ...core import INSIDE, INTERSECT, OUTSIDE, CameraContext
from ...core.arrays import Array, transform
from ...core.clipping import union
from .. import stored
from . import originals, ribbon
from .marking import is_marked


def clip(objects: list[Any], context: CameraContext, depsgraph: bpy.types.Depsgraph, write: bool) -> list[int]:
    """The state of each object's lines in the view. With `write`, their ends are rewritten too."""
    states = dict.fromkeys(objects, INTERSECT)
    users = defaultdict(list)
    for obj in objects:
        users[obj.data].append(obj)
    for data, group in users.items():
        if data.is_editmode or data.shape_keys or not stored.is_local(data):
            continue
        starts, ends = originals.ends(group[0])
        spans = []
        for obj in group:
            world = np.array(obj.evaluated_get(depsgraph).matrix_world, np.float64)
            spans.append(context.intervals(transform(world, starts), transform(world, ends), obj.frustum_lod_line))
            states[obj] = _state(spans[-1])
        if write and data.users - data.use_fake_user == len(group):
            # Linked duplicates share their ends, so they get what any of them needs.
            originals.write(group[0], union(spans))
        elif write:
            originals.restore(group[0])
    if write:
        ribbon.face(objects, context)
    return list(states.values())


def restore(objects: Iterable[Any]) -> Callable[[], None]:
    """Put the originals back, and return the function that clips them as they were."""
    clipped = []
    for obj in objects:
        if _is_clipped(obj) and obj.data.library is None:
            if not obj.data.is_editmode:
                originals.ends(obj)
                clipped += [(obj, originals.spans(obj.data))] if originals.is_clipped(obj.data) else []
            originals.restore(obj)

    def redo() -> None:
        for obj, spans in clipped:
            originals.write(obj, spans)

    return redo


def follow_edits(depsgraph: bpy.types.Depsgraph) -> None:
    """Keep clipped lines true to what the user does to them, with Live on or off."""
    for update in depsgraph.updates:
        obj: Any = update.id.original
        if obj.id_type == "OBJECT" and is_marked(obj) and _is_clipped(obj):
            if obj.data.is_editmode:
                originals.restore(obj)
            elif update.is_updated_geometry and update.is_updated_transform:
                originals.ends(obj)
            if update.is_updated_transform and _is_clipped(obj):
                originals.note_transform(obj)


def _is_clipped(obj: Any) -> bool:
    return obj.type in ("MESH", "CURVE") and originals.is_clipped(obj.data)


def _state(spans: Array) -> int:
    if np.isnan(spans).all():
        return OUTSIDE
    return INSIDE if (spans == (0, 1)).all() else INTERSECT
