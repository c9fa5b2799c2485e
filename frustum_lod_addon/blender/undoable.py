"""Change Blender for a while: each change leaves on a stack what takes it back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from . import versions


def put(undo: ExitStack, owner: Any, **values: Any) -> None:
    """Set these until `undo` closes, in the order given. Those that this Blender does not have are left out."""
    for name, value in values.items():
        if hasattr(owner, name) and (before := getattr(owner, name)) != value:
            setattr(owner, name, value)
            undo.callback(setattr, owner, name, before)


def force(undo: ExitStack, owner: Any, **values: Any) -> None:
    """The same, against any keyframes and drivers."""
    if curves := versions.curves_of(owner.id_data):
        paths = {owner.path_from_id(name) for name in values if hasattr(owner, name)}
        for curve in (curve for curve in curves if curve.data_path in paths):
            put(undo, curve, mute=True)
    put(undo, owner, **values)


def draw_in_editor(undo: ExitStack, editor: Any, draw: Callable[[], None], stage: str = "POST_PIXEL") -> None:
    undo.callback(editor.draw_handler_remove, editor.draw_handler_add(draw, (), "WINDOW", stage), "WINDOW")


def draw_in_menu(undo: ExitStack, menu: Any, draw: Callable[[Any, Any], None]) -> None:
    menu.append(draw)
    undo.callback(menu.remove, draw)
