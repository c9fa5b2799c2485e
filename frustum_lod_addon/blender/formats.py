"""Set the format in which Blender writes pictures."""

from contextlib import ExitStack
from typing import Any

from .undoable import put

_LAYERED = "OPEN_EXR_MULTILAYER"


def use(undo: ExitStack, settings: Any, kind: str, depth: int, channels: str, is_packed: bool = False) -> None:
    """Until `undo` closes. Unless it `is_packed`, the file is quick to write and read, and large."""
    # Each of these may change those that follow it, so all are put back, in this order.
    names = ("media_type", "file_format", "color_mode", "color_depth")
    for name in reversed([name for name in names if hasattr(settings, name) and getattr(settings, name)]):
        undo.callback(setattr, settings, name, getattr(settings, name))
    media = "MULTI_LAYER_IMAGE" if kind == _LAYERED else "IMAGE"
    put(ExitStack(), settings, media_type=media, file_format=kind, color_mode=channels, color_depth=str(depth))
    put(undo, settings, views_format="INDIVIDUAL")
    if kind == "PNG":
        put(undo, settings, compression=15 if is_packed else 0)
    else:
        put(undo, settings, exr_codec="ZIP" if is_packed else "NONE", use_exr_interleave=True, use_preview=False)
    if kind == _LAYERED:
        put(undo, settings, color_management="FOLLOW_SCENE")
