"""The level of each group of objects, in each chunk. Only the levels that a chunk needs are made."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh

from ..blender import bulk
from ..core import levels
from ..core.arrays import Array
from ..jobs.progress import Progress, part, run_to_end
from ..levels import chains, conversion, eligibility, fingerprint, generator, users_levels
from ..levels.chains import Chain
from ..levels.reasons import Reason
from ..levels.workers import Workers, meshoptimizer
from ..simplify.ladder import FEWEST_TRIANGLES, Ladder, Level
from . import layers, tiled_levels
from .mesh_groups import Group, MeshGroups
from .shots import Shot
from .study import Study

# A mesh is worth tiling if its nearest tile needs this many times the detail of its typical one.
_UNEVEN = 2.5


@dataclass(frozen=True, eq=False)
class Choice:
    level: int  # each has about a quarter of the triangles of the one before
    mesh: Mesh  # with empty material slots, and nothing else that it would bring along when it is appended
    error: float
    own_materials: tuple[Any, ...] = ()  # of a level that the user made


def choose(study: Study, groups: MeshGroups, progress: Progress) -> list[list[Choice | None]]:
    """For each group and chunk: the level, or None for the full mesh."""
    shots = [(shot, groups.removed_from(shot)) for shot in study.shots]
    limits = {
        index: [_limit(study, group, shot, removed) for shot, removed in shots]
        for index, group in enumerate(groups.groups)
    }
    ceilings = np.full((len(limits), len(shots)), np.inf)
    chosen = _choose(study, groups, limits, ceilings, part(progress, 0, 0.95))
    for number, shot in enumerate(study.shots):
        ceilings[:, number] = _ceilings(shot, groups.groups, [each[number] for each in chosen.values()])
    # Levels that cut through a neighbour are chosen again.
    again = {index: np.minimum(limits[index], row).tolist() for index, row in enumerate(ceilings) if row.min() < np.inf}
    bpy.data.batch_remove({choice.mesh for index in again for choice in chosen[index] if choice})
    return list((chosen | _choose(study, groups, again, ceilings, part(progress, 0.95, 1))).values())


def _ceilings(shot: Shot, groups: list[Group], chosen: list[Choice | None]) -> list[float]:
    """For each group, the error that keeps its level apart from surfaces just above or below it."""
    meshes, by_row = [], {}
    for group, choice in zip(groups, chosen, strict=True):
        meshes.append(layers.Simplified(group.mesh, *((choice.mesh, choice.error) if choice else (group.mesh, 0))))
        if group.mesh.polygons:
            by_row.update(dict.fromkeys(group.rows, meshes[-1]))
    found = layers.ceilings(shot.seen, by_row, shot.contexts[shot.frames[0]].width)
    return [found.get(each, np.inf) if each.error else np.inf for each in meshes]


def _choose(
    study: Study, groups: MeshGroups, limits: dict[int, list[float]], ceilings: Array, progress: Progress
) -> dict[int, list[Choice | None]]:
    """For these groups, by number. No tile has more error than the ceiling of its group and chunk."""
    chosen: dict[int, list[Choice | None]] = {index: [None] * len(study.shots) for index in limits}
    wanted = [n for n in limits if any(limits[n]) and bulk.triangle_count(groups.groups[n].mesh) > FEWEST_TRIANGLES]
    due, tiled = [], {}
    for index, chain in zip(wanted, _stored_chains(study, [groups.groups[n] for n in wanted]), strict=True):
        group = groups.groups[index]
        by_tile = None if chain and not chains.is_ours(chain.meshes[0]) else _errors_by_tile(study, group)
        if by_tile is not None and meshoptimizer():
            tiled[index] = np.minimum(by_tile, np.where(limits[index], ceilings[index], 0)[:, None])
            continue
        if by_tile is not None:
            groups.full_detail[study.reader.objects[group.rows[0]].name_full] = Reason.NO_TILES
        if chain:
            chosen[index] = _from_chain(chain, limits[index])
        else:
            due.append(index)

    with closing(Workers()) as workers:

        def prepare(index: int) -> Callable[[], list[Level | None]]:
            group = groups.groups[index]
            source = workers.source(group.mesh, group.needs, group.opacities)
            area = group.area if group.needs.radiant else None
            return lambda: from_ladder(workers.ladder(source), limits[index], area)

        total = len(due) + len(tiled)
        for done, (index, found) in enumerate(filter(None, workers.run(due, prepare)), 1):
            group = groups.groups[index]
            steps = {level.step: level for level in found if level}
            made = {
                step: Choice((step + 1) // 2, conversion.to_baked_level(level.mesh, group.mesh), level.error)
                for step, level in steps.items()
            }
            chosen[index] = [made[level.step] if level else None for level in found]
            progress(done / total, f"Simplifying {study.reader.objects[group.rows[0]].name}")
        for done, (index, by_tile) in enumerate(tiled.items(), len(due)):
            group, share = groups.groups[index], part(progress, done / total, (done + 1) / total)
            meshes = tiled_levels.make(workers, group, study.reader.tiles[group.rows[0]], by_tile, share)
            chosen[index] = [
                Choice(1, mesh, float(np.median(row))) if mesh else None
                for mesh, row in zip(meshes, by_tile, strict=True)
            ]
    return chosen


def _errors_by_tile(study: Study, group: Group) -> Array | None:
    """What each chunk allows each tile. None unless the mesh is huge, and needs its detail only in places."""
    if group.needs.radiant or not all(row in study.reader.tiles for row in group.rows):
        return None
    scales = np.array([np.max([shot.tile_scales[row] for row in group.rows], axis=0) for shot in study.shots])
    is_uneven = (np.median(scales, axis=1) < scales.max(axis=1) / _UNEVEN).any()
    if not is_uneven:
        return None
    return levels.allowed_in_render(study.settings.render_pixel_error, scales, group.area, levels.MOST_FOR_TILES)


def _limit(study: Study, group: Group, shot: Shot, removed: Array) -> float:
    """0 if the group gets no level."""
    rows = [row for row in group.rows if not removed[row]]
    if group.keeps_full or not rows:
        return 0.0
    # The area is slow to read.
    area = group.area if levels.may_be_large(group.diagonal * shot.scales[rows].max()) else 0.0
    return error_allowed(study, shot, rows, group.needs.radiant, area)


def error_allowed(study: Study, shot: Shot, rows: list[int], is_radiant: bool, area: float) -> float:
    """In the mesh's own units, for all these objects on every frame."""
    scale = shot.scale_of(rows, is_radiant)
    return float(levels.allowed_in_render(study.settings.render_pixel_error, scale, area))


def from_ladder(ladder: Ladder, limits: list[float], area: float | None) -> list[Level | None]:
    """With an `area`, a level must keep that."""
    found = []
    for limit in limits:
        level = ladder.coarsest_within(limit) if limit else None
        while level and area and not chains.keeps_area(level.mesh.area, area):
            level = ladder.coarsest_within(0.99 * level.error) if level.error else None
        found.append(level)
    return found


def _stored_chains(study: Study, groups: list[Group]) -> list[Chain | None]:
    """The chain of each group that has one in the file, with those that the user has made by hand."""
    named = users_levels.in_file()
    by_hand = [study.reader.objects[group.rows[0]] for group in groups if named and group.materials is None]
    by_hand = [obj for obj in by_hand if not obj.modifiers and users_levels.of_others([obj], named)]
    if by_hand:
        run_to_end(generator.generate(by_hand, bpy.context.evaluated_depsgraph_get(), {}))
    catalogue, found = chains.Catalogue(), []
    for group in groups:
        chain = catalogue.get(fingerprint.of(group.mesh)) if catalogue.may_have(group.mesh) else None
        if chain and (chain.measured is None or eligibility.for_chain(chain, group.mesh, group.needs)):
            chain = None
        found.append(chain.keeping_area(group.mesh) if chain and group.needs.radiant else chain)
    return found


def _from_chain(chain: Chain, limits: list[float]) -> list[Choice | None]:
    numbers = [
        int(levels.coarsest_within(np.array([chain.render_errors]), limit)[0]) if limit else 0 for limit in limits
    ]
    made = {
        number: _choice_of(number, chain.meshes[number - 1], chain.render_errors[number - 1])
        for number in set(numbers) - {0}
    }
    return [made.get(number) for number in numbers]


def _choice_of(number: int, level: Mesh, error: float) -> Choice:
    copy = level.copy()
    for index in range(len(copy.materials)):
        copy.materials[index] = None
    copy.id_properties_clear()
    return Choice(number, copy, error, () if chains.is_ours(level) else tuple(level.materials))
