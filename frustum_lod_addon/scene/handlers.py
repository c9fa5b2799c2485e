"""Blender's events, and what each means for the add-on."""

from collections.abc import Callable
from typing import Any

import bpy

from . import inventory, lines, live, nodes, rendering, selecting, undoing, updating
from .clouds import streaming
from .scatters import roles, twins

_after_saving: list[Callable[[], None]] = []


def _on_update(scene: Any, depsgraph: bpy.types.Depsgraph, new_frame: bool = False) -> None:
    if depsgraph.mode == "VIEWPORT" and not nodes.role_of(scene) and inventory.note(depsgraph, new_frame):
        if scene.session_uid in updating.outcomes and not new_frame:
            lines.follow_edits(depsgraph)
            if depsgraph.id_type_updated("SCENE"):
                selecting.notice(scene, depsgraph.view_layer)
        if not new_frame and depsgraph.id_type_updated("OBJECT") and roles.any_in_file():
            twins.follow({update.id.original for update in depsgraph.updates})
        live.wake()


def _on_frame(scene: Any, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode == "RENDER":
        rendering.prepare(scene, depsgraph)
    else:
        _on_update(scene, depsgraph, new_frame=True)


def _before_save(blend: str, _: Any) -> None:
    _after_saving.append(updating.suspend(blend))


def _after_save(*_: Any) -> None:
    while _after_saving:
        _after_saving.pop()()


def _before_load(*_: Any) -> None:
    live.halt()
    updating.forget()
    updating.outcomes.clear()
    streaming.forget()


def _restore_all(*_: Any) -> None:
    """An autosave holds the scene as it stood, and a file that fails to load leaves the old one open."""
    updating.restore(list(bpy.data.scenes))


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
        undo_pre=lambda *_: undoing.before(),
        redo_pre=lambda *_: undoing.before(),
        undo_post=lambda *_: undoing.after(),
        redo_post=lambda *_: undoing.after(),
        render_pre=lambda *_: rendering.begin_frame(),
        render_complete=lambda *_: rendering.finish(),
        render_cancel=lambda *_: rendering.finish(),
    ).items()
}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)
    # An add-on cannot reach the file's data while it is being enabled.
    bpy.app.timers.register(undoing.restore_idle)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    if bpy.app.timers.is_registered(undoing.restore_idle):
        bpy.app.timers.unregister(undoing.restore_idle)
