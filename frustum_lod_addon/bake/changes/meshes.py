"""Simpler meshes, for objects that do not deform. Their modifiers and shape keys are applied."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

import bpy
import numpy as np

from ...blender import bulk
from ...blender.undoable import put
from ...jobs.progress import run_to_end
from ...levels import chains, conversion, fingerprint, generator, users_levels
from ...levels.reasons import Reason
from ...levels.workers import Workers, meshoptimizer
from ...simplify.ladder import FEWEST_TRIANGLES, Ladder, Source
from ...simplify.tiles import HUGE
from ...simplify.triangles import Triangles
from .. import memory, shared_borders
from ..mesh_groups import Group, MeshGroups
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

# A mesh is worth tiling if its nearest tile needs this many times the detail of its typical one.
_UNEVEN = 2.5
# So is one with this many triangles, if they are this many pixels wide: much of it may hide behind the rest.
# Its tiles are large, since their borders stay however coarse it could be.
_VAST, _COARSE = 10 * HUGE, 0.25
# Triangles with normals of their own take more memory than the quads that they may replace.
_WORTH_JOINING = 0.8


class Swap:
    """Puts a level in place of the mesh of a group's objects."""

    def __init__(self, study: Study, group: Group) -> None:
        self.objects = [study.shot.objects[row].name_full for row in group.rows]
        # Generated coordinates span the mesh as it was before its modifiers.
        self._layout = conversion.Layout.of(group.mesh, texture_space_of=group.first.data)
        self._replaces_modifiers = group.materials is not None
        materials = group.mesh.materials if group.materials is None else group.materials
        self._materials = [material.name_full if material else "" for material in materials]

    def apply(self, arrays: Triangles, copy: OpenCopy, undo: ExitStack) -> None:
        objects = [copy.objects[name] for name in self.objects]
        level: Any = conversion.to_baked_level(arrays, self._layout)
        undo.callback(bpy.data.meshes.remove, level)
        copy.rename_later(level, objects[0].data.name, undo)
        for index, name in enumerate(self._materials):
            if index == len(level.materials):
                level.materials.append(None)
            level.materials[index] = copy.materials.get(name)
        # Shaders can read custom properties.
        for name, value in objects[0].data.items():
            if not name.startswith("_frustum_lod"):
                level[name] = value
        for obj in objects:
            for modifier in obj.modifiers:
                put(undo, modifier, show_render=False, show_viewport=False)
            for slot in obj.material_slots if self._replaces_modifiers else ():
                put(undo, slot, link="DATA")
            put(undo, obj, data=level)


class MeshChange(Change):
    def __init__(self, group: Group, swap: Swap, locked: Any = None) -> None:
        """`locked` has the places of the vertices that must stay."""
        count = bulk.triangle_count(group.mesh)
        super().__init__(swap.objects[0], group.rows, count, memory.per_triangle(group.first, group.mesh))
        self.kind = memory.kind_of(group.first)
        self._group, self._swap, self._locked = group, swap, locked
        self.level: Triangles | None = None
        self._source: Source | None = None

    def measure(self, limit: float, workers: Workers) -> None:
        ladder = self._ladder(workers)
        if self._group.is_all_probed and (near := ladder.estimate_near(limit)):
            self._halving(*near, FEWEST_TRIANGLES)
        elif level := ladder.coarsest_within(limit):
            # The next step is over the limit, even if this one has no error at all.
            self._halving(level.step, max(level.error, 0.51 * limit), FEWEST_TRIANGLES)
        elif (error := ladder.first_error()) is not None:
            self._halving(1, max(error, 1.01 * limit), FEWEST_TRIANGLES)

    def make(self, step: int, workers: Workers) -> None:
        reached, self.level = self._ladder(workers).at_most(step) if step else (0, None)
        self._reached(reached, step, len(self.level) if self.level else int(self.counts[0]))

    def blocks(self, copy: OpenCopy) -> list[Any]:
        return [copy.objects[name] for name in self._swap.objects]

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        self._swap.apply(self.level, copy, undo)

    def finish(self, copy: OpenCopy) -> None:
        for obj in (obj for obj in self.blocks(copy) if obj.data in copy.final_names):
            obj.modifiers.clear()

    def _ladder(self, workers: Workers) -> Ladder:
        """The mesh is hashed once, and read again only for a step that is not in the cache."""
        source = self._source or self._first_source(workers).hashed()
        self._source = replace(source, read=partial(self._read, workers))
        return workers.ladder(self._source)

    def _first_source(self, workers: Workers) -> Source:
        group = self._group
        source = workers.ask(lambda: workers.source(group.mesh, group.needs, group.opacities))
        return source if self._locked is None else source.locking(self._locked)

    def _read(self, workers: Workers) -> Triangles:
        return workers.ask(self._group.arrays)


class UsersLevels(MeshChange):
    """The levels that the user has made, in place of ours."""

    def __init__(self, group: Group, swap: Swap, chain: chains.Chain) -> None:
        super().__init__(group, swap)
        self._levels = [conversion.to_arrays(each, group.needs.attributes_of(each)) for each in chain.meshes]
        self.counts, self.errors = np.r_[self.counts, list(map(len, self._levels))], np.r_[0, chain.render_errors]

    def measure(self, limit: float, workers: Workers) -> None:
        """They were measured as they were adopted."""

    def make(self, step: int, workers: Workers) -> None:
        self.step, self.level = step, self._levels[step - 1]


class TileChange(MeshChange):
    """One tile of a huge mesh. Tiles keep their borders, so no crack opens, and the mesh stays one object."""

    def __init__(self, group: Group, swap: Swap, whole: "TiledMesh", number: int, rows: list[int]) -> None:
        super().__init__(group, swap)
        self.whole, self._number, self.rows = whole, number, np.array(rows)
        self.counts[0] = len(whole.tiles.triangles[number])

    def arrays(self) -> Triangles:
        return self.whole.tiles.cut(self.whole.full(), self._number)

    def _first_source(self, workers: Workers) -> Source:
        return Source.of(self._read(workers), self._group.opacities, is_tile=True)

    def _read(self, workers: Workers) -> Triangles:
        workers.ask(self.whole.full)
        return self.arrays()


class TiledMesh:
    def __init__(self, study: Study, group: Group, swap: Swap, together: int) -> None:
        """Each of its tiles is `together` of the shot's."""
        self.tiles, self._swap = study.shot.tiles[group.rows[0]].merged(together), swap
        self.full = cache(group.arrays)
        rows = np.add.outer([study.shot.first_tile_rows[row] for row in group.rows], range(together)).ravel()
        numbers = range(len(self.tiles.bounds))
        self.changes = [TileChange(group, swap, self, n, (rows + n * together).tolist()) for n in numbers]
        self._joined: Triangles | None = None

    def join(self) -> None:
        """Call it after its tiles are made. If together they save too little, they all go back to the original."""
        made, count = (sum(each.counts[each.step * chosen] for each in self.changes) for chosen in (1, 0))
        self._joined = None
        pieces = [each.level or each.arrays() for each in self.changes] if made < _WORTH_JOINING * count else []
        self.full.cache_clear()
        if pieces:
            self._joined = pieces[0].joined(*pieces[1:]).welded()
        for each in () if pieces else self.changes:
            each.step, each.level = 0, None

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        if self._joined:
            self._swap.apply(self._joined, copy, undo)


def find(study: Study, groups: MeshGroups) -> Iterator[Change]:
    wanted = [g for g in groups.groups if not g.keeps_full and bulk.triangle_count(g.mesh) > FEWEST_TRIANGLES]
    locked = shared_borders.find(study.shot, groups.groups)
    for group, chain in zip(wanted, _users_chains(wanted), strict=True):
        swap, together = Swap(study, group), _tiles_together(study, group)
        if chain:
            yield UsersLevels(group, swap, chain)
        elif together and meshoptimizer():
            yield from TiledMesh(study, group, swap, together).changes
        else:
            if together:
                groups.full_detail[swap.objects[0]] = Reason.NO_TILES
            yield MeshChange(group, swap, locked.get(group))


def _tiles_together(study: Study, group: Group) -> int:
    """How many tiles take one step. 0 unless the mesh is huge, and needs its detail only in places."""
    shot = study.shot
    if not all(row in shot.tiles for row in group.rows):
        return 0
    rows = np.add.outer([shot.first_tile_rows[row] for row in group.rows], range(len(shot.tiles[group.rows[0]].bounds)))
    scales = np.where(shot.in_frame[:, rows], 1, 1 / study.settings.off_screen_factor) * shot.scales[:, rows]
    if np.median(scales.max(axis=(0, 1))) < scales.max() / _UNEVEN:
        return 1
    count, across = bulk.triangle_count(group.mesh), scales.max() * shot.diameters[group.rows[0]]
    is_vast = count >= _VAST and across / np.sqrt(count) > _COARSE
    return 1 << max(int(np.log2(rows.shape[1] * HUGE / count)), 0) if is_vast else 0


def _users_chains(groups: list[Group]) -> list[chains.Chain | None]:
    """For each group, the levels that the user has made, if they have its materials."""
    named = users_levels.in_file()
    by_hand = [g.first for g in groups if named and not g.first.modifiers and users_levels.of_others([g.first], named)]
    if by_hand:
        run_to_end(generator.generate(by_hand, bpy.context.evaluated_depsgraph_get(), {}))
    catalogue = chains.Catalogue()
    found = [catalogue.get(fingerprint.of(group.mesh)) if group.first in by_hand else None for group in groups]
    return [
        chain if chain and all(_can_stand_for(level, group.mesh) for level in chain.meshes) else None
        for chain, group in zip(found, groups, strict=True)
    ]


def _can_stand_for(level: Any, mesh: Any) -> bool:
    return not chains.is_ours(level) and level.materials[:] in (mesh.materials[:], [])
