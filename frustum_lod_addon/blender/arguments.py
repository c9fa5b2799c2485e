"""Check what a script passes to the API, before anything is changed."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Object, Scene

from ..core import InputError
from ..points import remote
from ..points.remote import Place, Url
from . import marks, stored
from .settings import check_format, settings_of


def scene(value: Any) -> Scene:
    if not isinstance(value, Scene):
        raise InputError(f"A scene is needed, not {_describe(value)}")
    _check_exists(value)
    check_format(value)
    return value


def objects(values: Any) -> list[Object]:
    """The objects as a list. A scene of a later format is refused if it is on show, or holds any of them."""
    if isinstance(values, str | ID) or not isinstance(values, Iterable):
        raise InputError(f"A list of objects is needed, not {_describe(values)}")
    found = list(values)
    for obj in found:
        if not isinstance(obj, Object):
            raise InputError(f"Each item must be an object, not {_describe(obj)}")
        _check_exists(obj)
    for each in bpy.data.scenes:
        is_later = settings_of(each).format_version > stored.FORMAT
        if is_later and (each == bpy.context.scene or not set(found).isdisjoint(each.objects)):
            check_format(each)
    # All of a scene's objects may be given while it is culled.
    return [obj for obj in found if not marks.is_stand_in(obj)]


def path(value: Any) -> Path:
    """An absolute path, also from one that starts with Blender's `//`."""
    if not isinstance(value, str | os.PathLike) or not isinstance(text := os.fspath(value), str):
        raise InputError(f"A path is needed, not {_describe(value)}")
    return Path(bpy.path.abspath(text))


def places(values: Any) -> list[Place]:
    """Paths, or URLs."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    found = (
        remote.place_of(each) if isinstance(each, str) and "://" in each else each
        for each in (values if is_several else [values])
    )
    return [each if isinstance(each, Url) else path(each) for each in found]


def text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"`{name}` must be text, not {_describe(value)}")
    return value


def optional_number(value: Any, name: str) -> float | None:
    if value is not None and not isinstance(value, Real):
        raise InputError(f"`{name}` must be a number, not {_describe(value)}")
    return None if value is None else float(value)


def optional_count(value: Any, name: str) -> int | None:
    if value is not None and not isinstance(value, Integral):
        raise InputError(f"`{name}` must be a whole number, not {_describe(value)}")
    return None if value is None else int(value)


def optional_bytes(value: Any, name: str) -> int | None:
    if (number := optional_number(value, name)) is not None and not math.isfinite(number):
        raise InputError(f"`{name}` must be a number of bytes, not {number}")
    return None if number is None else round(number)


def _check_exists(block: ID) -> None:
    try:
        _ = block.name
    except ReferenceError:
        raise InputError(f"This {type(block).__name__.lower()} has been deleted, or an undo has replaced it") from None


def _describe(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
