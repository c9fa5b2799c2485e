"""Clip marked objects to a view."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ..blender import marks, stored
from ..core import INSIDE, INTERSECT, OUTSIDE, CameraContext
from ..core.arrays import Array, transform
from ..core.clipping import union
from . import originals, ribbon


def clip(objects: list[Object], context: CameraContext, depsgraph: Depsgraph, write: bool) -> list[int]:
    """The state of each object's lines in the view. With `write`, their ends are rewritten too."""
    own = _own_spans(objects, context, depsgraph)
    if write:
        for obj, spans in {obj.data: (obj, spans) for obj, spans in _shared(own).items()}.values():
            originals.write(obj, spans)
        ribbon.face(objects, context)
    return [_state(own[obj]) if obj in own else INTERSECT for obj in objects]


def spans_in(objects: list[Object], context: CameraContext, depsgraph: Depsgraph) -> dict[Any, Array]:
    """What `clip` would write, for the objects that can be clipped."""
    return _shared(_own_spans(objects, context, depsgraph))


def _own_spans(objects: list[Object], context: CameraContext, depsgraph: Depsgraph) -> dict[Any, Array]:
    ends, found = {}, {}
    for obj in objects:
        data = obj.data
        if not (data.is_editmode or data.shape_keys) and stored.is_local(data):
            if data not in ends:
                ends[data] = originals.ends(obj)
            world = np.array(obj.evaluated_get(depsgraph).matrix_world, np.float64)
            starts, stops = (transform(world, points) for points in ends[data])
            found[obj] = context.intervals(starts, stops, marks.settings_on(obj).frustum_lod_line)
    return found


def _shared(own: dict[Any, Array]) -> dict[Any, Array]:
    """Linked duplicates share their ends, so they get what any of them needs. An unmarked one needs the originals."""
    users = defaultdict(list)
    for obj, spans in own.items():
        users[obj.data].append(spans)
    shared = {
        data: union(spans) if data.users - data.use_fake_user == len(spans) else np.full_like(spans[0], np.nan)
        for data, spans in users.items()
    }
    return {obj: shared[obj.data] for obj in own}


def restore(objects: Iterable[Object]) -> None:
    for obj in objects:
        if _is_clipped(obj) and obj.data.library is None:
            originals.restore(obj)


def follow_edits(depsgraph: Depsgraph) -> None:
    """Keep clipped lines true to what the user does to them, with Live on or off."""
    for update in depsgraph.updates:
        obj: Any = update.id.original
        if obj.id_type == "OBJECT" and marks.is_line(obj) and _is_clipped(obj):
            if obj.data.is_editmode:
                originals.restore(obj)
            elif update.is_updated_geometry and update.is_updated_transform:
                originals.ends(obj)
            if update.is_updated_transform and _is_clipped(obj):
                originals.note_transform(obj)


def _is_clipped(obj: Object) -> bool:
    return obj.type in ("MESH", "CURVE") and originals.is_clipped(obj.data)


def _state(spans: Array) -> int:
    if np.isnan(spans).all():
        return OUTSIDE
    return INSIDE if (spans == (0, 1)).all() else INTERSECT
