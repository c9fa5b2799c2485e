"""When Live updates: after every change, once more when things have come to rest, and never in between.

The work runs in a timer. A modal operator gets no events while the user orbits, and blocks autosave while it runs.

Blender evaluates changes and works out a viewport's matrices after its timers have run, so Live hears of them a redraw
late. The margin covers that for the frustum, but nothing covers it for walls, or for the stand-in of a moving object.
While there are any, Live looks ahead on each turn of Blender's loop, from any input until the next rest.
"""

import time
from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import ViewLayer

from ..blender import editors, viewports
from ..core import InputError
from ..viewport import decision, updates
from ..viewport.inventory.reader import key_of
from ..viewport.state import state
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
    in_motion, scene = state.has_changed, bpy.context.scene
    state.level_search.stop()
    make_levels.stop()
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
    except InputError as error:
        # The camera may be back in a moment, so Live waits.
        state.problem, wait = str(error), None
        if scene.session_uid in state.outcomes:
            updates.restore([scene])
    state.has_changed = False
    if wait is None and not state.problem:
        make_levels.start(seconds=_LOAD_SECONDS)
    viewports.redraw()
    _stay_alert()
    return wait


@Timer
def make_levels() -> float | None:
    """At rest: find the levels that are missing, a little at a time, and wait for the process that makes them."""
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
    due = levels.count_due
    levels.poll()
    if due:
        viewports.redraw_sidebars()
    waited = time.monotonic() - state.outcomes[bpy.context.scene.session_uid].finished_at
    if inventory.finder.has_new_chains and (not levels.count_due or waited > _SECONDS_BETWEEN_LEVELS):
        update.start()
        return None
    return _REST_SECONDS if levels.count_due else None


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
        state.visibility_changed()
    look = [viewports.modes(scene), viewports.shows_hidden_things(scene)]
    look.append(scene.tool_settings.use_proportional_edit_objects)
    if decision.follows_viewports(scene, for_clouds=True):
        look += [view.perspective_matrix.copy(), region.width, region.height, len(viewports.spaces(scene))]
    if _is_new_look(key, objects) | _is_new_look(view.as_pointer(), look):
        wake()


def needs_each_frame() -> bool:
    outcome = state.outcomes.get(bpy.context.scene.session_uid)
    return state.is_live and outcome is not None and outcome.report.needs_each_frame


@Timer
def look_ahead() -> float | None:
    if not needs_each_frame() or bpy.context.window_manager.is_interface_locked:
        return None
    view_layer = bpy.context.view_layer
    view_layer.update()
    for _, area in viewports.areas(bpy.context.scene):
        for region in (region for region in area.regions if region.type == "WINDOW" and region.width > 1):
            region.data.update()
            notice_view(view_layer, area.spaces.active, region)
    catch_up()
    if editors.running_operators() or any(window.screen.is_animation_playing for window in editors.windows()):
        notice_input(may_open_menu=False)
    return 0 if state.menu_may_be_open or time.monotonic() < state.alert_until else None


def _stay_alert() -> None:
    if needs_each_frame():
        state.alert_until = time.monotonic() + _REST_SECONDS
        look_ahead.start()


def _is_new_look(key: object, look: object) -> bool:
    before, state.views[key] = state.views.get(key), look
    return before != look
