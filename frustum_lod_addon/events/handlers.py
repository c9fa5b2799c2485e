"""Blender's events, and what each means for the add-on."""

import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from .. import lines
from ..blender import editors, hiding, marks, settings, stored, undoable
from ..blender.settings import settings_of
from ..clouds import display, placement, record
from ..levels import cached
from ..scatters import level_objects, ownership, stand_ins
from ..viewport import updates
from ..viewport.features import instancers
from ..viewport.inventory.reader import key_of
from ..viewport.state import state
from . import (
    guards,
    light_render,
    live,
    migration,
    pauses,
    rendered_frames,
    scatter_modifiers,
    scheduler,
    setting_changes,
    snap_targets,
    timers,
    undo,
)
from .needs import Need

_ANIMATION_EDITORS = (bpy.types.SpaceDopeSheetEditor, bpy.types.SpaceGraphEditor, bpy.types.SpaceNLA)
_drawing = ExitStack()


def _on_update(scene: Scene, depsgraph: Depsgraph, new_frame: bool = False) -> None:
    if depsgraph.mode != "VIEWPORT" or marks.role_of(scene):
        return
    rendered_frames.follow_state()
    if not state.note_update(depsgraph, new_frame):
        return
    inventory = state.inventory
    if inventory and not state.working and inventory.key == key_of(depsgraph.view_layer):
        # A script may read the objects next. In the interface, Live's own update comes first.
        with state.at_work():
            inventory.enable_changed(depsgraph.view_layer, thorough=not state.is_live or _is_called_by_script())
    if scene.session_uid in state.outcomes and not (state.is_live or state.working):
        changed = (each for each in depsgraph.updates if each.is_updated_transform or each.is_updated_geometry)
        updates.give_back(depsgraph.view_layer, {each.id.original.session_uid for each in changed})
    if scene.background_set:
        updates.restore_backgrounds(scene)
    if scene.session_uid in state.outcomes and not new_frame:
        lines.follow_edits(depsgraph)
    is_object_edit = not new_frame and depsgraph.id_type_updated("OBJECT")
    if is_object_edit and any(marks.with_role(bpy.data.node_groups, ownership.PART)):
        level_objects.follow({update.id.original for update in depsgraph.updates})
    if depsgraph.id_type_updated("COLLECTION"):
        guards.follow()
        scatter_modifiers.notice_structure()
    scheduler.notice_change(lambda: new_frame or _is_called_by_script())


def _on_draw() -> None:
    context: Any = bpy.context
    _add_handlers()
    scheduler.notice_view(context.view_layer, context.space_data, context.region)
    scheduler.notice_drawn(context.scene)
    scatter_modifiers.notice_shading()
    rendered_frames.follow_state()
    snap_targets.follow_view(display.visible_in(context))


def _is_called_by_script() -> bool:
    """Whether any Python code but ours is on the stack."""
    ours = __name__.rsplit(".", 2)[0]
    return any(not frame.f_globals.get("__name__", "").startswith(ours) for frame, _ in traceback.walk_stack(None))


def _run_last(event: str) -> None:
    """Only the last handler is told of what the others have changed."""
    handlers = getattr(bpy.app.handlers, event)
    if _HANDLERS[event] in handlers[:-1]:
        handlers.remove(_HANDLERS[event])
        handlers.append(_HANDLERS[event])


def _before_frame(_scene: Scene, _: Any) -> None:
    if not state.outcomes or bpy.app.is_job_running("RENDER"):
        return
    _run_last("frame_change_post")
    # A playblast that a button has started, with no key or menu to tell of it.
    if "render.opengl" in editors.running_operators():
        pauses.begin(Need.SCENE)


def _before_update(*_: Any) -> None:
    if state.outcomes:
        _run_last("depsgraph_update_post")


def _on_frame(scene: Scene, depsgraph: Depsgraph) -> None:
    if depsgraph.mode == "RENDER":
        rendered_frames.prepare(scene, depsgraph)
    else:
        _on_update(scene, depsgraph, new_frame=True)


def _before_save(blend: str, _: Any) -> None:
    light_render.put_back()
    ownership.sweep()
    cached.keep_out_of_file()
    scenes = [scene for scene in bpy.data.scenes if state.is_live or scene.is_property_set("frustum_lod")]
    for saved in map(settings_of, filter(stored.is_local, scenes)):
        # Any write would have Cycles start again.
        if not state.is_live:
            saved.property_unset("saved_live")
        elif not saved.saved_live:
            saved.saved_live = True
    updates.suspend(blend)


def _before_load(*_: Any) -> None:
    light_render.put_back()
    live.halt()
    state.forget()
    state.reset()


def _restore_all(*_: Any) -> None:
    """An autosave holds the scene as it stood, and a file that fails to load leaves the old one open."""
    updates.put_away(list(bpy.data.scenes))
    pauses.settle_scatters()


def _listen() -> None:
    """These changes do not update the depsgraph, and the next redraw or the next move must not miss them."""
    bpy.msgbus.clear_by_owner(_HANDLERS)
    listeners: dict[Any, Any] = {bpy.types.RegionView3D: scheduler.look_ahead, bpy.types.View3DShading: _on_shading}
    listeners[bpy.types.ToolSettings, "use_proportional_edit_objects"] = scheduler.update_now
    for key, listener in listeners.items():
        bpy.msgbus.subscribe_rna(key=key, owner=_HANDLERS, args=(listener,), notify=_call)


def _on_shading() -> None:
    """Cycles must find the scene whole as it starts."""
    before = state.modes
    scatter_modifiers.notice_shading()
    if state.modes != before:
        pauses.settle_scatters()
        scheduler.update_now()
    scheduler.look_ahead()


def _call(listener: Callable[[], Any]) -> None:
    """Blender wants a plain function that returns nothing."""
    listener()


def _after_load(*_: Any) -> None:
    _restore_all()
    guards.follow()
    # Loading a file ends all subscriptions.
    _listen()
    migration.migrate()
    # In the background nothing is drawn, and a script expects the file as it was saved.
    if not bpy.app.background and settings_of(bpy.context.scene).saved_live:
        live.start_soon()


def _after_import(*_: Any) -> None:
    """A library that a script wrote, or an autosave, may hold objects that were held back."""
    unapplied = [scene for scene in bpy.data.scenes if scene.session_uid not in state.outcomes]
    with state.at_work():
        instancers.remove(unapplied)
        stand_ins.remove(unapplied)
        hiding.restore(unapplied)
    if record.meshes():
        placement.follow(bpy.context.scene, filter(marks.is_cloud, bpy.context.scene.objects))
    # Only now, or an appended cloud would be taken to go by this scene's origin already.
    with state.at_work():
        migration.migrate()


@timers.Timer
def _after_enabling() -> None:
    """An add-on cannot reach the file's data while it is being enabled."""
    migration.migrate()
    updates.restore([scene for scene in bpy.data.scenes if scene.session_uid not in state.outcomes])


def _for_blender(handler: Callable[..., None]) -> Any:
    guarded = timers.guarded(handler)
    # Blender passes as many arguments as a handler names, or one if it cannot tell.
    return bpy.app.handlers.persistent(lambda first=None, second=None: guarded(first, second))


_HANDLERS = {
    event: _for_blender(handler)
    for event, handler in dict[str, Callable[..., None]](
        depsgraph_update_post=_on_update,
        frame_change_post=_on_frame,
        save_pre=_before_save,
        save_post=lambda *_: updates.resume(),
        save_post_fail=lambda *_: updates.resume(),
        load_pre=_before_load,
        load_post=_after_load,
        blend_import_post=_after_import,
        depsgraph_update_pre=_before_update,
        frame_change_pre=_before_frame,
        load_post_fail=_restore_all,
        undo_pre=lambda *_: undo.before(),
        redo_pre=lambda *_: undo.before(),
        undo_post=lambda *_: undo.after(),
        redo_post=lambda *_: undo.after(),
        render_init=lambda scene, *_: rendered_frames.begin(scene),
        render_pre=lambda scene, *_: rendered_frames.begin_frame(scene),
        render_complete=lambda *_: rendered_frames.finish(),
        render_cancel=lambda *_: rendered_frames.finish(),
    ).items()
    if hasattr(bpy.app.handlers, event)  # Blender 4.2 has no event for imports
}


def _add_handlers() -> None:
    """Another add-on may have cleared a list of them. Nothing that was read can then be trusted."""
    for event, handler in _HANDLERS.items():
        if handler not in (handlers := getattr(bpy.app.handlers, event)):
            handlers.append(handler)
            state.inventory = None
            scheduler.wake()


def register() -> None:
    settings.reactions.update(setting_changes.REACTIONS)
    _add_handlers()
    for editor in _ANIMATION_EDITORS:
        undoable.draw_in_editor(_drawing, editor, timers.guarded(scheduler.notice_editors))
    undoable.draw_in_editor(_drawing, bpy.types.SpaceView3D, timers.guarded(_on_draw))
    _listen()
    state.before_work, state.after_work = _add_handlers, guards.follow
    _after_enabling.start()
    if hasattr(bpy.data, "meshes"):
        migration.migrate()


def unregister() -> None:
    light_render.put_back()
    state.before_work = lambda: None
    for event, handler in _HANDLERS.items():
        with suppress(ValueError):
            getattr(bpy.app.handlers, event).remove(handler)
    _drawing.close()
    bpy.msgbus.clear_by_owner(_HANDLERS)
    for timer in timers.ALL:
        timer.stop()
