"""Step through the frames of each chunk, and record how large everything gets on screen."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene

from .. import lines
from ..blender import bulk, camera, instances, measure, nodes
from ..blender.settings import settings_of
from ..clouds import streaming
from ..core import OUTSIDE, CameraContext, sight
from ..core.arrays import Array, stretches
from ..core.boxes import Boxes
from ..jobs.progress import Progress
from ..levels import eligibility, fingerprint
from ..scatters import ownership
from . import render_depsgraph

_READS_OBJECTS = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}


@dataclass
class Shot:
    """One chunk. The arrays have a row for each object, with the most pixels that a unit of its mesh covers."""

    frames: range
    in_view: Array  # -1 if it never is
    off_screen: Array
    contexts: dict[int, CameraContext] = field(default_factory=dict)  # by frame
    clouds: list[streaming.View] = field(default_factory=list)
    spans: dict[str, dict[int, Array]] = field(default_factory=dict)  # of marked lines, by object and frame
    instances: Counter[str] = field(default_factory=Counter)  # of our modifier, on the first frame: count, triangles


@dataclass(frozen=True)
class ModifierResult:
    """What an object's modifiers give in a render."""

    key: str
    mesh: Mesh
    materials: tuple[Any, ...]


class ShotReader:
    def __init__(self, scene: Scene, chunks: list[range]) -> None:
        self.objects: list[Any] = sorted(bpy.data.objects, key=lambda obj: obj.session_uid)
        self.shots = [Shot(frames, np.full(len(self.objects), -1.0), np.zeros(len(self.objects))) for frames in chunks]
        self.needed: set[Any] = set()  # every object that the render evaluates
        self.results: dict[Any, ModifierResult] = {}
        self.changing: set[Any] = set()  # objects whose result differs between frames or view layers
        self.scatterers: set[Any] = set()
        self._scene, self._marked = scene, lines.marked_objects(scene)
        self._uids = np.array([obj.session_uid for obj in self.objects])
        instanced = list(map(instances.collection_of, self.objects))
        self._collections = list(set(filter(None, instanced)))
        numbers = {collection: number for number, collection in enumerate(self._collections)}
        self._instanced = np.array([numbers.get(collection, -1) for collection in instanced])
        self._copies: dict[str, Any] = {}
        self._listed_names: list[str] = []  # the depsgraph's objects, as last read
        self._listed_rows: Array = np.empty(0, np.int64)
        # The depsgraph does not list these, though their instances render.
        self._unlisted = [o for o in self.objects if o.instance_collection and not o.show_instancer_for_render]

    def read(self, progress: Progress) -> None:
        scene = self._scene
        total = sum(len(shot.frames) for shot in self.shots) * sum(layer.use for layer in scene.view_layers)
        steps = iter(range(total))

        def look(depsgraph: Depsgraph, set_time: render_depsgraph.SetTime) -> None:
            modified = self._modified(depsgraph)
            for shot in self.shots:
                for frame in shot.frames:
                    progress(next(steps, total) / total, f"Looking at frame {frame}")
                    set_time(frame)
                    # A cut does not happen while the shutter is open.
                    eye = camera.active_camera(scene)
                    self._note_frame(shot, frame, depsgraph)
                    self._note_results(modified, depsgraph)
                    for offset in filter(None, render_depsgraph.shutter(scene)):
                        set_time(frame + offset)
                        self._note_sizes(shot, eye, depsgraph)
                        self._note_results(modified, depsgraph)

        frame, subframe, active = scene.frame_current, scene.frame_subframe, scene.camera
        scene.frame_set(self.shots[0].frames[0])
        camera.from_scene(scene, bpy.context.evaluated_depsgraph_get())
        render_depsgraph.each_view_layer(scene, look)
        scene.camera = active
        scene.frame_set(frame, subframe=subframe)

    def _modified(self, depsgraph: Depsgraph) -> list[Any]:
        """The objects whose modifiers may give one steady mesh."""
        self.needed.update(obj for obj in self.objects if obj.evaluated_get(depsgraph).is_evaluated)
        self._listed_names, self._listed_rows = [], np.empty(0, np.int64)
        objects = [obj for obj in self.objects if is_modified(obj) and obj.evaluated_get(depsgraph).is_evaluated]
        self.scatterers.update(filter(_may_scatter, objects))
        objects = [obj for obj in objects if obj not in self.scatterers]
        if doubtful := {obj for obj in objects if any(modifier.type == "NODES" for modifier in obj.modifiers)}:
            # Blender does not say which member of an instanced collection an instance comes from.
            self.scatterers |= doubtful.intersection(instances.owners_in(depsgraph))
            self.scatterers |= doubtful.intersection(obj for group in self._collections for obj in group.all_objects)
        return [obj for obj in objects if obj not in self.scatterers and not eligibility.of_object(obj)]

    def _note_frame(self, shot: Shot, frame: int, depsgraph: Depsgraph) -> None:
        context = shot.contexts[frame] = camera.from_scene(self._scene, depsgraph)
        self._note_sizes(shot, camera.active_camera(self._scene), depsgraph)
        if frame == shot.frames[0] and (culled := set(ownership.objects_in(self._scene.objects))):
            triangles = [
                measure.counts_of(each.object.data)[measure.TRIANGLES]
                for _, each in instances.generated_by(culled, depsgraph)
            ]
            shot.instances |= Counter(count=len(triangles), triangles=sum(triangles))
        shot.clouds.append((context, streaming.placements_in(depsgraph)))
        for obj, spans in lines.spans_in(self._marked, context, depsgraph).items():
            if obj.evaluated_get(depsgraph).is_evaluated:
                shot.spans.setdefault(obj.name_full, {})[frame] = spans

    def _note_results(self, objects: list[Object], depsgraph: Depsgraph) -> None:
        for obj in (obj for obj in objects if obj not in self.changing):
            evaluated = obj.evaluated_get(depsgraph)
            key = fingerprint.of(bulk.mesh_of(evaluated))
            if obj in self.results:
                if self.results[obj].key != key:
                    self.changing.add(obj)
                continue
            if key not in self._copies:
                self._copies[key] = bulk.copy_of(evaluated, depsgraph)
            self.results[obj] = ModifierResult(key, self._copies[key], bulk.materials_of(evaluated))

    def _note_sizes(self, shot: Shot, eye: Any, depsgraph: Depsgraph) -> None:
        context, blur = camera.from_scene(self._scene, depsgraph, eye), camera.lens_blur(eye, depsgraph)
        objects = depsgraph.objects
        matrices = bulk.read(objects, "matrix_world", np.float32, 4, 4).transpose(0, 2, 1).astype(np.float64)
        bounds = measure.bounds_from_corners(bulk.read(objects, "bound_box", np.float32, 8, 3))
        if (names := objects.keys()) != self._listed_names:
            self._listed_names, self._listed_rows = names, self._rows_of(objects)
        rows = self._listed_rows
        if unlisted := [each for obj in self._unlisted if (each := obj.evaluated_get(depsgraph)).is_evaluated]:
            rows, bounds = np.r_[rows, self._rows_of(unlisted)], np.r_[bounds, np.zeros((len(unlisted), 2, 3))]
            matrices = np.r_[matrices, [obj.matrix_world for obj in unlisted]]
        for each, boxes, stretch in self._placed(rows, bounds, matrices, depsgraph):
            seen = sight.look(context, boxes, settings_of(self._scene).margin)
            with np.errstate(invalid="ignore"):
                scales, outside = np.nan_to_num(seen.scales * stretch, nan=np.inf), seen.states == OUTSIDE
            if blur[0]:
                outside &= ~sight.blurred_into_view(context, boxes, *blur)
            np.maximum.at(shot.in_view, each[~outside], scales[~outside])
            np.maximum.at(shot.off_screen, each[outside], scales[outside])

    def _rows_of(self, evaluated: Iterable[Object]) -> Array:
        return np.searchsorted(self._uids, [obj.original.session_uid for obj in evaluated])

    def _placed(
        self, rows: Array, bounds: Array, matrices: Array, depsgraph: Depsgraph
    ) -> Iterator[tuple[Array, Boxes, Array]]:
        """The rows, boxes and scales of these objects, then of the members of the collections that they instance."""
        yield rows, Boxes.placed(bounds, matrices), stretches(matrices)
        instanced = self._instanced[rows]
        placements = {self._collections[n]: matrices[instanced == n] for n in np.unique(instanced[instanced >= 0])}
        for members, placed in instances.members(placements, depsgraph):
            own_bounds = np.tile([measure.own_bounds(obj) for obj in members], (len(placed), 1, 1))
            flat = placed.reshape(-1, 4, 4)
            yield np.tile(self._rows_of(members), len(placed)), Boxes.placed(own_bounds, flat), stretches(flat)


def is_modified(obj: Object) -> bool:
    return obj.type == "MESH" and any(modifier.show_render for modifier in obj.modifiers)


def _may_scatter(obj: Object) -> bool:
    """Whether it may draw more than its own mesh, on some frame."""
    return bool(obj.particle_systems or obj.instance_type != "NONE") or any(
        node.bl_idname in _READS_OBJECTS for group in nodes.groups_of(obj) for node in nodes.within(group)
    )
