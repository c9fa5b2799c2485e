"""Blender's events, and what each means for the add-on."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from .. import lines
from ..blender import marks, settings
from ..scatters import level_objects, ownership
from ..viewport import updates
from ..viewport.state import state
from . import live, rendered_frames, selection, setting_changes, undo


def _on_update(scene: Scene, depsgraph: Depsgraph, new_frame: bool = False) -> None:
    if depsgraph.mode == "VIEWPORT" and not marks.role_of(scene) and state.note_update(depsgraph, new_frame):
        if scene.session_uid in state.outcomes and not new_frame:
            lines.follow_edits(depsgraph)
            if depsgraph.id_type_updated("SCENE"):
                selection.notice(scene, depsgraph.view_layer)
        if not new_frame and depsgraph.id_type_updated("OBJECT") and ownership.any_in_file():
            level_objects.follow({update.id.original for update in depsgraph.updates})
        live.wake()


def _on_frame(scene: Scene, depsgraph: Depsgraph) -> None:
    if depsgraph.mode == "RENDER":
        rendered_frames.prepare(scene, depsgraph)
    else:
        _on_update(scene, depsgraph, new_frame=True)


def _before_save(blend: str, _: Any) -> None:
    ownership.sweep()
    state.after_saving.append(updates.suspend(blend))


def _after_save(*_: Any) -> None:
    while state.after_saving:
        state.after_saving.pop()()


def _before_load(*_: Any) -> None:
    live.halt()
    state.forget()
    state.reset()


def _restore_all(*_: Any) -> None:
    """An autosave holds the scene as it stood, and a file that fails to load leaves the old one open."""
    updates.restore(list(bpy.data.scenes))


def _for_blender(handler: Callable[..., None]) -> Any:
    guarded = live.guarded(handler)
    # Blender passes as many arguments as a handler names, or one if it cannot tell.
    return bpy.app.handlers.persistent(lambda first=None, second=None: guarded(first, second))


_HANDLERS = {
    event: _for_blender(handler)
    for event, handler in dict[str, Callable[..., None]](
        depsgraph_update_post=_on_update,
        frame_change_post=_on_frame,
        save_pre=_before_save,
        save_post=_after_save,
        save_post_fail=_after_save,
        load_pre=_before_load,
        load_post=_restore_all,
        load_post_fail=_restore_all,
        undo_pre=lambda *_: undo.before(),
        redo_pre=lambda *_: undo.before(),
        undo_post=lambda *_: undo.after(),
        redo_post=lambda *_: undo.after(),
        render_pre=lambda *_: rendered_frames.begin_frame(),
        render_complete=lambda *_: rendered_frames.finish(),
        render_cancel=lambda *_: rendered_frames.finish(),
    ).items()
}


def register() -> None:
    settings.reactions.update(setting_changes.REACTIONS)
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)
    # An add-on cannot reach the file's data while it is being enabled.
    bpy.app.timers.register(undo.restore_unapplied)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    if bpy.app.timers.is_registered(undo.restore_unapplied):
        bpy.app.timers.unregister(undo.restore_unapplied)
