"""Keep the instance modifiers right for how they are shown. They work with Live off, so this does too."""

import bpy

from ..blender import viewports
from ..scatters import home, ownership
from ..viewport.state import state
from . import pauses
from .timers import Timer

_REST_SECONDS = 0.25


def notice_shading() -> None:
    """Call as a viewport is drawn, or its shading changes."""
    if (modes := (bpy.context.scene.session_uid, viewports.modes(bpy.context.scene))) != state.modes:
        state.modes = modes
        if ownership.any_in_file():
            _follow_shading.start()


def notice_structure() -> None:
    """Call when objects may have come, or may use one another anew. Finding out is slow, so it waits for a rest."""
    if ownership.any_in_file() and not state.working:
        if bpy.app.background:
            home.settle()
        else:
            _settle.stop()
            _settle.start(seconds=_REST_SECONDS)


_follow_shading, _settle = Timer(pauses.settle_scatters), Timer(home.settle)
