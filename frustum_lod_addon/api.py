"""The add-on from Python. Call `frustum_lod_addon.register()` first, unless the extension is enabled.

Input that cannot be used raises `InputError`, and changes nothing.
"""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import bpy

from . import lines
from .blender import arguments, lock_interface, marks, tags, viewports
from .blender.settings import settings_of
from .clouds import importing, surveying
from .core import CameraContext, InputError
from .events import live, pauses
from .events.needs import Need
from .jobs.processes import Series, WorkerCrash
from .jobs.progress import run_to_end
from .levels import cached, chains, generator
from .levels.reasons import Reason, in_words
from .points.options import Options
from .render import pipelines
from .render.baking import AUTOMATIC
from .scatters import modifiers
from .viewport import decision, optimizing, removing, updates
from .viewport.report import Report
from .viewport.state import state

__all__ = [
    "InputError",
    "Report",
    "WorkerCrash",
    "apply",
    "bake",
    "camera_context",
    "cull_instances",
    "evaluate",
    "export_points",
    "generate_levels",
    "import_points",
    "mark_lines",
    "optimize",
    "paused",
    "remove_all",
    "remove_levels",
    "remove_tags",
    "restore",
    "stream_points",
    "uncull_instances",
    "unmark_lines",
]


def camera_context(scene: bpy.types.Scene) -> CameraContext:
    """The view that the scene's `source` setting names, without the margin."""
    view_layer = viewports.view_layer_of(arguments.scene(scene))
    view_layer.update()
    return decision.view_of(scene, view_layer.depsgraph)[0]


def evaluate(scene: bpy.types.Scene) -> Report:
    """Report what `apply` would do, and change nothing."""
    updates.make_missing_levels(arguments.scene(scene))
    return updates.evaluate(scene)


def apply(scene: bpy.types.Scene) -> Report:
    """Run one whole update: tag the objects, hide the culled ones in the viewport, clip the lines, fill the clouds."""
    updates.make_missing_levels(arguments.scene(scene))
    report = updates.apply(scene).report
    # Only the update finds out what the scatters lack.
    return updates.apply(scene).report if state.levels.count_due and updates.make_missing_levels(scene) else report


def restore(scene: bpy.types.Scene) -> None:
    """Stop Live, bring back every object, and give the lines their originals. Tags stay."""
    arguments.scene(scene)
    live.halt()
    state.pause.scenes.discard(scene.session_uid)
    updates.put_away([scene])
    viewports.view_layer_of(scene).update()


def paused(scene: bpy.types.Scene) -> AbstractContextManager[None]:
    """Within this `with` block the scene is as the user made it, for a script that reads, selects or exports it."""
    return pauses.paused(Need.EXPORT, [arguments.scene(scene)])


def remove_tags(scene: bpy.types.Scene) -> None:
    """Restore the scene, and remove its `lod_level` tags too."""
    restore(scene)
    tags.remove(scene.objects)


def remove_all(scene: bpy.types.Scene) -> dict[str, int]:
    """Take everything of ours out of the scene's file, but for clouds and marked lines.

    Returns how many `tags`, `levels`, `modifiers`, `always_keep` marks and `settings` there were.
    """
    arguments.scene(scene)
    live.stop()
    pauses.stop()
    return removing.remove_all()


def mark_lines(objects: Iterable[bpy.types.Object], kind: str = "RAY", *, width: float | None = None) -> None:
    """Treat the loose edges and two-point splines of these objects as a SEGMENT, RAY or LINE each.

    `width` is in pixels. 0 leaves their thickness to the objects, and None keeps the present setting.
    """
    lines.mark(arguments.objects(objects), arguments.text(kind, "kind"), arguments.optional_number(width, "width"))


def unmark_lines(objects: Iterable[bpy.types.Object]) -> None:
    """Make these ordinary objects again, with their original ends."""
    lines.unmark(arguments.objects(objects))
    state.read_again()
    for scene in bpy.data.scenes:
        if not (lines.marked_objects(scene) or any(map(marks.is_cloud, scene.objects))):
            lock_interface.release(scene)


def import_points(
    scene: bpy.types.Scene,
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    unit: str = "AUTO",
    up: str = "Z",
    columns: str | None = None,
    crs: str | None = None,
) -> list[bpy.types.Object]:
    """Add point files, a folder of them or URLs to a scene as one streamed cloud, indexing files first if need be.

    `unit` is AUTO, as the files say, or METRES, FEET, US_FEET or MILLIMETRES. `up` is the files' vertical axis.
    `columns` says what those of a text file hold, as in "-,y,x,z,-". `crs` is the files' system, as in "EPSG:4326".
    The cloud holds a preview until `apply` or a render.
    """
    options = Options(
        arguments.text(unit, "unit"),
        arguments.text(up, "up").upper(),
        None if columns is None else arguments.text(columns, "columns"),
        None if crs is None else arguments.text(crs, "crs"),
    )
    index = importing.Indexing.for_scene(arguments.scene(scene), arguments.places(paths), options)
    return [importing.add(scene, index)]


def export_points(cloud: bpy.types.Object, path: str | os.PathLike[str]) -> int:
    """Write the cloud's crop and shown classes at full density, in survey coordinates, as LAS, LAZ or PLY.

    Returns the number of points.
    """
    [obj], target = arguments.objects([cloud]), arguments.path(path)
    bpy.context.view_layer.update()
    return surveying.start_export(obj, target).result()


def stream_points(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Object]:
    """Make a streamed cloud of each point cloud or vertex-only mesh. The originals stay, disabled."""
    originals = arguments.objects(objects)
    for obj in originals:
        importing.check_convertible(obj)
    return [importing.replace(obj, importing.write_out(obj)) for obj in originals]


def optimize(scene: bpy.types.Scene) -> dict[str, str]:
    """Switch automatic levels and occlusion on, and make the levels of all that the scene draws.

    Returns, by object name, why something stays at full detail.
    """
    reasons: dict[str, str] = {}
    view_layer = viewports.view_layer_of(arguments.scene(scene))
    with updates.restored():
        run_to_end(optimizing.optimize(view_layer, reasons))
    return reasons


def generate_levels(objects: Iterable[bpy.types.Object]) -> dict[str, str]:
    """Give each distinct mesh a chain of simpler ones, with measured errors. Meshes that have one keep it.

    It also takes what collection instances and particles place. Returns, by object name, why a mesh got none.
    """
    skipped: dict[str, Reason] = {}
    run_to_end(generator.generate(arguments.objects(objects), bpy.context.evaluated_depsgraph_get(), skipped))
    updates.refresh()
    return in_words(skipped)


def remove_levels(objects: Iterable[bpy.types.Object]) -> None:
    """Undo `generate_levels`, for these objects and for those that share their meshes.

    A scene that is left with no other mesh also stops making levels by itself.
    """
    generator.remove(chosen := arguments.objects(objects))
    for scene in bpy.data.scenes:
        if settings_of(scene).use_automatic_levels and not any(
            obj.type == "MESH" and not marks.role_of(obj) for obj in set(scene.objects).difference(chosen)
        ):
            settings_of(scene).use_automatic_levels = False
    updates.refresh()
    chains.sweep()
    cached.delete_meshes()


def cull_instances(objects: Iterable[bpy.types.Object]) -> dict[str, str]:
    """Give each scatter the "Frustum LOD Instances" modifier, or bring the one that it has up to date.

    Returns, by the name of an instanced object, why it is culled but has no levels.
    """
    skipped: dict[str, Reason] = {}
    scatters = arguments.objects(objects)
    with updates.restored():
        run_to_end(modifiers.add(scatters, bpy.context.view_layer, skipped))
    return in_words(skipped)


def uncull_instances(objects: Iterable[bpy.types.Object]) -> None:
    """Remove the modifier, and all that was made for it."""
    scatters = arguments.objects(objects)
    with updates.restored():
        modifiers.remove(scatters)


def bake(
    scene: bpy.types.Scene,
    path: str | os.PathLike[str],
    frames: range | None = None,
    *,
    chunk: int | str | None = None,
    memory: float | None = None,
    percent: int | None = None,
) -> dict[str, Any]:
    """Write a copy of the file that holds only the detail that these frames need, and renders without the add-on.

    With `chunk`, there is a file for each so many frames, and a JSON list of them. With `memory`, the picture
    loses as little as it can for the render to fit in so many bytes, above an empty render's. It is made for `percent`
    of the resolution, or else for the full size. Returns a summary.
    """
    length = chunk if chunk == AUTOMATIC else arguments.optional_count(chunk, "chunk")
    limits = length, arguments.optional_bytes(memory, "memory"), arguments.optional_count(percent, "percent")
    request = pipelines.Request(arguments.path(path), frames, *limits)
    return Series(pipelines.for_farm(arguments.scene(scene), request)).result()
