"""What happens when the user changes a setting."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Object

from .. import lines
from ..blender import marks, viewports
from ..blender.settings import Change
from ..clouds import streaming
from ..scatters import inputs
from ..viewport import updates
from ..viewport.state import state
from . import guards, scheduler


def _view(_owner: Any) -> None:
    scheduler.wake()
    viewports.redraw()


def _objects(owner: Any) -> None:
    state.read_again()
    _view(owner)


def _line(obj: Object) -> None:
    lines.sync(obj)
    _objects(obj)


def _modifier_inputs(settings: Any) -> None:
    inputs.follow(settings.id_data)
    _view(settings)


def _pause(settings: Any) -> None:
    inputs.follow(settings.id_data)
    updates.refresh()
    _view(settings)


def _cloud(owner: Any) -> None:
    scene = bpy.context.scene
    if not state.is_live and scene.session_uid in state.outcomes:
        updates.apply(scene)
    elif not state.is_live and marks.CLOUD in owner.id_data:
        streaming.show_previews([owner.id_data])
    _view(owner)


REACTIONS: dict[Change, Callable[[Any], None]] = {
    Change.VIEW: _view,
    Change.OBJECTS: _objects,
    Change.LINE: _line,
    Change.MODIFIER_INPUTS: _modifier_inputs,
    Change.PAUSE: _pause,
    Change.CLOUD: _cloud,
    Change.HOOKS: lambda _: guards.follow(),
}
