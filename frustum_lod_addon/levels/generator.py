"""Give objects their chains, a small step at a time, and take them away."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Object, Scene

from ..blender import bulk, instances, marks
from ..blender.scratch import Scratch
from ..blender.shading import Shading
from ..jobs.progress import Progress, Steps, silent
from . import chains, decimate, eligibility, fingerprint
from .chains import Chain
from .deviation import ErrorMeter
from .reasons import Reason
from .surface import Surface

_LEVEL_NAME = re.compile(r"(.*)[_. -]LOD_?(\d{1,2})", re.IGNORECASE)


@dataclass
class Task:
    """One distinct mesh, and the objects that show it."""

    key: str
    mesh: Any  # a copy, where modifiers make it
    objects: list[Any] = field(default_factory=list)


def generate(
    objects: Iterable[Object],
    depsgraph: Depsgraph,
    skipped: dict[str, Reason],
    progress: Progress = silent,
    owner: ID | None = None,
) -> Steps:
    """Make the missing chains. A cancel keeps those that are complete. `skipped` gets a reason by object name.

    With an `owner`, the chains are stored on that block, and the meshes are left alone.
    """
    with closing(Scratch()) as copies, closing(Scratch()) as scratch:
        users_levels = _users_levels()
        tasks = _tasks([obj for obj in objects if obj.type == "MESH"], depsgraph, copies, users_levels, skipped)
        adopted = {task.key: _adoptable(task, users_levels, depsgraph, copies) for task in tasks}
        catalogue = chains.Catalogue()
        total, done = sum(len(task.mesh.loops) for task in tasks), 0
        try:
            for task in tasks:
                chain, label = catalogue.get(task.key), f"Simplifying {task.objects[0].name}"
                if chain is None or adopted[task.key]:
                    progress(done / total, label)
                    yield
                    found = []
                    for level in _levels(scratch, task, adopted[task.key]):
                        found.append(level)
                        progress((done + (1 - 0.4 ** len(found)) * len(task.mesh.loops)) / total, label)
                        yield
                    chain = _chain(scratch, task, found)
                    scratch.clear()
                done += len(task.mesh.loops)
                if not chain.meshes:
                    skipped |= dict.fromkeys((obj.name for obj in task.objects), Reason.NO_SIMPLER)
                    continue
                for block in {owner or chains.owner_of(obj) for obj in task.objects}:
                    chains.store(block, chain)
            if not owner:
                _discard_stale(tasks)
        finally:
            scratch.clear()
            copies.clear()
            chains.sweep()


def remove(objects: Iterable[Object]) -> None:
    """Delete the chains of these objects. A scene's linked meshes share a record, and lose theirs together."""
    for owner in {chains.owner_of(obj) for obj in objects if obj.type == "MESH"}:
        chains.discard(owner, chains.keys_on(owner))
    chains.sweep()


def objects_in(scene: Scene) -> list[Any]:
    """The scene's objects, without our stand-ins."""
    return [obj for obj in scene.objects if not marks.role_of(obj)]


def mesh_of(obj: Object, depsgraph: Depsgraph) -> Any:
    """What the object draws, or None if the depsgraph does not know."""
    evaluated = obj.evaluated_get(depsgraph)
    return obj.data if not obj.modifiers else evaluated.data if evaluated.is_evaluated else None


def _tasks(
    objects: list[Object], depsgraph: Depsgraph, copies: Scratch, users_levels: Any, skipped: dict[str, Reason]
) -> list[Task]:
    tasks: dict[str, Task] = {}
    keys: dict[Any, str] = {}
    has_nodes = any(modifier.type == "NODES" for obj in objects for modifier in obj.modifiers)
    scatterers, shading = instances.owners_in(depsgraph) if has_nodes else set(), Shading()
    bases = {_base(name) for obj in objects for name in (obj.name, obj.data.name) if not _number(name)}
    levels = {block for name in bases & users_levels.keys() for block in users_levels[name].values()}
    for obj in objects:
        mesh = mesh_of(obj, depsgraph)
        needs, is_level = shading.needs(bulk.materials_of(obj)), obj in levels or obj.data in levels
        reason = eligibility.for_new_levels(obj, mesh, needs, is_level=is_level, has_instances=obj in scatterers)
        if reason:
            skipped[obj.name] = reason
            continue
        if mesh not in keys:
            keys[mesh] = fingerprint.of(mesh)
        if keys[mesh] not in tasks:
            tasks[keys[mesh]] = Task(keys[mesh], _copy(obj, depsgraph, copies) if obj.modifiers else mesh)
        tasks[keys[mesh]].objects.append(obj)
    return list(tasks.values())


def _copy(obj: Object, depsgraph: Depsgraph, scratch: Scratch) -> Any:
    return scratch.own(bulk.copy_of(obj.evaluated_get(depsgraph), depsgraph))


def _levels(scratch: Scratch, task: Task, adopted: list[Any]) -> Iterator[tuple[Any, float]]:
    if not np.isfinite(bulk.positions(task.mesh)).all() or not (full := Surface(task.mesh)).area:
        return
    if not adopted:
        yield from decimate.levels(scratch, full)
        return
    meter = ErrorMeter(scratch, full)
    for mesh, is_copy in adopted:
        if (level := Surface(mesh)).area:
            yield scratch.own(mesh.copy()) if is_copy else mesh, meter.measure(level, same_look=False).error


def _chain(scratch: Scratch, task: Task, found: list[tuple[Any, float]]) -> Chain:
    original = task.objects[0].data
    for number, (mesh, _) in enumerate(found, 1):
        if scratch.owns(mesh):
            scratch.keep(mesh)
            decimate.finish(mesh, original)
            marks.give_role(mesh, chains.ROLE)
            mesh.name, mesh.use_fake_user = f".{original.name[:50]} Level {number}", False
    return Chain(task.key, [mesh for mesh, _ in found], list(accumulate((error for _, error in found), max)))


def _discard_stale(tasks: list[Task]) -> None:
    """A mesh's other chains go, if all of its objects have just been seen."""
    seen: dict[Any, list[str]] = defaultdict(list)
    for task in tasks:
        for obj in task.objects:
            seen[obj.data].append(task.key)
    unseen = {obj.data for obj in set(bpy.data.objects).difference(*(task.objects for task in tasks)) if obj.modifiers}
    for mesh, keys in seen.items():
        if mesh.library is None and mesh not in unseen:
            chains.discard(mesh, set(chains.keys_on(mesh)) - {*keys, fingerprint.of(mesh)})


def _number(name: str) -> int:
    return int(match[2]) if (match := _LEVEL_NAME.fullmatch(name)) else 0


def _base(name: str) -> str:
    return match[1] if (match := _LEVEL_NAME.fullmatch(name)) else name


def _users_levels() -> dict[str, dict[int, Any]]:
    """Meshes and objects that are named as levels, by the name that they belong to. An object wins."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    blocks: list[Any] = [*bpy.data.meshes, *bpy.data.objects]
    for block in blocks:
        if getattr(block, "type", "MESH") == "MESH" and _number(block.name):
            found[_base(block.name)][_number(block.name)] = block
    return dict(found)


def _adoptable(
    task: Task, users_levels: dict[str, dict[int, Any]], depsgraph: Depsgraph, copies: Scratch
) -> list[tuple[Any, bool]]:
    """The user's levels that are lighter than the mesh, the heaviest first, and whether each is a copy."""
    names = (_base(name) for obj in task.objects for name in (obj.name, obj.data.name)) if users_levels else ()
    meshes = []
    for block in next((users_levels[name] for name in names if name in users_levels), {}).values():
        is_copy = bool(getattr(block, "modifiers", None)) and mesh_of(block, depsgraph) is not None
        meshes.append((_copy(block, depsgraph, copies) if is_copy else getattr(block, "data", block), is_copy))
    lighter = [each for each in meshes if 0 < bulk.triangle_count(each[0]) < bulk.triangle_count(task.mesh)]
    return sorted(lighter, key=lambda each: -bulk.triangle_count(each[0]))
