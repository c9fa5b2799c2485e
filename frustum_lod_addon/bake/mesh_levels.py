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
from ..jobs.progress import Progress, run_to_end
from ..levels import chains, conversion, eligibility, fingerprint, generator, users_levels
from ..levels.chains import Chain
from ..levels.workers import Workers
from ..simplify.ladder import FEWEST_TRIANGLES, Ladder, Level
from .mesh_groups import Group, MeshGroups
from .shots import Shot
from .study import Study


@dataclass(frozen=True, eq=False)
class Choice:
    level: int  # each has about a quarter of the triangles of the one before
    mesh: Mesh  # with empty material slots, and nothing else that it would bring along when it is appended
    own_materials: tuple[Any, ...] = ()  # of a level that the user made


def choose(study: Study, groups: MeshGroups, progress: Progress) -> list[list[Choice | None]]:
    """For each group and chunk: the level, or None for the full mesh."""
    removed = [groups.removed_from(shot) for shot in study.shots]
    limits = [
        [_error_allowed(group, shot, gone, study.settings) for shot, gone in zip(study.shots, removed, strict=True)]
        for group in groups.groups
    ]
    chosen: list[list[Choice | None]] = [[None] * len(study.shots) for _ in groups.groups]
    wanted = [
        index
        for index, group in enumerate(groups.groups)
        if any(limits[index]) and bulk.triangle_count(group.mesh) > FEWEST_TRIANGLES
    ]
    stored_chains = _stored_chains(study, [groups.groups[index] for index in wanted])
    due = []
    for index, chain in zip(wanted, stored_chains, strict=True):
        if chain:
            chosen[index] = _from_chain(chain, limits[index])
        else:
            due.append(index)

    with closing(Workers()) as workers:

        def prepare(index: int) -> Callable[[], list[Level | None]]:
            group = groups.groups[index]
            opacities = study.shading.opacities(
                group.materials or bulk.materials_of(study.reader.objects[group.rows[0]])
            )
            source = workers.source(group.mesh, group.needs, opacities)
            area = conversion.area_of(group.mesh) if group.needs.radiant else None
            return lambda: _from_ladder(workers.ladder(source), limits[index], area)

        for done, (index, found) in enumerate(filter(None, workers.run(due, prepare)), 1):
            group = groups.groups[index]
            steps = {level.step: level for level in found if level}
            made = {
                step: Choice((step + 1) // 2, conversion.to_level(level.mesh, group.mesh))
                for step, level in steps.items()
            }
            chosen[index] = [made[level.step] if level else None for level in found]
            progress(done / len(due), f"Simplifying {study.reader.objects[group.rows[0]].name}")
    return chosen


def _error_allowed(group: Group, shot: Shot, removed: Array, settings: Any) -> float:
    """In the mesh's own units, for all the group's objects on every frame. 0 if it gets no level."""
    rows = np.array(group.rows)[~removed[group.rows]]
    if group.keeps_full or not len(rows):
        return 0.0
    factor = 1 if group.needs.radiant else settings.off_screen_factor
    scale = float(np.maximum(shot.in_view[rows], shot.off_screen[rows] / factor).max())
    return settings.render_pixel_error / max(scale, 1e-12)


def _from_ladder(ladder: Ladder, limits: list[float], area: float | None) -> list[Level | None]:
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
    numbers = [int(levels.coarsest_within(np.array([chain.errors]), limit)[0]) if limit else 0 for limit in limits]
    made = {number: _choice_of(number, chain.meshes[number - 1]) for number in set(numbers) - {0}}
    return [made.get(number) for number in numbers]


def _choice_of(number: int, level: Mesh) -> Choice:
    copy = level.copy()
    for index in range(len(copy.materials)):
        copy.materials[index] = None
    copy.id_properties_clear()
    return Choice(number, copy, () if chains.is_ours(level) else tuple(level.materials))
