"""The memory of the graphics card. Blender tells it only in the text of its status bar."""

import re
from contextlib import ExitStack
from typing import Any

from .undoable import put


def free_gigabytes(context: Any) -> float | None:
    """None if the driver does not say, or says zero, as those that draw in software do."""
    preferences = context.preferences
    with ExitStack() as undo:
        undo.callback(setattr, preferences, "is_dirty", preferences.is_dirty)
        put(undo, preferences.view, show_statusbar_vram=True, show_statusbar_memory=False, show_statusbar_stats=False)
        put(undo, preferences.view, use_translate_interface=False, use_translate_tooltips=False)
        return free_in(context.screen.statusbar_info()) or None


def free_in(status: str) -> float | None:
    """Some drivers give what is used and the total, and others what is free."""
    if not (match := re.search(r"VRAM: ([\d.]+)(?:/([\d.]+))? GiB", status)):
        return None
    return float(match[2]) - float(match[1]) if match[2] else float(match[1])
