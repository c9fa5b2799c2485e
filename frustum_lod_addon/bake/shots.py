"""Step through the frames of a shot, and record how large everything gets on screen."""

import math
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene

from .. import lines
from ..blender import bulk, camera, hair, instances, nodes, scripts, shading
from ..blender.settings import settings_of
from ..blender.undoable import put
from ..clouds import streaming
from ..core import OUTSIDE, CameraContext, sight
from ..core.arrays import Array
from ..jobs.progress import Progress
from ..levels import conversion, eligibility, fingerprint
from ..simplify.tiles import HUGE, Tiles
from . import render_depsgraph, scatters
from .part_reader import PartReader
from .poses import Poses

_READS_OBJECTS = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}
LARGEST_SCALE = 1e12


@dataclass(frozen=True)
class ModifierResult:
    """What an object's shape keys and modifiers give in a render."""

    key: Any
    mesh: Mesh
    materials: tuple[Any, ...]


class Shot:
    """The frames of one baked file. Its tables have a row for each object, the world, and each tile of a huge mesh.

    A scale is the pixels that a unit of a thing's own mesh covers, or would if the camera turned to it.
    """

    def __init__(self, scene: Scene, frames: range, poses: Poses, scattered: set[Any], progress: Progress) -> None:
        self.frames = frames  # only the first, if nothing in the shot moves
        self.objects: list[Any] = sorted(bpy.data.objects, key=lambda obj: obj.session_uid)
        self.world_row = len(self.objects)
        self.scales: Array = np.zeros((len(frames), self.world_row + 1), np.float32)  # by frame and row
        self.in_frame: Array = np.zeros(self.scales.shape, bool)
        self.diameters: Array = np.r_[np.zeros(self.world_row), math.tau]  # in each one's own units
        self.stretches: Array = np.zeros(self.world_row + 1)  # the most world units that one of those is
        self.triangles = np.zeros(self.world_row, np.int64)  # of each object's mesh, after its modifiers
        self.hair: dict[tuple[int, str], hair.Strands] = {}  # by row and particle system
        self.cameras: dict[int, Any] = {}  # by frame, as are the next two
        self.contexts: dict[int, CameraContext] = {}
        self.tile_boxes: dict[int, tuple[Array, Array, Array]] = {}  # their rows, and lowest and highest corners
        self.tiles: dict[int, Tiles] = {}  # by the row of their object
        self.first_tile_rows: dict[int, int] = {}
        self.placed: tuple[Array, Array] = np.empty(0), np.empty(0)  # the rows and matrices of the parts, at first
        self.clouds: list[streaming.View] = []
        self.spans: dict[str, dict[int, Array]] = {}  # of marked lines, by object and frame
        self.instances: Counter[str] = Counter()  # of our modifier, on the first frame: count, triangles
        self.needed: set[Any] = set()  # every object that the render evaluates
        self.results: dict[Any, ModifierResult] = {}
        self.changing: set[Any] = set()  # objects whose result differs between frames or view layers
        self.scatterers: set[Any] = set()
        self.parts = PartReader(self.objects, scattered)
        self._scene, self._poses, self._progress = scene, poses, progress
        self._marked, self._tiles_of, self._copies = lines.marked_objects(scene), cache(_tiles_of), dict[Any, Mesh]()
        self._moves = _moves_unnoticed(scene)
        with ExitStack() as undo:
            undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
            undo.callback(setattr, scene, "camera", scene.camera)
            scene.frame_set(frames[0])
            camera.from_scene(scene, bpy.context.evaluated_depsgraph_get())
            # Subdividing on every frame would cost the bake as much as it costs the render.
            for modifier in poses.modifiers.values():
                put(undo, modifier, show_render=False)
            render_depsgraph.each_view_layer(scene, self._look)
        if not self._moves:
            self.frames, self.scales, self.in_frame = frames[:1], self.scales[:1], self.in_frame[:1]

    def _look(self, depsgraph: Depsgraph, set_time: render_depsgraph.SetTime) -> None:
        scene, modified = self._scene, self._modified(depsgraph)
        self._note_results(modified, depsgraph)
        self._note_meshes(depsgraph)
        # The Vector pass compares each frame with its neighbours.
        neighbours = (-1, 1) if depsgraph.view_layer.use_pass_vector else ()
        for number, frame in enumerate(self.frames):
            self._progress(number / len(self.frames), f"Looking at frame {frame}")
            set_time(frame)
            # Whatever depends on the time is updated on every frame, even where it holds still.
            self._moves |= number > 0 and len(depsgraph.updates) > 0
            if number and not self._moves:
                return
            # A cut does not happen while the shutter is open.
            eye = self.cameras[frame] = camera.active_camera(scene)
            self._note_frame(frame, depsgraph)
            for offset in dict.fromkeys((0, *render_depsgraph.shutter(scene), *neighbours)):
                if offset:
                    set_time(frame + offset)
                self._note_results(modified, depsgraph)
                if offset not in neighbours:
                    self._note_sizes(number, eye, depsgraph)

    def _note_meshes(self, depsgraph: Depsgraph) -> None:
        """Count their triangles and their hair, and cut the huge ones into tiles."""
        for row, obj in enumerate(self.objects):
            if obj.type not in ("MESH", "CURVES") or not (evaluated := obj.evaluated_get(depsgraph)).is_evaluated:
                continue
            self.hair |= {(row, system): strands for system, strands in hair.of(evaluated).items()}
            if obj.type != "MESH":
                continue
            self.triangles[row] = max(self.triangles[row], bulk.triangle_count(evaluated.data))
            is_steady = obj in self.results or not (is_modified(obj) or eligibility.of_object(obj))
            if self.triangles[row] >= HUGE and is_steady and obj not in self.parts.scattered and row not in self.tiles:
                self.tiles[row] = self._tiles_of(self.results[obj].mesh if obj in self.results else obj.data)
                self.first_tile_rows[row], more = len(self.diameters), (0, len(self.tiles[row].bounds))
                self.scales, self.in_frame = (np.pad(each, ((0, 0), more)) for each in (self.scales, self.in_frame))
                self.diameters, self.stretches = np.pad(self.diameters, more), np.pad(self.stretches, more)

    def _modified(self, depsgraph: Depsgraph) -> list[Any]:
        """The objects whose modifiers may give one steady mesh."""
        self.needed.update(obj for obj in self.objects if obj.evaluated_get(depsgraph).is_evaluated)
        objects = [obj for obj in self.objects if is_modified(obj) and obj.evaluated_get(depsgraph).is_evaluated]
        # What nodes read of other objects may place nothing on this frame, and something on the next.
        self.scatterers.update(obj for obj in objects if _emits(obj) or (self.frames[1:] and _reads_objects(obj)))
        objects = [obj for obj in objects if obj not in self.scatterers]
        if doubtful := {obj for obj in objects if "NODES" in map(nodes.kind_of, obj.modifiers)}:
            # Blender does not say which member of an instanced collection an instance comes from.
            self.scatterers |= doubtful & (instances.owners_in(depsgraph) | self.parts.scattered)
            self.scatterers |= doubtful & {obj for each in self.parts.collections.values() for obj in each.all_objects}
        return [obj for obj in objects if obj not in self.scatterers and not eligibility.of_object(obj)]

    def _note_frame(self, frame: int, depsgraph: Depsgraph) -> None:
        context = self.contexts[frame] = camera.from_scene(self._scene, depsgraph)
        self._poses.note(depsgraph)
        if frame == self.frames[0]:
            self.instances |= scatters.count(self._scene, depsgraph)
        self.clouds.append((context, streaming.placements_in(depsgraph)))
        for obj, spans in lines.spans_in(self._marked, context, depsgraph).items():
            if obj.evaluated_get(depsgraph).is_evaluated:
                self.spans.setdefault(obj.name_full, {})[frame] = spans

    def _note_results(self, objects: list[Object], depsgraph: Depsgraph) -> None:
        for obj in (obj for obj in objects if obj not in self.changing):
            if obj in self.results and not obj.modifiers:
                continue
            evaluated = obj.evaluated_get(depsgraph)
            key = _look_of(bulk.mesh_of(evaluated), bulk.mesh_of(obj))
            if obj in self.results:
                if self.results[obj].key != key:
                    self.changing.add(obj)
                continue
            if key not in self._copies:
                self._copies[key] = bulk.plain_copy_of(evaluated)
            self.results[obj] = ModifierResult(key, self._copies[key], bulk.materials_of(evaluated))

    def _note_sizes(self, number: int, eye: Any, depsgraph: Depsgraph) -> None:
        tiles = {row: list(enumerate(each.bounds, self.first_tile_rows[row])) for row, each in self.tiles.items()}
        parts, context = self.parts.read(depsgraph, tiles), camera.from_scene(self._scene, depsgraph, eye)
        looked = sight.look(context, parts.boxes, settings_of(self._scene).margin)
        in_frame, is_tile, rows = looked.states != OUTSIDE, parts.shapes > self.world_row, parts.shapes
        if (blur := camera.lens_blur(eye, depsgraph))[0]:
            in_frame |= sight.blurred_into_view(context, parts.boxes, *blur)
        with np.errstate(invalid="ignore", over="ignore"):
            scales = np.fmin(looked.scales * parts.stretches, LARGEST_SCALE)
            np.fmax.at(self.diameters, rows, np.linalg.norm(parts.bounds[:, 1] - parts.bounds[:, 0], axis=1))
        np.maximum.at(self.scales[number], rows, scales)
        np.fmax.at(self.stretches, rows, parts.stretches)
        self.in_frame[number, rows[in_frame]] = True
        self.in_frame[number, self.world_row] |= not self._scene.render.film_transparent
        # A unit of the world is a radian.
        self.scales[number, self.world_row] = context.scale_at(np.ones(1))[0]
        extents = parts.boxes[np.flatnonzero(is_tile)].extents()
        self.tile_boxes.setdefault(self.frames[number], (rows[is_tile], *extents))
        if not len(self.placed[0]):
            self.placed = rows[~is_tile], parts.matrices[~is_tile]


def is_modified(obj: Object) -> bool:
    return obj.type == "MESH" and bool(bulk.mesh_of(obj).shape_keys or any(each.show_render for each in obj.modifiers))


def _moves_unnoticed(scene: Scene) -> bool:
    """Whether frames may differ in a way that the depsgraph does not report."""
    is_cut = len({marker.camera for marker in scene.timeline_markers if marker.camera}) > 1
    films = any(each.source in ("SEQUENCE", "MOVIE") for each in bpy.data.images if each.users)
    return is_cut or films or bool(scripts.handlers())


def _look_of(result: Mesh, own: Mesh) -> Any:
    """What two results must share to shade alike. A shader can read the custom properties of the object's mesh."""
    has_properties = any(not name.startswith("_frustum_lod") for name in own.keys())  # noqa: SIM118
    return fingerprint.of(result), shading.default_names(result), own.name_full if has_properties else ""


def _tiles_of(mesh: Mesh) -> Tiles:
    return Tiles.of(conversion.to_arrays(mesh, (), with_shading=False))


def _emits(obj: Object) -> bool:
    return bool(obj.particle_systems or obj.instance_type != "NONE")


def _reads_objects(obj: Object) -> bool:
    return any(node.bl_idname in _READS_OBJECTS for group in nodes.groups_of(obj) for node in nodes.within(group))
