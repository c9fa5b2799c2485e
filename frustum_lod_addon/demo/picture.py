"""A picture from above the scene, with each object in the colour of its level. It spoils the open scene."""

from pathlib import Path
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Scene

from .. import api, lines
from ..blender import bulk, instances
from ..core import CameraContext, palette
from ..core.boxes import CUBE_EDGES, CUBE_FACES
from ..scatters import ownership
from . import parts, valley

_SIZE = (1280, 800)


def render(scene: Scene, report: api.Report, path: Path) -> None:
    context = api.camera_context(scene)
    _freeze_lines(scene)
    _freeze_scatters(scene)
    api.restore(scene)
    _paint(scene, report)
    _frustum(context)

    overview = scene.camera = parts.add("Overview", bpy.data.cameras.new("Overview"), (92, -92, 92))
    parts.aim(overview, (-4, 0, -1))
    overview.data.lens = 40
    _legend(overview, report)

    scene.render.resolution_x, scene.render.resolution_y = _SIZE
    scene.render.filepath = str(path.absolute())
    scene.view_settings.view_transform = cast(Any, "Standard")
    scene.cycles.samples, scene.cycles.max_bounces = 6, 0
    bpy.ops.render.render(write_still=True)


def _freeze_lines(scene: Scene) -> None:
    """Show the rays as they are clipped for the scene's camera, not for the overview."""
    for obj in lines.marked_objects(scene):
        ends = bulk.positions(obj.data)[bulk.edge_vertices(obj.data)]
        _segments(obj.name, ends + np.array(obj.location), obj.active_material)
        bpy.data.objects.remove(obj)


def _freeze_scatters(scene: Scene) -> None:
    """Make an object of each instance that the scene's camera keeps, so that the overview shows those."""
    scatterers = ownership.objects_in(scene.objects)
    drawn = [
        (each.object.data.name, each.matrix_world.copy())
        for _, each in instances.generated_by(set(scatterers), bpy.context.evaluated_depsgraph_get())
    ]
    for name, matrix in drawn:
        parts.add("Instance", bpy.data.meshes[name]).matrix_world = matrix
    bpy.data.batch_remove(scatterers)


def _segments(name: str, ends: Any, surface: Any) -> None:
    edges = np.arange(2 * len(ends)).reshape(-1, 2).tolist()
    obj = parts.add(name, parts.mesh(name, ends.reshape(-1, 3).tolist(), edges, surface=surface))
    obj.visible_shadow = False
    surface.cycles.emission_sampling = "NONE"
    api.mark_lines([obj], "SEGMENT", width=2)


def _colour(level: int) -> list[float]:
    return palette.to_linear(palette.of_levels(np.array([level])))[0].tolist()


def _paint(scene: Scene, report: api.Report) -> None:
    surfaces = {level: parts.material(f"Level {level}", _colour(level)) for level in set(report.drawn_levels.tolist())}
    for name, entry in report.to_dict()["objects"].items():
        obj: Any = scene.objects.get(name)
        if obj is None or name == "Ground":
            continue
        for each in _made_real(obj) if obj.instance_collection else [obj]:
            each.material_slots[0].link = "OBJECT"
            each.material_slots[0].material = surfaces[entry["drawn_level"]]
    floor = scene.objects["Ground"]
    floor.data.materials[0] = parts.material("Floor", (0.025, 0.027, 0.032))
    floor.scale = [valley.RADIUS] * 3


def _made_real(instance: Any) -> list[Any]:
    """The members of a collection instance, as objects that can have a colour of their own."""
    members = [parts.add(each.name, each.data, each.location) for each in instance.instance_collection.objects]
    instance.instance_type = "NONE"
    for each in members:
        each.parent = instance
    return members


def _frustum(context: CameraContext) -> None:
    glass = parts.material("Planes", (0.2, 0.5, 1.0), glow=True, alpha=0.035)
    glass.cycles.emission_sampling = "NONE"
    planes = parts.mesh("Planes", context.corners.tolist(), faces=CUBE_FACES.tolist(), surface=glass)
    parts.add("Planes", planes).visible_shadow = False
    _segments("Edges", context.corners[CUBE_EDGES], parts.material("Edges", (0.6, 0.8, 1.0), glow=True))


def _legend(camera: Any, report: api.Report) -> None:
    levels, counts = np.unique(report.drawn_levels[report.shown], return_counts=True)
    rows = [(text, [1.0] * 3) for text in report.summary()]
    rows += [
        (f"{'Culled' if level < 0 else f'Level {level}'}: {count}", _colour(level))
        for level, count in zip(levels.tolist(), counts.tolist(), strict=True)
    ]
    for index, (text, colour) in enumerate(rows):
        letters: Any = bpy.data.curves.new("Legend", "FONT")
        letters.body, letters.size = text, 0.019
        letters.materials.append(parts.material("Legend", colour, glow=True))
        letters.materials[0].cycles.emission_sampling = "NONE"
        parts.add("Legend", letters, (-0.43, 0.25 - 0.021 * index, -1)).parent = camera
