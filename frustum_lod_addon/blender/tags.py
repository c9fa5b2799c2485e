"""The `lod_level` custom property."""

from collections.abc import Iterable
from itertools import repeat

from bpy.types import Object

from ..core.levels import CULLED, UNTAGGED

TAG = "lod_level"
# The user's own property of that name, which is left alone.
FOREIGN = -3


def read(obj: Object) -> int:
    value = obj.get(TAG)
    if value is None:
        return UNTAGGED
    return value if type(value) is int and CULLED <= value < 128 else FOREIGN


def write(objects: Iterable[Object], levels: Iterable[int]) -> None:
    for obj, level in zip(objects, levels, strict=False):
        if level == UNTAGGED:
            obj.pop(TAG, None)
        else:
            obj[TAG] = level


def remove(objects: Iterable[Object]) -> None:
    write((obj for obj in objects if read(obj) >= CULLED), repeat(UNTAGGED))
