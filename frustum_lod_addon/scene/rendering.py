"""Give each rendered frame its own lines, whatever the viewport shows."""

from typing import Any

import bpy

from . import camera, lines, live, updating, viewports

# The scenes and view layers that are ready for the frame being rendered. Motion blur steps through
# subframes after that, and the geometry must hold still through them.
_ready: set[tuple[int, str]] = set()
_changed_scenes: set[int] = set()


def begin_frame() -> None:
    _ready.clear()


def prepare(scene: Any, depsgraph: bpy.types.Depsgraph) -> None:
    key = (scene.session_uid, depsgraph.view_layer.name)
    if key in _ready:
        return
    _ready.add(key)
    marked = lines.marked_objects(scene)
    if marked and camera.active_camera(scene):
        _changed_scenes.add(scene.session_uid)
        lines.clip(marked, camera.from_scene(scene, depsgraph), depsgraph, write=True)


def finish() -> None:
    """Called on the render's thread, when there is a window."""
    _ready.clear()
    if bpy.app.is_job_running("RENDER"):
        bpy.app.timers.register(_back_to_viewport)
    else:
        _back_to_viewport()


@live.guarded
def _back_to_viewport() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0.1
    for scene in [scene for scene in bpy.data.scenes if scene.session_uid in _changed_scenes]:
        if outcome := updating.outcomes.get(scene.session_uid):
            view_layer = viewports.view_layer_of(scene)
            lines.clip(lines.marked_objects(scene), outcome.context, view_layer.depsgraph, write=True)
        else:
            updating.rest_lines(scene)
    _changed_scenes.clear()
    return None
