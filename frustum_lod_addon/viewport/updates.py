"""One whole update: read, decide, present. And its reverse."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from bpy.types import Scene, ViewLayer

from ..blender import hiding, viewports
from ..blender.relations import own_scenes
from ..blender.settings import settings_of, stamp_format
from ..clouds import placement
from ..core import InputError
from ..levels import cached
from ..points import stream
from . import decision
from .inventory.reader import key_of
from .report import Report
from .situation import Situation
from .state import Outcome, state


@state.at_work()
def evaluate(scene: Scene) -> Report:
    report = decision.decide(now := _situation(scene), state.features.clouds.shown)
    state.features.scatters.count(now, report)
    return report


@state.at_work()
def make_missing_levels(scene: Scene) -> bool:
    """At once, for a script. Returns whether any were made."""
    if not settings_of(scene).use_automatic_levels:
        return False
    inventory, version = state.inventory_of(view_layer := viewports.view_layer_of(scene)), state.levels.chains.version
    with inventory.own_writes(view_layer):
        state.level_search.finish(view_layer, inventory, state.levels)
    return version != state.levels.chains.version


@state.at_work()
@stream.loading_held()
def apply(scene: Scene, defer_measuring: bool = False, limit_loading: bool = False) -> Outcome:
    """Update a scene's viewport. The outcome says whether any work is left for a later call."""
    started = time.perf_counter()
    stamp_format(scene)
    restore_backgrounds(scene)
    now = _situation(scene, defer_measuring, limit_loading)
    if placement.follow(scene, now.inventory.table.objects_where(now.inventory.table.is_cloud)):
        now = _situation(scene, defer_measuring, limit_loading)
    notes, now.characters.unread = list(now.notes), []
    report = decision.decide(now, state.features.clouds.shown)
    writes = now.inventory.own_updates
    if now.characters.unread:
        with now.inventory.own_writes(now.view_layer):
            state.features.subdivision.bare_cages(now)
        now.notes = notes
        report = decision.decide(now, state.features.clouds.shown)
    with now.inventory.own_writes(now.view_layer):
        for feature in state.features:
            feature.present(now, report)
    boxes = now.inventory.parts().boxes.first(len(report.uids))
    seconds, has_written = time.perf_counter() - started, writes != now.inventory.own_updates
    outcome = Outcome(now.context, boxes, report, seconds, now.is_loading, has_written, state.smaller_images.version)
    state.outcomes[scene.session_uid] = outcome
    return outcome


@state.at_work()
def give_back(view_layer: ViewLayer, changed: set[int]) -> None:
    """Without Live, no update follows a change. So what a stand-in would now show wrongly is drawn as it is."""
    if uids := {uid for feature in state.features for uid in feature.give_back(view_layer, changed)}:
        hiding.bring_back(view_layer, [obj for obj in view_layer.objects if obj.session_uid in uids])
        if state.inventory and state.inventory.key == key_of(view_layer):
            state.inventory.note_brought_back(list(uids))


@state.at_work()
def refresh(scenes: list[Scene] | None = None) -> None:
    """Read afresh, and update the scenes that are applied, or these that were."""
    state.read_again()
    _apply_each(state.applied_scenes() if scenes is None else scenes)


def restore_backgrounds(scene: Scene) -> None:
    """What another camera has culled would be missing from this scene's view."""
    behind = [each for each in own_scenes(scene.background_set) if each.session_uid in state.outcomes]
    # A scene that is itself on show holds nothing back while it is a background.
    if behind := [each for each in behind if state.outcomes[each.session_uid].report.held_back]:
        restore(behind)


@contextmanager
def restored() -> Iterator[None]:
    """Restore the applied scenes for the length of this block."""
    applied = state.applied_scenes()
    restore(applied)
    try:
        yield
    finally:
        refresh(applied)


@state.at_work()
def restore(scenes: Sequence[Scene]) -> None:
    """Undo `apply`, from the records in the file alone."""
    for feature in state.features:
        feature.restore(scenes)
    for scene in scenes:
        state.outcomes.pop(scene.session_uid, None)
    state.forget_scene()


@state.at_work()
def put_away(scenes: Sequence[Scene]) -> None:
    """Restore for good. After a mere pause, the meshes of cached levels are needed again."""
    restore(scenes)
    cached.delete_meshes()
    if not state.outcomes:
        state.smaller_images.close()


@state.at_work()
def suspend(blend: str) -> None:
    """Restore every scene for saving to a file, without evaluating any, until `resume`."""
    state.level_search.stop()
    state.resuming.callback(lambda: _apply_each(state.applied_scenes()))
    for feature in state.features:
        feature.suspend(blend, state.resuming)


@state.at_work()
def resume() -> None:
    state.resuming.close()


def _situation(scene: Scene, in_motion: bool = False, is_live: bool = False) -> Situation:
    inventory = state.inventory_of(view_layer := viewports.view_layer_of(scene), in_motion)
    context, notes = decision.view_of(scene, view_layer.depsgraph)
    work = state.pause.is_on, state.is_live, state.reach, in_motion, is_live, state.governor
    made = state.levels, state.smaller_images, state.characters, state.features.scatters.triangles
    return Situation(scene, view_layer, inventory, context, notes, *work, *made)


def _apply_each(scenes: list[Scene]) -> None:
    """A scene that no longer can be applied, as without a camera, is left as it is."""
    for scene in scenes:
        with suppress(InputError):
            apply(scene)
