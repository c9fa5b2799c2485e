"""Give each rendered frame its own lines and points, whatever the viewport shows."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

import bpy
from bpy.types import Depsgraph, Mesh, Scene

from .. import lines
from ..bake import render_depsgraph
from ..blender import camera, viewports
from ..blender.undoable import put
from ..clouds import display, record, streaming
from ..core import InputError
from ..points.remote import Url, without_waiting
from ..viewport.inventory.reader import key_of
from ..viewport.state import state
from . import scheduler, timers

_failed, _lacking = ExitStack(), list[str]()


def begin(scene: Scene) -> None:
    """Blender notes the path of a still before it sets up the frame, so its points are fetched now."""
    _lacking.clear()
    if not scene.render.is_movie_format:
        _fetch_ahead(scene)


def begin_frame(scene: Scene) -> None:
    """A movie's file is open already. So it is ended by taking its cameras away, before the frame or else after it."""
    state.ready_to_render.clear()
    _failed.close()
    if scene.render.is_movie_format:
        _fetch_ahead(scene)
        for owner in (scene, *scene.timeline_markers) if _lacking else ():
            put(_failed, owner, camera=None)


def _fetch_ahead(scene: Scene) -> None:
    if bpy.app.is_job_running("RENDER") or not (_are_served(record.meshes()) and camera.active_camera(scene)):
        return
    (view_layer := viewports.view_layer_of(scene)).update()
    view = camera.from_scene(scene, view_layer.depsgraph), streaming.placements_in(view_layer.depsgraph)
    if problems := _with_points(scene, view, lambda plan: [each.stream.load(each.rows) for each in plan.choices]):
        _fail(scene, problems[0])


def prepare(scene: Scene, depsgraph: Depsgraph) -> None:
    """Set up a frame once. Motion blur then steps through subframes, and the geometry must hold still."""
    key = key_of(depsgraph.view_layer)
    if key in state.ready_to_render or scene.render.engine == render_depsgraph.ENGINE:
        return
    state.ready_to_render.add(key)
    marked, clouds = lines.marked_objects(scene), streaming.placements_in(depsgraph)
    if not ((marked or clouds) and camera.active_camera(scene)):
        return
    state.changed_by_render.add(scene.session_uid)
    context = camera.from_scene(scene, depsgraph)
    lines.clip(marked, context, depsgraph, write=True)
    for obj in clouds:
        display.follow_material(obj)
    problems = _with_points(scene, (context, clouds), lambda plan: streaming.show(plan, {}, renders=True))
    if problems and _are_served(obj.data for obj in clouds):
        _fail(scene, problems[0])
    for problem in problems:
        print(f"Frustum LOD: {problem}. It is left out of the render", file=sys.stderr)


def _with_points(scene: Scene, view: streaming.View, use: Callable[[streaming.Plan], object]) -> list[str]:
    """Use the points that a render of this view needs. Returns what has gone wrong."""
    try:
        use(plan := streaming.for_render(scene, [view]))
    except InputError as error:
        return [str(error)]
    return plan.problems


def _are_served(meshes: Iterable[Mesh]) -> bool:
    return any(isinstance(record.paths_of(mesh)[0], Url) for mesh in meshes)


def _fail(scene: Scene, problem: str) -> None:
    """No handler can cancel a render. But Blender ends one that it cannot save, with an error that names the path."""
    state.problem = f"The render lacks points. {problem}"
    _lacking.append(problem)
    if scene.render.is_movie_format:
        print(
            f"Frustum LOD could not fetch points, and ends the movie by taking its camera: {problem}", file=sys.stderr
        )
    else:
        put(_failed, scene.render, filepath=f"{__file__}/Frustum LOD could not fetch the points of this frame")


def finish() -> None:
    """Give the viewport its own lines and points back. On the render's thread, that is left to `follow_state`."""
    state.ready_to_render.clear()
    _failed.close()
    if not bpy.app.is_job_running("RENDER"):
        _back_to_viewport()


def follow_state() -> None:
    """Call on the main thread, as a viewport is drawn or updated. No other thread may start a timer."""
    timers.recover_soon()
    if state.changed_by_render and not bpy.app.background:
        _back_to_viewport.start()


@timers.Timer
def _back_to_viewport() -> None:
    if state.changed_by_render:
        state.features.clouds.release(record.meshes())
    for scene in [scene for scene in bpy.data.scenes if scene.session_uid in state.changed_by_render]:
        if outcome := state.outcomes.get(scene.session_uid):
            view_layer = viewports.view_layer_of(scene)
            lines.clip(lines.marked_objects(scene), outcome.context, view_layer.depsgraph, write=True)
            if not state.is_live:
                # What a server has not sent leaves the preview in place.
                with suppress(InputError), without_waiting():
                    streaming.show(outcome.report.clouds, state.features.clouds.shown)
            scheduler.wake()
        else:
            state.features.lines.restore([scene])
    state.changed_by_render.clear()
