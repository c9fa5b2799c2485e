"""Give objects their chains, a small step at a time, and take them away."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache, partial
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Object, Scene

from ..blender import bulk, instances, marks, nodes, shading
from ..blender.scratch import Scratch
from ..blender.shading import Needs, Shading
from ..jobs.progress import Progress, Steps, part, silent
from ..simplify.error import ErrorMeter
from ..simplify.ladder import Level
from ..simplify.tile_levels import WORTH_TILES
from . import chains, conversion, eligibility, fingerprint, making, users_levels
from .chains import Chain
from .making import Task
from .reasons import Reason
from .workers import Workers

# A mesh that is drawn more often than this gets no tiles: there would be too many parts.
MOST_TILED_USES = 4


def generate(
    objects: Iterable[Object],
    depsgraph: Depsgraph,
    skipped: dict[str, Reason],
    progress: Progress = silent,
    owner: ID | None = None,
) -> Steps:
    """Make the missing chains. A cancel keeps those that are complete. `skipped` gets a reason by object name.

    With an `owner`, the chains are stored on that block, and the meshes are left alone. They are then for nodes, which
    cannot tell that a material has been edited, so they cover every UV map and colour attribute.
    """
    with closing(Scratch()) as copies, closing(Workers()) as workers:
        named = users_levels.in_file()
        tasks = _tasks([obj for obj in with_placed(objects) if obj.type == "MESH"], depsgraph, copies, named, skipped)
        catalogue, due, huge = chains.Catalogue(), list[Task](), list[Task]()
        uses = cache(partial(instances.counts, depsgraph))
        for task in tasks:
            task.adopted = users_levels.lighter_than(task.mesh, task.objects, named, depsgraph, copies)
            if owner:
                task.needs |= Needs(names=frozenset([*task.mesh.uv_layers.keys(), *task.mesh.color_attributes.keys()]))
            chain, wants_tiles = catalogue.get(task.key), not owner and _wants_tiles(task, uses)
            is_valid = chain and not eligibility.for_chain(chain, task.mesh, task.needs)
            if chain and is_valid and not task.adopted:
                _store(task, chain, owner)
            else:
                # Other objects may show the same mesh with other materials.
                task.needs |= Needs(names=chain.measured) if chain else Needs()
            if wants_tiles and not (chain and is_valid and chain.tiles):
                huge.append(task)
            elif task.adopted or not is_valid:
                due.append(task)
        total, done = sum(len(task.mesh.loops) for task in (*huge, *due)), 0
        try:
            for task in huge:
                stage = part(progress, done / total, (done + len(task.mesh.loops)) / total)
                if tiled := (yield from making.tiled_chain(workers, task, stage)):
                    _store(task, tiled, owner)
                    done += len(task.mesh.loops)
                else:
                    due.append(task)
            for finished in workers.run(due, partial(_work_for, workers)):
                if finished:
                    task, levels = finished
                    if levels:
                        _store(task, making.chain(task, levels), owner)
                    else:
                        skipped |= dict.fromkeys((obj.name for obj in task.objects), Reason.NO_SIMPLER)
                    done += len(task.mesh.loops)
                    progress(done / total, f"Simplifying {task.objects[0].name}")
                yield
            if not owner:
                _discard_stale(tasks)
        finally:
            copies.clear()
            chains.sweep()


def remove(objects: Iterable[Object]) -> None:
    """Delete the chains of these objects. A scene's linked meshes share a record, and lose theirs together."""
    for owner in {chains.owner_of(obj) for obj in with_placed(objects) if obj.type == "MESH"}:
        chains.discard(owner, chains.keys_on(owner))
    chains.sweep()


def objects_in(scene: Scene) -> list[Any]:
    """The scene's objects without our stand-ins, and all that they place."""
    return with_placed(obj for obj in scene.objects if not marks.role_of(obj))


def with_placed(objects: Iterable[Object]) -> list[Any]:
    """These objects, and those that their collection instances and particles place."""
    found = list(dict.fromkeys(objects))
    known, groups = set[Any](found), set[Any]()
    for obj in found:
        for source in (source for source in instances.sources_of(obj) if source not in groups):
            groups.add(source)
            found += (new := [each for each in getattr(source, "all_objects", [source]) if each not in known])
            known.update(new)
    return found


def _tasks(
    objects: list[Object], depsgraph: Depsgraph, copies: Scratch, named: users_levels.Named, skipped: dict[str, Reason]
) -> list[Task]:
    tasks: dict[str, Task] = {}
    key_of = cache(fingerprint.of)
    scatterers = instances.owners_in(depsgraph) if any(map(nodes.modifiers_of, objects)) else set()
    materials = Shading(shading.overrides_in(depsgraph.scene.original), also=shading.SOLID)
    levels = users_levels.of_others(objects, named)
    for obj in objects:
        mesh, needs = bulk.drawn_mesh(obj, depsgraph), materials.needs(bulk.materials_of(obj))
        if obj.modifiers and mesh:
            needs |= materials.needs(bulk.materials_of(obj.evaluated_get(depsgraph)))
        is_level, has_instances = (
            obj in levels or obj.data in levels,
            obj in scatterers and bool(nodes.modifiers_of(obj)),
        )
        if reason := eligibility.for_new_levels(obj, mesh, needs, is_level=is_level, has_instances=has_instances):
            skipped[obj.name] = reason
            continue
        if (key := key_of(mesh)) not in tasks:
            copy = copies.own(bulk.copy_of(obj.evaluated_get(depsgraph), depsgraph)) if bulk.is_reshaped(obj) else mesh
            tasks[key] = Task(key, copy, materials.opacities(bulk.materials_of(obj)))
        tasks[key].objects.append(obj)
        tasks[key].needs |= needs
    return list(tasks.values())


def _wants_tiles(task: Task, uses: Callable[[], Counter[Object]]) -> bool:
    """`uses` counts how often each object is drawn as an instance."""
    if task.adopted or bulk.triangle_count(task.mesh) < WORTH_TILES:
        return False
    return sum(max(uses()[obj], 1) for obj in task.objects) <= MOST_TILED_USES


def _work_for(workers: Workers, task: Task) -> Callable[[], list[Level]]:
    if not task.adopted:
        source = workers.source(task.mesh, task.needs, task.opacities)
        return lambda: workers.ladder(source).chain()
    full, *levels = (conversion.to_arrays(mesh, (), with_shading=False) for mesh in (task.mesh, *task.adopted))

    def measure() -> list[Level]:
        if not all(np.isfinite(each.positions).all() and each.area for each in (full, *levels)):
            return []
        errors = ErrorMeter(full.welded(), workers).measure(levels, same_look=False)
        return [Level(0, mesh, error.largest) for mesh, error in zip(levels, errors, strict=True)]

    return measure


def _store(task: Task, chain: Chain, owner: ID | None) -> None:
    for block in {owner or chains.owner_of(obj) for obj in task.objects}:
        chains.store(block, chain)


def _discard_stale(tasks: list[Task]) -> None:
    """A mesh's other chains go, if all of its objects have just been seen."""
    seen: dict[Any, list[str]] = defaultdict(list)
    for task in tasks:
        for obj in task.objects:
            seen[obj.data].append(task.key)
    others = set(bpy.data.objects).difference(*(task.objects for task in tasks))
    unseen = {obj.data for obj in others if obj.type == "MESH" and bulk.is_reshaped(obj)}
    for mesh, keys in seen.items():
        if mesh.library is None and mesh not in unseen and (stale := set(chains.keys_on(mesh)) - set(keys)):
            chains.discard(mesh, stale - {fingerprint.of(mesh)})
