"""Pause around the operators that scripts call.

Blender has no event before an operator runs, and a built-in one cannot be replaced. So `bpy.ops` is given a lookup of
ours, which hands out Blender's own operators, and wraps only those that could tell that objects are held back.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import bpy

from ..blender import subdivisions
from ..viewport.state import state
from . import guards, needs, pauses
from .needs import Need

# These act on the active and the selected objects, which a script can set to ones that are held back.
_ON_CONTEXT_OBJECTS = ("object", "transform")
_operators: Any = bpy.ops


class PausingOperator:
    """Calls one of Blender's operators within a pause, and is that operator in every other way."""

    def __init__(self, name: str, operator: Any) -> None:
        self._name, self._operator = name, operator

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if state.working or not (need := self._need(options)):
            return self._operator(*arguments, **options)
        meant = _meant_to_be_selected() if needs.by_name(self._name) is Need.INSTANCES else None
        with pauses.paused(need, lazily=True):
            if meant:
                meant.select_set(True)
            count, result = len(bpy.data.objects), self._operator(*arguments, **options)
            # The script may look for what is new, and must not find stand-ins among that.
            if len(bpy.data.objects) > count and not (state.is_live or state.pause.blocks[1:]):
                state.pause.scenes.clear()
            return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._operator, name)

    def __repr__(self) -> str:
        return repr(self._operator)

    def _need(self, options: dict[str, Any]) -> Need | None:
        need = needs.at_present(needs.of(self._name, options.get))
        if need is Need.EXPORT or not state.outcomes:
            return need if need is Need.EXPORT else None
        if need or options.get("use_proportional_edit"):
            return Need.SCENE
        # A modifier that is applied may have got a character for its target since the last update.
        if needs.by_name(self._name) is Need.INSTANCES and any(map(subdivisions.is_lowered, bpy.data.objects)):
            return Need.SCENE
        if self._name.startswith(_ON_CONTEXT_OBJECTS) and state.inventory:
            context = bpy.context
            objects = (context.view_layer.objects.active, getattr(context, "object", None))
            used = filter(None, (*objects, *getattr(context, "selected_objects", ())))
            return Need.SCENE if state.inventory.holds_back(used) else None
        return None


def _meant_to_be_selected() -> Any:
    """`select_set` fails in silence on what we hold back. With nothing selected, the active object must be meant."""
    objects = bpy.context.view_layer.objects
    is_held = (
        objects.active and not objects.selected and state.inventory and state.inventory.holds_back([objects.active])
    )
    return objects.active if is_held else None


class Lookup:
    """Finds a category of operators, as in `bpy.ops.object`."""

    def __init__(self, blenders: Callable[[str], Any]) -> None:
        self.blenders = blenders

    def __call__(self, category: str) -> Any:
        # Blender makes this module anew for each lookup.
        module = self.blenders(category)
        module.__getattr__ = partial(_find, category, module.__getattr__)
        return module


def _install() -> None:
    _operators.__getattr__ = Lookup(_operators.__getattr__)


def _remove() -> None:
    if isinstance(lookup := _operators.__getattr__, Lookup):
        _operators.__getattr__ = lookup.blenders
    else:
        # Another add-on has wrapped ours, which so has to stay.
        GUARD.is_installed = True


def _find(category: str, blenders: Callable[[str], Any], name: str) -> Any:
    operator, name = blenders(name), f"{category}.{name}"
    may_tell = category in _ON_CONTEXT_OBJECTS or needs.by_name(name) or name in needs.ONLY_IF
    return PausingOperator(name, operator) if may_tell else operator


GUARD = guards.Guard(guards.holds_back_or_scatters, _install, _remove, is_in_interface=False)
