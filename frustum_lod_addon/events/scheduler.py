"""When Live updates: after every change, once more when things have come to rest, and never in between.

The work runs in a timer. A modal operator gets no events while the user orbits, and blocks autosave while it runs.

Blender evaluates changes and works out a viewport's matrices after its timers have run, so Live hears of them a redraw
late, and each would be drawn twice. So Live looks ahead on each turn of Blender's loop, from any input until the next
rest. The length of a turn that draws is the time of a frame.
"""

import time
from collections.abc import Callable
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene, ViewLayer

from ..blender import editors, viewports
from ..blender.settings import settings_of
from ..core import InputError
from ..viewport import decision, updates
from ..viewport.inventory.reader import key_of
from ..viewport.inventory.versions import Input
from ..viewport.situation import Kept
from ..viewport.state import Outcome, state
from .timers import Timer

# How long things must be still before deferred measuring is done.
_REST_SECONDS = 0.25
_LOAD_SECONDS = 0.01
_SEARCH_SECONDS = 0.03
# Taking up new levels has the whole scene read again.
_SECONDS_BETWEEN_LEVELS = 5


@Timer
def update() -> float | None:
    if state.pause.is_on or not state.is_live:
        return None
    in_motion, scene, started = state.has_changed, bpy.context.scene, time.monotonic()
    before = state.outcomes.get(scene.session_uid)
    _notice_frame_end()
    if not in_motion and started < state.turn.rest_at:
        return state.turn.rest_at - started
    state.level_search.stop()
    make_levels.stop()
    state.governor.follow_mode(viewports.modes(scene))
    state.turn.awaits_frame = in_motion
    if in_motion and before and _is_idle(before):
        state.has_changed = False
        return _REST_SECONDS
    if not in_motion and state.inventory:
        state.inventory.note_rest()
    # Updates that this one sets off must not replace the timer while it runs.
    state.has_changed, state.problem = True, ""
    if (target := key_of(viewports.view_layer_of(scene))) != state.target:
        state.target = target
        updates.restore(list(bpy.data.scenes))
    try:
        outcome = updates.apply(scene, defer_measuring=in_motion, limit_loading=True)
        wait = _LOAD_SECONDS if outcome.loading else _REST_SECONDS if in_motion else None
        if in_motion and before and not outcome.report.clouds.choices:
            state.governor.note_update(outcome.report.load, outcome.seconds)
        elif not in_motion and state.governor.note_rest(outcome.report.load):
            wait = _LOAD_SECONDS
        if not before or _looks_different(outcome, before):
            viewports.redraw()
        elif not in_motion:
            viewports.redraw_sidebars()
    except InputError as error:
        # The camera may be back in a moment, so Live waits.
        state.problem, wait = str(error), None
        if scene.session_uid in state.outcomes:
            updates.restore([scene])
        viewports.redraw()
    state.has_changed = False
    if wait is None and not state.problem:
        make_levels.start(seconds=_LOAD_SECONDS)
    if in_motion:
        state.smaller_images.poll()
    state.turn.own_seconds += time.monotonic() - started
    _stay_alert()
    return wait


def _is_idle(last: Outcome) -> bool:
    """Whether an update could change nothing that is drawn. It then waits for the next rest."""
    report, is_same = last.report, state.target == key_of(bpy.context.view_layer)
    return (
        is_same
        and state.governor.has_given_up(report.load)
        and not (report.clouds.choices or report.kept[Kept.LINE].any())
    )


def _looks_different(new: Outcome, old: Outcome) -> bool:
    """Whether the viewport or our overlay does. A needless redraw costs a whole frame."""
    scene, settings = bpy.context.scene, settings_of(bpy.context.scene)
    is_elsewhere = not np.array_equal(new.context.view_projection, old.context.view_projection)
    if new.has_written or settings.show_bounds != "NONE" or (is_elsewhere and not decision.follows_viewports(scene)):
        return True
    texts = [(each.report.summary(), each.report.notes, each.loading) for each in (new, old)]
    return settings.show_readout and texts[0] != texts[1]


@Timer
def make_levels() -> float | None:
    """At rest: find the levels that are missing, a little at a time, and wait for those and for smaller images."""
    inventory, levels, view_layer = state.inventory, state.levels, bpy.context.view_layer
    if not (state.is_live and inventory and inventory.finder.is_automatic and inventory.key == key_of(view_layer)):
        return None
    # The search holds on to objects, so it must hear of any change first.
    view_layer.update()
    if state.has_changed or state.pause.is_on or viewports.modes(bpy.context.scene).full_render:
        return None
    with state.at_work(), inventory.own_writes(view_layer):
        if state.level_search.go_on(view_layer, inventory, levels, _SEARCH_SECONDS):
            return 0
    images, last = state.smaller_images, state.outcomes[bpy.context.scene.session_uid]
    due = levels.count_due + images.count_due
    levels.poll()
    images.poll()
    if due != levels.count_due + images.count_due:
        viewports.redraw_sidebars()
    is_time = time.monotonic() - last.finished_at > _SECONDS_BETWEEN_LEVELS
    has_images = images.version != last.images_version and (is_time or not images.count_due)
    if has_images or (inventory.finder.has_new_chains and (is_time or not levels.count_due)):
        update.start()
        return None
    return _REST_SECONDS if levels.count_due or images.count_due else None


def wake() -> None:
    """Have an update run before the next redraw."""
    if state.is_live:
        if not state.has_changed:
            update.stop()
        state.has_changed = True
        update.start()


def catch_up() -> None:
    """Make the update that is waiting for the timer, which may have had its turn before the next redraw."""
    if state.is_live and state.has_changed:
        update.stop()
        if (wait := update()) is not None:
            update.stop()
            update.start(seconds=wait)


def update_now() -> None:
    wake()
    catch_up()


def notice_change(is_in_script: Callable[[], bool]) -> None:
    """Call as Blender has evaluated a change. With no input and no script, no operator is under way."""
    wake()
    if needs_each_frame() and not (look_ahead.is_running or state.working or is_in_script()):
        catch_up()


def notice_input(may_open_menu: bool) -> None:
    """Call for an event that has got past all menus and modal operators."""
    state.menu_may_be_open = may_open_menu
    _stay_alert()


def notice_drawn(scene: Scene) -> None:
    if state.is_live and (outcome := state.outcomes.get(scene.session_uid)):
        state.turn.load = outcome.report.load.with_us


def notice_editors() -> None:
    """Call as an animation editor is drawn: that is the only sign that it lists other objects."""
    if state.is_live and _is_new_look("editors", editors.lists_unselected_animation(bpy.context.scene)):
        wake()


def notice_view(view_layer: ViewLayer, space: Any, region: Any) -> None:
    """Call as a viewport is drawn, or before: nothing else tells of an orbit, or of new shading."""
    if not state.is_live:
        return
    scene, view = viewports.scene_of(view_layer), region.data
    objects = key_of(view_layer), bool(space.local_view), space.use_local_collections
    if (key := (view.as_pointer(), "objects")) in state.views and state.views[key] != objects:
        state.read_again(Input.VISIBILITY)
    look = [viewports.modes(scene), viewports.shows_hidden_things(scene)]
    look += [scene.tool_settings.use_proportional_edit_objects, {each.session_uid for each in editors.open_images()}]
    if decision.follows_viewports(scene, for_clouds=True):
        look += [view.perspective_matrix.copy(), region.width, region.height, len(viewports.spaces(scene))]
    if _is_new_look(key, objects) | _is_new_look(view.as_pointer(), look):
        wake()


def is_applied() -> bool:
    return state.is_live and bpy.context.scene.session_uid in state.outcomes


def needs_each_frame() -> bool:
    outcome = state.outcomes.get(bpy.context.scene.session_uid)
    return state.is_live and outcome is not None and outcome.report.needs_each_frame


@Timer
def look_ahead() -> float | None:
    turn, started = state.turn, time.monotonic()
    if turn.started and turn.load:
        state.governor.times.note(max(started - turn.started - turn.own_seconds, 1e-4), *turn.load)
    _notice_frame_end()
    turn.started, turn.own_seconds, turn.load = 0, 0, None
    if not is_applied() or bpy.context.window_manager.is_interface_locked:
        return None
    view_layer = bpy.context.view_layer
    view_layer.update()
    for space, region in viewports.ahead_of_drawing(bpy.context.scene):
        notice_view(view_layer, space, region)
    catch_up()
    if editors.running_operators() or any(window.screen.is_animation_playing for window in editors.windows()):
        notice_input(may_open_menu=False)
    if not ((state.menu_may_be_open and needs_each_frame()) or time.monotonic() < state.alert_until):
        return None
    turn.started = started * look_ahead.is_running
    return 0


def _notice_frame_end() -> None:
    if state.turn.awaits_frame and state.turn.load:
        state.turn.awaits_frame = False
        state.alert_until = state.turn.rest_at = time.monotonic() + _REST_SECONDS


def _stay_alert() -> None:
    if is_applied():
        state.alert_until = time.monotonic() + _REST_SECONDS
        look_ahead.start()


def _is_new_look(key: object, look: object) -> bool:
    before, state.views[key] = state.views.get(key), look
    return before != look
