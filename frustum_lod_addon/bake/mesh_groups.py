"""The objects of a bake, grouped by the mesh that they show."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Mesh, Object

from ..blender import bulk, marks
from ..blender.shading import Needs
from ..levels import conversion, eligibility
from ..levels.reasons import Reason
from ..simplify.triangles import Triangles
from .memory import Memory
from .shots import is_modified
from .study import Study


@dataclass(eq=False)
class Group:
    """Objects that show the same mesh, and so take the same level."""

    first: Any
    mesh: Mesh
    materials: tuple[Any, ...] | None  # None if they are the mesh's own
    opacities: tuple[float, ...]
    is_all_probed: bool  # as in a still. Then no error needs measuring beforehand
    rows: list[int] = field(default_factory=list)
    keeps_full: bool = False
    needs: Needs = field(default_factory=Needs)
    file: Path | None = None  # of its arrays, once its mesh is gone

    def arrays(self) -> Triangles:
        if self.file:
            with self.file.open("rb") as file:
                return pickle.load(file)
        return conversion.to_arrays(self.mesh, self.needs.attributes_of(self.mesh))


class MeshGroups:
    def __init__(self, study: Study) -> None:
        self._study, shot = study, study.shot
        self._groups: dict[Any, Group] = {}
        self.ungrouped: list[int] = []  # the rows of objects that keep their modifiers
        self.names: list[str] = []
        self.removed: set[str] = set()  # by Remove Off Screen
        self.full_detail: dict[str, Reason] = {}  # by object name
        for row, obj in enumerate(shot.objects):
            if obj.type == "MESH" and obj in shot.needed and not marks.role_of(obj):
                self._add(row, obj)
        self.groups = [group for group in self._groups.values() if group.rows]
        for row in (row for group in self.groups if group.keeps_full for row in group.rows):
            self.full_detail.setdefault(shot.objects[row].name_full, Reason.SHARES_A_FULL_MESH)

    def note_whole(self, memory: Memory) -> None:
        shot, cages = self._study.shot, self._study.poses.cages
        for obj, count in ((shot.objects[row], int(shot.triangles[row])) for row in self.ungrouped):
            if obj in cages:
                count = self._study.subdivided_triangles(cages[obj], self._study.poses.modifiers[obj])[0]
            memory.note_mesh(obj, bulk.mesh_of(obj), count, obj.name_full in self.removed)
        for group in self._groups.values():
            memory.note_mesh(group.first, group.mesh, bulk.triangle_count(group.mesh), not group.rows)

    def put_results_away(self) -> None:
        """A render of the source evaluates its modifiers again, so our copies of their results wait on disk."""
        for number, group in enumerate(self.groups):
            if group.materials is not None and not group.keeps_full:
                with (path := self._study.folder / f"{number}.result").open("wb") as file:
                    pickle.dump(group.arrays(), file, pickle.HIGHEST_PROTOCOL)
                group.file = path
        bpy.data.batch_remove({each.mesh for each in self._study.shot.results.values()})
        self._study.shot.results.clear()

    def _add(self, row: int, obj: Object) -> None:
        study, shot = self._study, self._study.shot
        result = shot.results.get(obj)
        materials = result.materials if result else bulk.materials_of(obj)
        needs = study.shading.needs(materials)
        scatters = obj in shot.scatterers or obj.instance_type != "NONE"
        affects_others = needs.radiant or needs.holdout or obj.is_holdout or obj.is_shadow_catcher
        untouchable = eligibility.for_changing_in_bake(obj, study.dependencies)
        is_spared = untouchable or scatters or affects_others or eligibility.of_materials(needs)
        self.names.append(obj.name_full)
        if study.settings.remove_off_screen and not (is_spared or shot.in_frame[:, row].any()):
            self.removed.add(obj.name_full)
        mesh, own = (result.mesh, materials) if result else (bulk.mesh_of(obj), None)
        reason = untouchable or eligibility.of_object(obj) or eligibility.of_shading(mesh, needs)
        if is_modified(obj) and not reason:
            reason = eligibility.for_applying_modifiers(obj, needs, may_scatter=scatters, changes=obj in shot.changing)
        if reason:
            self.full_detail[obj.name_full] = reason
        if reason and is_modified(obj):
            self.ungrouped.append(row)
            return
        new = Group(obj, mesh, own, study.shading.opacities(materials), study.is_still)
        group = self._groups.setdefault((mesh, own), new)
        if obj.name_full not in self.removed:
            group.first = group.first if group.rows else obj
            group.rows.append(row)
            group.needs |= needs
            group.keeps_full |= bool(reason)
