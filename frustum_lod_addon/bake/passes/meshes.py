"""Give each mesh the level that the chunk needs, and empty the objects that nothing needs."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ...blender import bulk, stored
from ...core import levels
from ...jobs.progress import Progress
from .. import mesh_levels
from ..memory import Memory
from ..mesh_groups import MeshGroups
from ..open_copy import OpenCopy
from ..shots import Shot
from ..study import Study
from .base import Pass, Summary

_REMOVAL = "What is off screen was removed: its shadows, reflections and bounced light are gone"


@dataclass(frozen=True)
class Swap:
    objects: list[str]
    level: str  # the name of a mesh in the library of levels
    materials: list[str | None]
    replaces_modifiers: bool


class Meshes(Pass):
    effort = 1

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        groups, objects = MeshGroups(study), study.reader.objects
        unused = [obj.name_full for obj in objects if obj.type == "MESH" and obj not in study.used]
        self._library = study.folder / "levels.blend"
        self._swaps: list[list[Swap]] = []
        self._emptied = summary.emptied
        chosen = mesh_levels.choose(study, groups, progress)
        for number, (shot, entry) in enumerate(zip(study.shots, summary.chunks, strict=True)):
            removed = np.flatnonzero(groups.removed_from(shot))
            self._emptied.append({*unused, *(objects[row].name_full for row in removed)})
            self._swaps.append(
                _swaps_of(study, groups, shot, [each[number] for each in chosen], entry, summary.memory[number])
            )
        made = {choice.mesh for each in chosen for choice in each if choice}
        _write_library(self._library, made)
        bpy.data.batch_remove(made)
        summary.full_detail |= groups.full_detail
        if study.settings.remove_off_screen:
            summary.warnings.append(_REMOVAL)

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        swaps = self._swaps[chunk]
        copy.make_local([copy.objects[name] for swap in swaps for name in swap.objects])
        for swap, level in zip(swaps, _append(self._library, swaps), strict=True):
            users = [copy.objects[name] for name in swap.objects]
            copy.final_names[level] = users[0].data.name
            _copy_look(level, users[0].data, [copy.materials.get(name or "") for name in swap.materials])
            for obj in users:
                _replace_mesh(obj, level)
                if swap.replaces_modifiers:
                    for slot in obj.material_slots:
                        slot.link = "DATA"
        # They stay, since they may be parents, and since an instance's Random depends on its place in its collection.
        nothing = bpy.data.meshes.new("Nothing")
        for obj in filter(stored.is_local, (copy.objects[name] for name in self._emptied[chunk])):
            _replace_mesh(obj, nothing)


def _swaps_of(
    study: Study,
    groups: MeshGroups,
    shot: Shot,
    chosen: list[mesh_levels.Choice | None],
    entry: dict[str, Any],
    memory: Memory,
) -> list[Swap]:
    """The swaps of one chunk. Its figures go into `entry` and `memory`."""
    removed, swaps = groups.removed_from(shot), []
    counts = Counter(np.where(removed[groups.ungrouped], levels.CULLED, 0).tolist())
    for row in groups.ungrouped:
        obj, count = study.reader.objects[row], int(study.reader.triangles[row])
        memory.note_mesh(obj, count, 0 if removed[row] else count)
    for group, choice in zip(groups.groups, chosen, strict=True):
        rows = np.array(group.rows)[~removed[group.rows]]
        counts[levels.CULLED] += len(group.rows) - len(rows)
        counts[choice.level if choice else 0] += len(rows)
        first = study.reader.objects[group.rows[0]]
        baked = bulk.triangle_count(choice.mesh if choice else group.mesh) if len(rows) else 0
        memory.note_mesh(first, bulk.triangle_count(group.mesh), baked)
        if choice:
            materials = choice.own_materials or (group.mesh.materials if group.materials is None else group.materials)
            swaps.append(
                Swap(
                    objects=[study.reader.objects[row].name_full for row in rows],
                    level=choice.mesh.name,
                    materials=[material.name_full if material else None for material in materials],
                    replaces_modifiers=group.materials is not None,
                )
            )
    entry["levels"] = {str(level): count for level, count in sorted(counts.items()) if count}
    entry["simplified"] = sorted(name for swap in swaps for name in swap.objects)
    return swaps


def _write_library(path: Path, meshes: set[Any]) -> None:
    try:
        # Blender 4.2 crashes on writing nothing.
        if meshes:
            bpy.data.libraries.write(str(path), meshes)
    except RuntimeError as error:
        raise OSError(str(error).strip()) from None


def _append(library: Path, swaps: list[Swap]) -> list[Any]:
    """Load the levels from the library: a mesh of its own for each swap."""
    if not (names := list({swap.level for swap in swaps})):
        return []
    before = set(bpy.data.libraries)
    loading: Any = bpy.data.libraries.load(str(library))
    with loading as (_, wanted):
        wanted.meshes = list(names)
    appended = dict(zip(names, wanted.meshes, strict=True))
    # The copies share their data, and do not remember the library.
    levels = [appended[swap.level].copy() for swap in swaps]
    bpy.data.batch_remove([*appended.values(), *set(bpy.data.libraries) - before])
    return levels


def _copy_look(level: Any, full: Any, materials: list[Any]) -> None:
    for index, material in enumerate(materials):
        if index == len(level.materials):
            level.materials.append(None)
        level.materials[index] = material
    # Shaders can read custom properties.
    for name, value in full.items():
        if not name.startswith("_frustum_lod"):
            level[name] = value


def _replace_mesh(obj: Object, mesh: Mesh) -> None:
    if obj.modifiers:
        obj.modifiers.clear()
    obj.data = mesh
