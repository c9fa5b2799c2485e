"""F12, from a bake: make one or reuse the last, have Blender render it, and take it away again."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from ..blender import unsaved_paint, viewports
from ..blender.snapshots import Snapshot
from ..core import InputError
from ..jobs.processes import Series
from ..render import baking, in_place, pipelines
from ..viewport.state import state
from .timers import Timer

_WORTH_SAVING = 0.1


@dataclass
class Bake:
    frames: range
    entry: dict[str, Any]
    made_of: Snapshot | None = None  # the scene as it was when its render ended


_last: dict[int, Bake] = {}  # by the session uid of the scene
_shown = ExitStack()


def reason_against(context: Any, use_viewport: bool) -> str | None:
    """Why the source must be rendered, as far as that is known without a bake."""
    space = context.space_data
    if use_viewport and getattr(space, "use_local_camera", False) and space.camera != context.scene.camera:
        return "this viewport has a camera of its own"
    if unsaved_paint.not_carried():
        return "a tiled or linked image has paint that is not saved"
    return in_place.reason_against(context.scene)


def start_bake(scene: Any, frames: range) -> Series | None:
    """None if the last one still holds."""
    last = _last.get(scene.session_uid)
    is_at_hand = last and last.frames == frames and Path(last.entry["path"]).exists()
    if is_at_hand and last.made_of and last.made_of.is_of(scene):
        return None
    _last.pop(scene.session_uid, None)
    shutil.rmtree(folder := Path(bpy.app.tempdir, f"frustum_lod_{scene.session_uid}"), ignore_errors=True)
    return Series(pipelines.bake(scene, pipelines.Request(folder / "bake.blend", frames)))


def note_bake(scene: Any, frames: range, summary: dict[str, Any]) -> None:
    _last[scene.session_uid] = Bake(frames, summary["files"][0])


def render(scene: Any, why_not: str | None, **options: Any) -> str:
    """Start Blender's own render: in its window if there is one. Returns what to tell the user."""
    if is_baked := not why_not:
        entry = _last[scene.session_uid].entry
        full, baked = (baking.baked_bytes(entry, each) for each in ("full", "baked"))
        why_not = "a bake would save under a tenth of its memory" if baked >= (1 - _WORTH_SAVING) * full else None
    _shown.callback(_note_end, scene, is_baked)
    try:
        with state.at_work():
            if not why_not:
                state.forget_scene()
                in_place.show(scene, Path(entry["path"]), _shown)
            bpy.ops.render.render("EXEC_DEFAULT" if bpy.app.background else "INVOKE_DEFAULT", **options)
    except RuntimeError as error:
        raise InputError(" ".join(str(error).removeprefix("Error: ").split())) from None
    finally:
        _wait.start() if bpy.app.is_job_running("RENDER") else put_back()
    if why_not:
        return f"Rendered the scene as it is, since {why_not}"
    return f"Rendered in about {baked / 2**20:,.0f} MB, from {full / 2**20:,.0f}"


def put_back() -> None:
    with state.at_work():
        _shown.close()


def _note_end(scene: Any, is_baked: bool) -> None:
    state.forget_scene()
    viewports.view_layer_of(scene).update()
    if is_baked and (last := _last.get(scene.session_uid)):
        last.made_of = Snapshot(scene)


def _when_done() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0
    put_back()
    return None


_wait = Timer(_when_done, waits_for_render=False)
