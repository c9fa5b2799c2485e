"""Lower the last Subdivision of an object that is held back, with a record in the file.

Without GPU Subdivision, Blender subdivides even a hidden object on every frame.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, NamedTuple

from bpy.types import Object

from . import marks, stored


class Record(NamedTuple):
    format: int  # 0 if there is none
    modifier: int
    levels: int  # the user's
    ours: int


def last_of(obj: Object) -> Any:
    last = next((each for each in reversed(obj.modifiers) if each.show_viewport), None)
    return last if last and last.type == "SUBSURF" else None


def is_lowered(obj: Object) -> bool:
    return bool(_record_of(obj).format)


def users_levels(obj: Object, modifier: Any) -> int:
    return _record_of(obj).levels if modifier == _on_record(obj) else modifier.levels


def lower(obj: Object, levels: int) -> None:
    if (modifier := last_of(obj)) != _on_record(obj):
        restore([obj])
    if modifier and modifier.levels != levels:
        theirs = users_levels(obj, modifier)
        marks.settings_on(obj).frustum_lod_lowered = Record(stored.FORMAT, modifier.persistent_uid, theirs, levels)
        modifier.levels = levels


def restore(objects: Iterable[Object], redo: ExitStack | None = None) -> None:
    """Closing `redo` lowers them again."""
    for obj in filter(is_lowered, objects):
        if modifier := _on_record(obj):
            (redo or ExitStack()).callback(lower, obj, modifier.levels)
            modifier.levels = _record_of(obj).levels
        obj.property_unset("frustum_lod_lowered")


def _record_of(obj: Object) -> Record:
    return Record(*marks.settings_on(obj).frustum_lod_lowered)


def _on_record(obj: Any) -> Any:
    """The modifier that we have lowered, unless the user has set its levels since."""
    if (record := _record_of(obj)).format:
        own = (each for each in obj.modifiers if each.persistent_uid == record.modifier and each.type == "SUBSURF")
        return next((each for each in own if each.levels == record.ours), None)
    return None
