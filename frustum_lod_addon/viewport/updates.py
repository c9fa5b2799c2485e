"""One whole update: read, decide, present. And its reverse."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from bpy.types import Scene, ViewLayer

from ..blender import viewports
from ..blender.settings import settings_of, stamp_format
from ..core import CameraContext, InputError
from . import decision
from .features import CloudPoints, Update
from .inventory.reader import Inventory
from .report import Report
from .state import Outcome, state


def evaluate(scene: Scene) -> Report:
    settings_of(scene)
    view_layer = viewports.view_layer_of(scene)
    return _decide(view_layer, state.inventory_of(view_layer))[1]


def apply(scene: Scene, defer_measuring: bool = False, limit_loading: bool = False) -> Outcome:
    """Update a scene's viewport. The outcome says whether any work is left for a later call."""
    started = time.perf_counter()
    stamp_format(scene)
    view_layer = viewports.view_layer_of(scene)
    inventory = state.inventory_of(view_layer, defer_measuring)
    context, report = _decide(view_layer, inventory)
    update = Update(scene, view_layer, inventory, context, report, defer_measuring, limit_loading)
    with inventory.own_writes(view_layer):
        for feature in state.features:
            feature.present(update)
    seconds = time.perf_counter() - started
    outcome = Outcome(context, inventory.boxes, report, seconds, inventory.pending, update.loading)
    state.outcomes[scene.session_uid] = outcome
    return outcome


def refresh() -> None:
    """Read the scenes afresh, and update those that are applied."""
    _apply_again(state.applied_scenes())


@contextmanager
def restored() -> Iterator[None]:
    """Restore the applied scenes for the length of this block."""
    applied = state.applied_scenes()
    restore(applied)
    try:
        yield
    finally:
        _apply_again(applied)


def restore(scenes: Sequence[Scene]) -> None:
    """Undo `apply`, from the records in the file alone."""
    for feature in state.features:
        feature.restore(scenes)
    for scene in scenes:
        state.outcomes.pop(scene.session_uid, None)
    state.inventory = None


def suspend(blend: str) -> Callable[[], None]:
    """Restore every scene for saving to a file, without evaluating any. Returns the function that undoes that."""
    steps = [feature.suspend(blend) for feature in state.features]

    def resume() -> None:
        for step in steps:
            step()
        state.objects_changed()

    return resume


def _decide(view_layer: ViewLayer, inventory: Inventory) -> tuple[CameraContext, Report]:
    context, notes = decision.view_of(viewports.scene_of(view_layer), view_layer.depsgraph)
    return context, decision.decide(view_layer, inventory, context, notes, state.feature(CloudPoints).shown)


def _apply_again(scenes: list[Scene]) -> None:
    state.objects_changed()
    for scene in scenes:
        with suppress(InputError):
            apply(scene)
