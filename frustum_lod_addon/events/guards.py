"""Our hooks into Blender's operators, keys and menus are in place only while they have something to guard."""

from collections.abc import Callable
from dataclasses import dataclass

import bpy

from ..scatters import ownership
from ..viewport.state import state
from .timers import Timer


@dataclass
class Guard:
    is_needed: Callable[[], bool]
    install: Callable[[], None]
    remove: Callable[[], None]
    # Keymaps and menus must not change while Blender handles an event or draws, so these wait for a timer.
    is_in_interface: bool = True
    is_installed: bool = False

    def set(self, is_wanted: bool) -> None:
        if is_wanted != self.is_installed:
            self.is_installed = is_wanted
            (self.install if is_wanted else self.remove)()


_guards: list[Guard] = []


def holds_back_or_scatters() -> bool:
    return state.is_in_use or ownership.any_in_file()


def follow() -> None:
    """Call when a scene may have been applied or restored, or have got a scatter or a cloud."""
    for guard in _guards:
        if not guard.is_in_interface:
            guard.set(guard.is_needed())
        elif not bpy.app.background and guard.is_needed() != guard.is_installed:
            _follow_interface.start()


def register(*guards: Guard) -> None:
    _guards.extend(guards)
    for guard in (guard for guard in guards if not guard.is_in_interface):
        # An add-on cannot reach the file's data while it is being enabled, and a script may export next.
        guard.set(not hasattr(bpy.data, "node_groups") or guard.is_needed())


def unregister() -> None:
    while _guards:
        _guards.pop().set(False)


def _set_all() -> None:
    for guard in _guards:
        guard.set(guard.is_needed())


_follow_interface = Timer(_set_all, waits_for_render=False)
