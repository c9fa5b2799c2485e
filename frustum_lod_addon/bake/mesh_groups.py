"""The objects of a bake, grouped by the mesh that they show."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Mesh, Object

from ..blender import bulk, marks
from ..blender.shading import Needs
from ..core.arrays import Array, extent
from ..levels import conversion, eligibility
from ..levels.reasons import Reason
from .shots import Shot, is_modified
from .study import Study


@dataclass
class Group:
    """Objects that show the same mesh, and so take the same level."""

    mesh: Mesh
    materials: tuple[Any, ...] | None  # None if they are the mesh's own
    rows: list[int] = field(default_factory=list)
    keeps_full: bool = False
    needs: Needs = field(default_factory=Needs)
    opacities: tuple[float, ...] = ()

    @cached_property
    def area(self) -> float:
        return conversion.area_of(self.mesh)

    @cached_property
    def diagonal(self) -> float:
        return math.dist(*extent(bulk.positions(self.mesh)))


class MeshGroups:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._groups: dict[Any, Group] = {}
        self._removable = np.zeros(len(study.reader.objects), bool)
        self.ungrouped: list[int] = []  # the rows of objects that keep their modifiers
        self.full_detail: dict[str, Reason] = {}  # by object name
        for row, obj in enumerate(study.reader.objects):
            if obj.type == "MESH" and obj in study.reader.needed and not marks.role_of(obj):
                self._add(row, obj)
        self.groups = list(self._groups.values())
        for row in (row for group in self.groups if group.keeps_full for row in group.rows):
            self.full_detail.setdefault(study.reader.objects[row].name_full, Reason.SHARES_A_FULL_MESH)

    def removed_from(self, shot: Shot) -> Array:
        """Which rows Remove Off Screen empties in a chunk."""
        return self._removable & ~shot.in_frame & self._study.settings.remove_off_screen

    def _add(self, row: int, obj: Object) -> None:
        reader = self._study.reader
        result = reader.results.get(obj)
        materials = result.materials if result else bulk.materials_of(obj)
        needs = self._study.shading.needs(materials)
        scatters = obj in reader.scatterers or obj.instance_type != "NONE"
        affects_others = needs.radiant or needs.holdout or obj.is_holdout or obj.is_shadow_catcher
        untouchable = eligibility.for_changing_in_bake(obj, self._study.dependencies)
        self._removable[row] = not (untouchable or scatters or affects_others or eligibility.of_materials(needs))
        mesh, own = (result.mesh, materials) if result else (bulk.mesh_of(obj), None)
        reason = untouchable or eligibility.of_object(obj) or eligibility.of_shading(mesh, needs)
        if is_modified(obj) and not reason:
            reason = eligibility.for_applying_modifiers(
                obj, needs, may_scatter=scatters, changes=obj in reader.changing
            )
        if reason:
            self.full_detail[obj.name_full] = reason
        if reason and is_modified(obj):
            self.ungrouped.append(row)
            return
        group = self._groups.setdefault(
            (mesh, own), Group(mesh, own, opacities=self._study.shading.opacities(materials))
        )
        group.rows.append(row)
        group.needs |= needs
        group.keeps_full |= bool(reason)
