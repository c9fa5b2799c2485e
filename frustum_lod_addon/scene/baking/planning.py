"""From what was watched to the level of each mesh in each chunk. A plan holds names, so it outlives the open file."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core import CameraContext, InputError
from ...core.arrays import Array
from ...jobs import Progress, part
from .. import bulk, compat, nodes, stored
from ..clouds import record, streaming
from ..levels import chains, fingerprint, generating, shading, suitability
from ..relations import Relations, own_scenes
from . import holds
from .shots import Shot, Watcher


@dataclass(frozen=True)
class Swap:
    objects: list[str]
    level: str  # in the library of levels
    materials: list[str | None]
    modified: bool  # the level stands for the result of the objects' modifiers


@dataclass
class Plan:
    frames: range
    contexts: dict[int, CameraContext]
    spans: dict[str, dict[int, Array]]
    clouds: dict[str, streaming.Choice]  # by mesh
    scenes: set[str]  # those to keep
    emptied: list[str]  # objects that nothing needs
    instances: Counter[str]
    swaps: list[Swap] = field(default_factory=list)
    levels: Counter[int] = field(default_factory=Counter)  # how many objects have each
    triangles: Counter[str] = field(default_factory=Counter)  # "full" and "baked"; a shared mesh counts once


@dataclass
class Group:
    """Objects that show the same mesh, and so take the same level."""

    mesh: Any
    materials: tuple[Any, ...] | None  # None if they are the mesh's own
    rows: list[int] = field(default_factory=list)
    held: str = ""
    radiant: bool = False
    chain: chains.Chain | None = None


class Planner:
    def __init__(self, scene: Any, chunks: list[range], remove_off_screen: bool, progress: Progress) -> None:
        self._scene, self._removing = scene, remove_off_screen
        self._settings, self._needs = stored.settings(scene), cache(shading.of)
        self._watcher = watcher = Watcher(scene, chunks)
        relations = Relations()
        others = relations.other_scenes(scene)
        watcher.watch(part(progress, 0, 0.2))
        self._clouds = [self._clouds_of(shot) for shot in watcher.shots]
        needed = relations.reached_from([*watcher.needed, scene.world, compat.compositor_of(scene)]) - {None}
        self._held = holds.find(scene, relations, needed)
        kept = needed | relations.reached_from(others)
        self._scenes = {each.name_full for each in (*others, *own_scenes(scene))}
        meshes = [(row, obj) for row, obj in enumerate(watcher.objects) if obj.type == "MESH"]
        self._unneeded = [obj.name_full for _, obj in meshes if obj not in kept]
        self._removable = np.zeros(len(watcher.objects), bool)
        self.full_detail: dict[str, str] = {}  # by object: why
        self._groups: dict[Any, Group] = {}
        self._loose: list[int] = []  # rows in no group
        for row, obj in meshes:
            if obj in watcher.needed and not nodes.role_of(obj):
                self._add(row, obj)
        self._find_chains(part(progress, 0.2, 1))

    def plans(self, library: Path) -> list[Plan]:
        """One for each chunk. The levels that they use are written to the library."""
        exported: dict[Any, Any] = {}
        plans = [self._plan(*each, exported) for each in zip(self._watcher.shots, self._clouds, strict=True)]
        try:
            # Blender 4.2 crashes on writing nothing.
            if exported:
                bpy.data.libraries.write(str(library), set(exported.values()))
        except RuntimeError as error:
            raise OSError(str(error).strip()) from None
        return plans

    def _clouds_of(self, shot: Shot) -> dict[str, streaming.Choice]:
        plan = streaming.for_render(self._scene, shot.clouds, np.inf if self._removing else None)
        for problem in plan.problems:
            raise InputError(problem)
        names = {mesh.session_uid: mesh.name_full for mesh in record.meshes()}
        return {names[choice.mesh]: choice for choice in plan.choices}

    def _add(self, row: int, obj: Any) -> None:
        watcher = self._watcher
        result, modified = watcher.results.get(obj), holds.is_modified(obj)
        materials = result.materials if result else bulk.materials_of(obj)
        needs = [self._needs(material) for material in materials if material]
        radiant = any(each.radiant for each in needs)
        scatters = obj in watcher.scatterers or obj.instance_type != "NONE"
        special = radiant or obj.is_holdout or obj.is_shadow_catcher or any(each.holdout for each in needs)
        displaced = next((each.objection for each in needs if each.objection), "")
        self._removable[row] = not (obj in self._held or scatters or special or displaced)
        held = self._held.get(obj) or suitability.objection(obj) or displaced
        if modified and not held:
            reasons = {
                "its modifiers may give more than one mesh": scatters,
                "its modifiers give another mesh on some frames": obj in watcher.unsteady,
                "it has modifiers, and its material uses generated coordinates": any(n.generated for n in needs),
                "it has adaptive subdivision": _is_adaptive(obj),
            }
            held = next((why for why, holds_it in reasons.items() if holds_it), "")
        if modified and held:
            self.full_detail[obj.name_full] = held
            self._loose.append(row)
            return
        mesh, own = (result.mesh, materials) if result else (obj.data, None)
        group = self._groups.setdefault((mesh, own), Group(mesh, own))
        group.rows.append(row)
        group.radiant |= radiant
        if held:
            self.full_detail[obj.name_full], group.held = held, "it shares its mesh with one that keeps it"

    def _find_chains(self, progress: Progress) -> None:
        objects = self._watcher.objects
        ever_drawn = ~np.all([self._removed(shot) for shot in self._watcher.shots], axis=0)
        wanted = [group for group in self._groups.values() if not group.held and ever_drawn[group.rows].any()]
        firsts = [objects[group.rows[0]] for group in wanted]
        # The viewport's modifiers must play no part.
        holders = [
            bpy.data.objects.new(obj.name, group.mesh) if obj.modifiers else obj
            for obj, group in zip(firsts, wanted, strict=True)
        ]
        skipped: dict[str, str] = {}
        for share, doing in generating.generate(holders, bpy.context.evaluated_depsgraph_get(), skipped):
            progress(share, doing)
        catalogue = chains.Catalogue()
        for group in wanted:
            group.chain = catalogue.get(fingerprint.of(group.mesh))
            if group.chain and group.radiant:
                group.chain = group.chain.keeping_area(group.mesh)
        for group in (group for group in self._groups.values() if group.held):
            for row in group.rows:
                self.full_detail.setdefault(objects[row].name_full, group.held)

    def _removed(self, shot: Shot) -> Array:
        return self._removable & (shot.in_view < 0) & self._removing

    def _plan(self, shot: Shot, clouds: dict[str, streaming.Choice], exported: dict[Any, Any]) -> Plan:
        objects, removed = self._watcher.objects, self._removed(shot)
        emptied = [*self._unneeded, *(objects[row].name_full for row in np.flatnonzero(removed))]
        plan = Plan(shot.frames, shot.contexts, shot.spans, clouds, self._scenes, emptied, shot.instances)
        plan.levels.update(np.where(removed[self._loose], -1, 0).tolist())
        for group in self._groups.values():
            rows = np.array(group.rows)[~removed[group.rows]]
            factor = 1 if group.radiant else self._settings.off_screen_factor
            scale = float(np.maximum(shot.in_view[rows], shot.off_screen[rows] / factor).max(initial=0))
            errors = group.chain.errors if group.chain else []
            level = sum(error * scale <= self._settings.render_pixel_error for error in errors)
            mesh = group.chain.meshes[level - 1] if level else group.mesh
            plan.levels += Counter({level: len(rows), -1: len(group.rows) - len(rows)})
            plan.triangles["full"] += bulk.triangle_count(group.mesh)
            plan.triangles["baked"] += bulk.triangle_count(mesh) if len(rows) else 0
            if level and len(rows):
                if mesh not in exported:
                    exported[mesh] = _without_materials(mesh)
                materials = tuple(group.mesh.materials) if group.materials is None else group.materials
                materials = materials if chains.is_ours(mesh) else tuple(mesh.materials) or materials
                plan.swaps.append(
                    Swap(
                        [objects[row].name_full for row in rows],
                        exported[mesh].name,
                        [material and material.name_full for material in materials],
                        group.materials is not None,
                    )
                )
        return plan


def _is_adaptive(obj: Any) -> bool:
    owners = (getattr(obj, "cycles", None), *obj.modifiers)
    return any(getattr(owner, "use_adaptive_subdivision", False) for owner in owners)


def _without_materials(level: Any) -> Any:
    """Appending it must bring nothing else along."""
    copy = level.copy()
    for index in range(len(copy.materials)):
        copy.materials[index] = None
    copy.id_properties_clear()
    return copy
