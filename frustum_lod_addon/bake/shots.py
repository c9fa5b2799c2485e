"""Step through the frames of each chunk, and record how large everything gets on screen."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene

from .. import lines
from ..blender import bulk, camera, instances, measure, nodes
from ..clouds import streaming
from ..core import CameraContext
from ..core.arrays import Array
from ..jobs.progress import Progress
from ..levels import conversion, eligibility, fingerprint
from ..scatters import ownership
from ..simplify.tiles import HUGE, Tiles
from . import render_depsgraph
from .parts import WHOLE, PartReader, Parts
from .poses import Poses
from .rays.lamps import Lamp
from .rays.surfaces import Surfaces
from .sizes import SizeReader

_READS_OBJECTS = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}


@dataclass
class Shot:
    """One chunk. The arrays have a row for each object. A scale is the most pixels that a unit of its mesh covers."""

    frames: range
    in_frame: Array
    scales: Array  # that the picture needs
    direct_scales: Array  # if the camera looked straight at it
    tile_scales: dict[int, Array] = field(default_factory=dict)  # of huge meshes, by row
    seen: list[tuple[Parts, Array]] = field(default_factory=list)  # at a few moments, with their scales
    contexts: dict[int, CameraContext] = field(default_factory=dict)  # by frame
    clouds: list[streaming.View] = field(default_factory=list)
    spans: dict[str, dict[int, Array]] = field(default_factory=dict)  # of marked lines, by object and frame
    instances: Counter[str] = field(default_factory=Counter)  # of our modifier, on the first frame: count, triangles

    def scale_of(self, rows: list[int], is_radiant: bool) -> float:
        """The largest of these objects'. A lamp's light goes with its area, so its distance counts wherever it is."""
        return float(max(self.scales[rows].max(), self.direct_scales[rows].max() if is_radiant else 0))


@dataclass(frozen=True)
class ModifierResult:
    """What an object's shape keys and modifiers give in a render."""

    key: str
    mesh: Mesh
    materials: tuple[Any, ...]


class ShotReader:
    def __init__(self, scene: Scene, chunks: list[range], poses: Poses, scattered: set[Any], suns: list[Lamp]) -> None:
        self.objects: list[Any] = sorted(bpy.data.objects, key=lambda obj: obj.session_uid)
        count = len(self.objects)
        self.shots = [Shot(frames, np.zeros(count, bool), np.zeros(count), np.zeros(count)) for frames in chunks]
        self.needed: set[Any] = set()  # every object that the render evaluates
        self.triangles = np.zeros(count, np.int64)  # of each one's mesh after its modifiers, on the first frame
        self.results: dict[Any, ModifierResult] = {}
        self.changing: set[Any] = set()  # objects whose result differs between frames or view layers
        self.scatterers: set[Any] = set()
        self.tiles: dict[int, Tiles] = {}  # of huge meshes, by row
        self._scene, self._marked, self._poses, self._suns = scene, lines.marked_objects(scene), poses, suns
        self.parts, self._tiles_of = PartReader(self.objects, scattered), cache(_tiles_of)
        self._copies: dict[str, Any] = {}

    def read(self, progress: Progress) -> None:
        scene = self._scene
        total = sum(len(shot.frames) for shot in self.shots) * sum(layer.use for layer in scene.view_layers)
        steps = iter(range(total))

        def look(depsgraph: Depsgraph, set_time: render_depsgraph.SetTime) -> None:
            modified = self._modified(depsgraph)
            self._note_results(modified, depsgraph)
            sizes = self._size_reader(depsgraph)
            for shot in self.shots:
                for frame in shot.frames:
                    progress(next(steps, total) / total, f"Looking at frame {frame}")
                    set_time(frame)
                    # A cut does not happen while the shutter is open.
                    eye = camera.active_camera(scene)
                    self._note_frame(shot, frame, depsgraph)
                    self._note_results(modified, depsgraph)
                    self._note_sizes(shot, sizes, eye, depsgraph, frame)
                    for offset in filter(None, render_depsgraph.shutter(scene)):
                        set_time(frame + offset)
                        self._note_results(modified, depsgraph)
                        self._note_sizes(shot, sizes, eye, depsgraph, frame + offset)

        with render_depsgraph.time_kept(scene):
            scene.frame_set(self.shots[0].frames[0])
            camera.from_scene(scene, bpy.context.evaluated_depsgraph_get())
            with self._poses.without_subdivision():
                render_depsgraph.each_view_layer(scene, look)

    def _size_reader(self, depsgraph: Depsgraph) -> SizeReader:
        """Counts the triangles and cuts the tiles first."""
        counts = np.zeros(len(self.objects), np.int64)
        changing = set()
        for row, obj in enumerate(self.objects):
            if obj.type != "MESH" or not (evaluated := obj.evaluated_get(depsgraph)).is_evaluated:
                continue
            counts[row] = bulk.triangle_count(evaluated.data)
            self.triangles[row] = max(self.triangles[row], counts[row])
            if is_modified(obj) or eligibility.of_object(obj):
                changing.add(obj)
            is_steady = obj in self.results or obj not in changing
            if counts[row] >= HUGE and is_steady and obj not in self.parts.scattered:
                self.tiles[row] = self._tiles_of(self.results[obj].mesh if obj in self.results else obj.data)
            # A cage is larger than what renders, and a scatter may hide its instances from the camera.
            if obj in self._poses.modifiers or obj in self.parts.scattered:
                counts[row] = 0
        return SizeReader(self._scene, self.objects, Surfaces(self.objects, counts, changing, depsgraph), self._suns)

    def _modified(self, depsgraph: Depsgraph) -> list[Any]:
        """The objects whose modifiers may give one steady mesh."""
        self.needed.update(obj for obj in self.objects if obj.evaluated_get(depsgraph).is_evaluated)
        self.parts.forget()
        objects = [obj for obj in self.objects if is_modified(obj) and obj.evaluated_get(depsgraph).is_evaluated]
        self.scatterers.update(filter(_may_scatter, objects))
        objects = [obj for obj in objects if obj not in self.scatterers]
        if doubtful := {obj for obj in objects if any(modifier.type == "NODES" for modifier in obj.modifiers)}:
            # Blender does not say which member of an instanced collection an instance comes from.
            self.scatterers |= doubtful & (instances.owners_in(depsgraph) | self.parts.scattered)
            self.scatterers |= doubtful.intersection(
                obj for group in self.parts.collections for obj in group.all_objects
            )
        return [obj for obj in objects if obj not in self.scatterers and not eligibility.of_object(obj)]

    def _note_frame(self, shot: Shot, frame: int, depsgraph: Depsgraph) -> None:
        context = shot.contexts[frame] = camera.from_scene(self._scene, depsgraph)
        self._poses.note(depsgraph)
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
            if obj in self.results and not obj.modifiers:
                continue
            evaluated = obj.evaluated_get(depsgraph)
            key = fingerprint.of(bulk.mesh_of(evaluated))
            if obj in self.results:
                if self.results[obj].key != key:
                    self.changing.add(obj)
                continue
            if key not in self._copies:
                self._copies[key] = bulk.copy_of(evaluated, depsgraph)
            self.results[obj] = ModifierResult(key, self._copies[key], bulk.materials_of(evaluated))

    def _note_sizes(self, shot: Shot, reader: SizeReader, eye: Any, depsgraph: Depsgraph, time: float) -> None:
        parts = self.parts.read(depsgraph, self.tiles)
        sizes, whole = reader.read(parts, eye, depsgraph), parts.tiles == WHOLE
        shot.in_frame[parts.rows[sizes.in_frame]] = True
        np.maximum.at(shot.scales, parts.rows[whole], sizes.needed[whole])
        np.maximum.at(shot.direct_scales, parts.rows[whole], sizes.direct[whole])
        for row, tiles in self.tiles.items():
            own = ~whole & (parts.rows == row)
            scales = shot.tile_scales.setdefault(row, np.zeros(len(tiles.bounds)))
            np.maximum.at(scales, parts.tiles[own], sizes.needed[own])
        if time in (shot.frames[0], shot.frames[len(shot.frames) // 2], shot.frames[-1]):
            shot.seen.append((parts[sizes.seen & whole], sizes.direct[sizes.seen & whole]))


def is_modified(obj: Object) -> bool:
    return obj.type == "MESH" and bool(bulk.mesh_of(obj).shape_keys or any(each.show_render for each in obj.modifiers))


def _tiles_of(mesh: Mesh) -> Tiles:
    return Tiles.of(conversion.to_arrays(mesh, (), with_shading=False))


def _may_scatter(obj: Object) -> bool:
    """Whether it may draw more than its own mesh, on some frame."""
    return bool(obj.particle_systems or obj.instance_type != "NONE") or any(
        node.bl_idname in _READS_OBJECTS for group in nodes.groups_of(obj) for node in nodes.within(group)
    )
