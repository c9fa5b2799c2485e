"""One whole update: read, decide, present. And its reverse."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core import CameraContext, InputError
from ..core.boxes import Boxes
from . import camera, deciding, hiding, inventory, lines, presenting, stored, viewports, watching
from .clouds import display, record, streaming
from .report import Report
from .scatters import roles
from .standins import casting, layer


@dataclass(frozen=True, eq=False)
class Outcome:
    """The latest update of a scene. It holds no Blender data, so it is safe to keep."""

    context: CameraContext
    boxes: Boxes
    report: Report
    seconds: float
    pending: bool  # work that waits for a rest
    loading: bool  # work that goes on at once


# By the scene's session uid: the scenes that are applied now.
outcomes: dict[int, Outcome] = {}


def evaluate(scene: bpy.types.Scene) -> Report:
    stored.settings(scene)
    view_layer = viewports.view_layer_of(scene)
    current = inventory.of(scene, view_layer)
    return deciding.decide(view_layer, current, *deciding.view_of(scene, view_layer.depsgraph))


def apply(scene: bpy.types.Scene, hurry: bool = False, rationed: bool = False) -> Outcome:
    """In a hurry, measuring may be left for a later call. When rationed, so may loading. The outcome says so."""
    started = time.perf_counter()
    stored.stamp(scene)
    view_layer = viewports.view_layer_of(scene)
    current = inventory.of(scene, view_layer, hurry)
    context, notes = deciding.view_of(scene, view_layer.depsgraph)
    report = deciding.decide(view_layer, current, context, notes)
    with current.own_writes(view_layer):
        presenting.present(view_layer, current, report)
        marked = [current.survey.objects[row] for row in np.flatnonzero(current.survey.is_line)]
        if stored.settings(scene).paused:
            lines.restore(marked)
        else:
            lines.clip(marked, context, view_layer.depsgraph, write=True)
        for row in np.flatnonzero(current.survey.is_cloud):
            display.follow_material(current.survey.objects[row])
        loading = streaming.show(report.clouds, rationed)
    if not hurry:
        watching.watch(current)
    outcome = Outcome(context, current.boxes, report, time.perf_counter() - started, current.pending, loading)
    outcomes[scene.session_uid] = outcome
    return outcome


def refresh() -> None:
    """Read the scenes afresh, and update those that are applied."""
    inventory.resurvey()
    for scene in [scene for scene in bpy.data.scenes if scene.session_uid in outcomes]:
        with suppress(InputError):
            apply(scene)


@contextmanager
def aside() -> Iterator[None]:
    """Within, the scenes are as the user made them."""
    applied = [scene for scene in bpy.data.scenes if scene.session_uid in outcomes]
    restore(applied)
    try:
        yield
    finally:
        inventory.resurvey()
        for scene in applied:
            with suppress(InputError):
                apply(scene)


def restore(scenes: Sequence[bpy.types.Scene]) -> None:
    """Works from the records in the file alone."""
    watching.stop()
    layer.remove(scenes)
    hiding.restore(scenes)
    for scene in scenes:
        casting.layers.pop(scene.session_uid, None)
        outcomes.pop(scene.session_uid, None)
        rest_lines(scene)
    applied = [scene for scene in bpy.data.scenes if scene.session_uid in outcomes]
    if clouds := record.meshes():
        streaming.release(set(clouds) - {obj.data for scene in applied for obj in scene.objects})
    inventory.forget()


def rest_lines(scene: Any) -> None:
    """Lines get their originals back, and their ribbons face the scene camera."""
    marked = lines.marked_objects(scene)
    lines.restore(marked)
    depsgraph = viewports.view_layer_of(scene).depsgraph
    if marked and depsgraph:
        with suppress(InputError):
            lines.face(marked, camera.from_scene(scene, depsgraph))


def suspend(blend: str) -> Callable[[], None]:
    """Restore every scene for saving to a file, without evaluating any. Returns the function that undoes that."""
    layer.remove(list(bpy.data.scenes))
    roles.sweep()
    steps = [
        hiding.restore(list(bpy.data.scenes), notify=False),
        lines.restore(bpy.data.objects),
        streaming.suspend(blend),
    ]

    def resume() -> None:
        for step in steps:
            step()
        for each in casting.layers.values():
            each.rebuild()
        inventory.resurvey()

    return resume


def forget() -> None:
    """Undo and loading invalidate every reference to Blender's data."""
    inventory.forget()
    casting.layers.clear()
    watching.stop()
