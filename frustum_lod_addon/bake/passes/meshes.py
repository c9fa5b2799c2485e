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
from ...core.arrays import Array
from ...jobs.progress import Progress
from ...levels import chains
from ..mesh_groups import Group, MeshGroups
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
    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        groups, objects = MeshGroups(study, progress), study.reader.objects
        unused = [obj.name_full for obj in objects if obj.type == "MESH" and obj not in study.used]
        self._library = study.folder / "levels.blend"
        self._swaps: list[list[Swap]] = []
        self._emptied: list[list[str]] = []
        exported: dict[Mesh, Mesh] = {}
        for shot, entry in zip(study.shots, summary.chunks, strict=True):
            removed = np.flatnonzero(groups.removed_from(shot))
            self._emptied.append([*unused, *(objects[row].name_full for row in removed)])
            self._swaps.append(_choose_levels(study, groups, shot, entry, exported))
        _write_library(self._library, set(exported.values()))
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


def _choose_levels(
    study: Study, groups: MeshGroups, shot: Shot, entry: dict[str, Any], exported: dict[Mesh, Mesh]
) -> list[Swap]:
    """The swaps of one chunk. Its figures go into `entry`, and a copy of each level that it uses into `exported`."""
    removed, swaps = groups.removed_from(shot), []
    counts = Counter(np.where(removed[groups.ungrouped], levels.CULLED, 0).tolist())
    triangles = {"full": 0, "baked": 0}
    for group in groups.groups:
        rows = np.array(group.rows)[~removed[group.rows]]
        counts[levels.CULLED] += len(group.rows) - len(rows)
        triangles["full"] += bulk.triangle_count(group.mesh)
        if not len(rows):
            continue
        level = _level_for(group, rows, shot, study.settings)
        mesh = group.chain.meshes[level - 1] if level else group.mesh
        counts[level] += len(rows)
        triangles["baked"] += bulk.triangle_count(mesh)
        if not level:
            continue
        if mesh not in exported:
            exported[mesh] = _without_materials(mesh)
        materials = tuple(group.mesh.materials) if group.materials is None else group.materials
        materials = materials if chains.is_ours(mesh) else tuple(mesh.materials) or materials
        swaps.append(
            Swap(
                objects=[study.reader.objects[row].name_full for row in rows],
                level=exported[mesh].name,
                materials=[material.name_full if material else None for material in materials],
                replaces_modifiers=group.materials is not None,
            )
        )
    entry["levels"] = {str(level): count for level, count in sorted(counts.items()) if count}
    entry["triangles"] = triangles
    return swaps


def _level_for(group: Group, rows: Array, shot: Shot, settings: Any) -> int:
    """The coarsest level that suits all these objects of a group, on every frame of the chunk."""
    if not group.chain:
        return 0
    factor = 1 if group.radiant else settings.off_screen_factor
    scale = np.maximum(shot.in_view[rows], shot.off_screen[rows] / factor).max(keepdims=True)
    errors = levels.in_pixels(np.array([group.chain.errors]), scale)
    return int(levels.coarsest_within(errors, settings.render_pixel_error)[0])


def _write_library(path: Path, meshes: set[Any]) -> None:
    try:
        # Blender 4.2 crashes on writing nothing.
        if meshes:
            bpy.data.libraries.write(str(path), meshes)
    except RuntimeError as error:
        raise OSError(str(error).strip()) from None


def _without_materials(level: Any) -> Any:
    """A copy of a level that brings nothing else along when it is appended."""
    copy = level.copy()
    for index in range(len(copy.materials)):
        copy.materials[index] = None
    copy.id_properties_clear()
    return copy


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
