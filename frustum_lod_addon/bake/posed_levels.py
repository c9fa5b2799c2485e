"""Levels of meshes that deform. Each keeps some of the mesh's own corners, and is checked on every frame."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh

from ..blender import bulk, measure
from ..core.arrays import Array, lengths
from ..jobs.progress import Progress
from ..levels import conversion
from ..levels.workers import Workers
from ..simplify import error
from ..simplify.ladder import Level, Source
from ..simplify.triangles import Attribute, Triangles
from . import layers, mesh_levels, render_depsgraph
from .parts import WHOLE, Parts
from .study import Study

_CORNER = ".frustum_lod_corner"
_ATTEMPTS = 3
_MOST_POSES = 3  # the simplifier weighs only so many attributes
# Where parts touch, as lips do, a few vertices are bound to the wrong one. The worst may be this many times as far off.
_TYPICAL, _WORST = 0.99, 4

Key = tuple[int, int]  # the row of an object, and the number of a chunk


@dataclass
class Figure:
    """An object as it is first seen. Its later poses show the simplifier where the joints are."""

    mesh: Mesh
    matrix: Array
    bounds: Array
    later: list[Array] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class PosedLevel:
    level: Level
    corners: Array  # (n, 3): of the full mesh
    probes: Array  # the vertices of the full mesh
    anchors: Array  # for each probe, the vertices of the level's nearest triangle
    weights: Array  # of those

    def error_in(self, pose: Array) -> float:
        away = lengths(pose[self.probes] - np.einsum("nk,nkd->nd", self.weights, pose[self.anchors]))
        return max(float(np.quantile(away, _TYPICAL)), float(away.max()) / _WORST)


def choose(study: Study, rows: list[int], wanted: Collection[int], progress: Progress) -> dict[Key, Array]:
    """The corners that the `wanted` objects keep. `rows` has all that deform, since clothes lie on bodies."""
    figures = _figures(study, rows)
    chosen: dict[Key, Array] = {}
    limits = {
        (row, chunk): mesh_levels.error_allowed(study, shot, [row], _is_radiant(study, row), area)
        for row in figures.keys() & wanted
        for area in [conversion.area_of(figures[row].mesh)]
        for chunk, shot in enumerate(study.shots)
    }
    with closing(Workers()) as workers:
        make = partial(_make, study, workers, figures)
        found = make(limits)
        ceilings = _ceilings(study, figures, found)
        limits |= {key: min(limits[key], ceiling) for key, ceiling in ceilings.items()}
        found = {key: each for key, each in found.items() if key not in ceilings}
        found |= make({key: limits[key] for key in ceilings})
        for attempt in range(1, _ATTEMPTS + 1):
            progress(attempt / (_ATTEMPTS + 1), "Checking every pose")
            failed = _failures(study, found, limits)
            chosen |= {key: each.corners for key, each in found.items() if key not in failed}
            for row, pose in {row: pose for (row, _), pose in failed.items()}.items():
                figures[row].later.append(pose)
            found = make({key: limits[key] / 1.5**attempt for key in failed if attempt < _ATTEMPTS})
    bpy.data.batch_remove([figure.mesh for figure in figures.values()])
    return chosen


def _each_pose(study: Study, frames: Mapping[int, list[Key]], note: Callable[[Key, Any], None]) -> None:
    """Step through these frames. `note` gets each key of a frame, with its evaluated object."""

    def look(depsgraph: Depsgraph, set_time: render_depsgraph.SetTime) -> None:
        for frame, keys in frames.items():
            set_time(frame)
            for key in keys:
                if (evaluated := study.reader.objects[key[0]].evaluated_get(depsgraph)).is_evaluated:
                    note(key, evaluated)

    with render_depsgraph.time_kept(study.scene), study.poses.without_subdivision():
        render_depsgraph.each_view_layer(study.scene, look)


def _figures(study: Study, rows: list[int]) -> dict[int, Figure]:
    found: dict[int, Figure] = {}

    def note(key: Key, evaluated: Any) -> None:
        if key[0] not in found:
            bounds = np.array(measure.own_bounds(evaluated))
            found[key[0]] = Figure(bulk.plain_copy_of(evaluated), np.array(evaluated.matrix_world), bounds)
        elif len((figure := found[key[0]]).later) < 2:
            pose = bulk.positions(evaluated.data)
            if not any(np.array_equal(pose, known) for known in (bulk.positions(figure.mesh), *figure.later)):
                figure.later.append(pose)

    frames = [frame for shot in study.shots for frame in shot.frames]
    some = frames[0], frames[len(frames) // 2], frames[-1]
    _each_pose(study, {frame: [(row, 0) for row in rows] for frame in some}, note)
    return found


def _failures(study: Study, found: Mapping[Key, PosedLevel], limits: Mapping[Key, float]) -> dict[Key, Array]:
    """The levels that are over their limit on some frame of their chunk, each with its worst pose."""
    errors, poses = dict(limits), {}

    def note(key: Key, evaluated: Any) -> None:
        pose = np.nan_to_num(bulk.positions(evaluated.data))
        if (now := found[key].error_in(pose)) > errors[key]:
            errors[key], poses[key] = now, pose

    by_chunk = [[key for key in found if key[1] == chunk] for chunk in range(len(study.shots))]
    if found:
        frames = {
            frame: keys for shot, keys in zip(study.shots, by_chunk, strict=True) if keys for frame in shot.frames
        }
        _each_pose(study, frames, note)
    return poses


def _is_radiant(study: Study, row: int) -> bool:
    return study.shading.needs(bulk.materials_of(study.reader.objects[row])).radiant


def _make(
    study: Study, workers: Workers, figures: Mapping[int, Figure], limits: Mapping[Key, float]
) -> dict[Key, PosedLevel]:
    """A level within each of these limits, where there is one."""

    def prepare(row: int) -> Callable[[], dict[Key, PosedLevel]]:
        figure, materials = figures[row], bulk.materials_of(study.reader.objects[row])
        full = _arrays(figure, study.shading.needs(materials).attributes_of(figure.mesh))
        vertices, keys = bulk.corner_vertices(figure.mesh), [key for key in limits if key[0] == row]
        source = Source.of(full, study.shading.opacities(materials))
        area = full.area if _is_radiant(study, row) else None

        def work() -> dict[Key, PosedLevel]:
            levels = mesh_levels.from_ladder(workers.ladder(source), [limits[key] for key in keys], area)
            bound = {level.step: _bound(level, full, vertices, workers) for level in levels if level}
            return {key: each for key, level in zip(keys, levels, strict=True) if level and (each := bound[level.step])}

        return work

    done = filter(None, workers.run({row for row, _ in limits}, prepare))
    return {key: each for _, found in done for key, each in found.items()}


def _arrays(figure: Figure, names: Iterable[str]) -> Triangles:
    full = conversion.to_arrays(figure.mesh, names)
    corners = bulk.read(figure.mesh.loop_triangles, "loops", np.int32, 3).ravel()
    poses = figure.later[-_MOST_POSES:]
    more = {f".frustum_lod_pose_{n}": Attribute("POINT", "FLOAT_VECTOR", pose) for n, pose in enumerate(poses)}
    return replace(full, attributes=full.attributes | more | {_CORNER: Attribute("CORNER", "INT", corners, False)})


def _bound(level: Level, full: Triangles, vertices: Array, workers: Workers) -> PosedLevel | None:
    """None for a level that has moved its vertices, as one of foliage has."""
    corners = level.mesh.attributes[_CORNER].values.reshape(-1, 3)
    if not np.array_equal(full.positions[vertices[corners]], level.mesh.points):
        return None
    probes = np.flatnonzero(full.corner_of >= 0)
    nearest = workers.nearest(level.mesh, full.positions[probes])
    weights = error.closest(level.mesh, nearest, full.positions[probes])[0]
    return PosedLevel(level, corners, probes, vertices[corners[nearest]], weights)


def _ceilings(study: Study, figures: Mapping[int, Figure], found: Mapping[Key, PosedLevel]) -> dict[Key, float]:
    """The errors that keep layers apart, for the levels that cut through one."""
    ceilings: dict[Key, float] = {}
    rows = np.array([row for row, each in figures.items() if each.mesh.polygons], np.int64)
    matrices, bounds = (np.array([getattr(figures[row], name) for row in rows]) for name in ("matrix", "bounds"))
    parts = Parts(rows, np.full(len(rows), WHOLE), matrices, bounds, np.zeros(len(rows), bool))
    for chunk in {chunk for _, chunk in found}:
        shot, levels = study.shots[chunk], {row: each.level for (row, own), each in found.items() if own == chunk}
        meshes = {row: layers.Simplified(figures[row].mesh, figures[row].mesh, 0) for row in rows.tolist()}
        for row, level in levels.items():
            shape = conversion.to_mesh(replace(level.mesh, attributes={}))
            meshes[row] = layers.Simplified(figures[row].mesh, shape, level.error)
        by_mesh = layers.ceilings([(parts, shot.scales[rows])], meshes, shot.contexts[shot.frames[0]].width)
        ceilings |= {(row, chunk): by_mesh[meshes[row]] for row in levels if meshes[row] in by_mesh}
        bpy.data.batch_remove([meshes[row].level for row in levels])
    return ceilings
