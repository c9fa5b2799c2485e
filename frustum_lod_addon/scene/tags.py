"""The `lod_level` custom property."""

from collections.abc import Iterable
from typing import Any

from ..core.levels import CULLED, UNTAGGED

TAG = "lod_level"
# The user's own property of that name, which is left alone.
FOREIGN = -3


def read(obj: Any) -> int:
    value = obj.get(TAG)
    if value is None:
        return UNTAGGED
    return value if type(value) is int and CULLED <= value < 128 else FOREIGN


def write(obj: Any, level: int) -> None:
    if level == UNTAGGED:
        obj.pop(TAG, None)
    else:
        obj[TAG] = level


def remove(objects: Iterable[Any]) -> None:
    for obj in objects:
        if read(obj) >= CULLED:
            write(obj, UNTAGGED)
