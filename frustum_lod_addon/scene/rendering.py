"""Give each rendered frame its own lines and points, whatever the viewport shows."""

import sys
from typing import Any

import bpy

from . import camera, lines, live, updating, viewports
from .baking import probe
from .clouds import display, record, streaming

# The scenes and view layers that are ready for the frame being rendered. Motion blur steps through
# subframes after that, and the geometry must hold still through them.
_ready: set[tuple[int, str]] = set()
_changed_scenes: set[int] = set()


def begin_frame() -> None:
    _ready.clear()


def prepare(scene: Any, depsgraph: bpy.types.Depsgraph) -> None:
    key = (scene.session_uid, depsgraph.view_layer.name)
    if key in _ready or scene.render.engine == probe.ENGINE:
        return
    _ready.add(key)
    marked, clouds = lines.marked_objects(scene), streaming.placements_in(depsgraph)
    if not ((marked or clouds) and camera.active_camera(scene)):
        return
    _changed_scenes.add(scene.session_uid)
    context = camera.from_scene(scene, depsgraph)
    lines.clip(marked, context, depsgraph, write=True)
    plan = streaming.for_render(scene, [(context, clouds)])
    for problem in plan.problems:
        print(f"Frustum LOD: {problem}. It is left out of the render", file=sys.stderr)
    for obj in clouds:
        display.follow_material(obj)
    streaming.show(plan, renders=True)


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
    if _changed_scenes:
        streaming.release(record.meshes())
    for scene in [scene for scene in bpy.data.scenes if scene.session_uid in _changed_scenes]:
        if outcome := updating.outcomes.get(scene.session_uid):
            view_layer = viewports.view_layer_of(scene)
            lines.clip(lines.marked_objects(scene), outcome.context, view_layer.depsgraph, write=True)
            streaming.show(outcome.report.clouds, hurry=live.state.running)
            live.wake()
        else:
            updating.rest_lines(scene)
    _changed_scenes.clear()
    return None
