"""Give objects their chains, a small step at a time, and take them away."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate, compress
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Mesh, Object, Scene

from ..blender import bulk, instances, marks, nodes, shading
from ..blender.scratch import Scratch
from ..blender.shading import Needs, Shading
from ..jobs.progress import Progress, Steps, silent
from ..simplify.error import ErrorMeter
from ..simplify.ladder import Level
from . import chains, conversion, eligibility, fingerprint, users_levels
from .chains import Chain
from .reasons import Reason
from .workers import Workers


@dataclass
class Task:
    """One distinct mesh, and the objects that show it."""

    key: str
    mesh: Any  # a copy, where modifiers make it
    opacities: tuple[float, ...]
    objects: list[Any] = field(default_factory=list)
    needs: Needs = field(default_factory=Needs)
    adopted: dict[Mesh, bool] = field(default_factory=dict)  # the user's levels, and whether each is a copy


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
        tasks = _tasks([obj for obj in objects if obj.type == "MESH"], depsgraph, copies, named, skipped)
        catalogue, due = chains.Catalogue(), []
        for task in tasks:
            task.adopted = users_levels.lighter_than(task.mesh, task.objects, named, depsgraph, copies)
            if owner:
                task.needs |= Needs(names=frozenset([*task.mesh.uv_layers.keys(), *task.mesh.color_attributes.keys()]))
            chain = catalogue.get(task.key)
            if (
                chain
                and chain.measured is not None
                and not (task.adopted or eligibility.for_chain(chain, task.mesh, task.needs))
            ):
                _store(task, chain, owner)
            else:
                # Other objects may show the same mesh with other materials.
                task.needs |= Needs(names=chain.measured or frozenset()) if chain else Needs()
                due.append(task)
        total, done = sum(len(task.mesh.loops) for task in due), 0
        try:
            for finished in workers.run(due, partial(_work_for, workers)):
                if finished:
                    task, levels = finished
                    if levels:
                        _store(task, _chain(task, levels), owner)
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
    for owner in {chains.owner_of(obj) for obj in objects if obj.type == "MESH"}:
        chains.discard(owner, chains.keys_on(owner))
    chains.sweep()


def objects_in(scene: Scene) -> list[Any]:
    """The scene's objects, without our stand-ins."""
    return [obj for obj in scene.objects if not marks.role_of(obj)]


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
        is_level = obj in levels or obj.data in levels
        if reason := eligibility.for_new_levels(obj, mesh, needs, is_level=is_level, has_instances=obj in scatterers):
            skipped[obj.name] = reason
            continue
        if (key := key_of(mesh)) not in tasks:
            copy = copies.own(bulk.copy_of(obj.evaluated_get(depsgraph), depsgraph)) if obj.modifiers else mesh
            tasks[key] = Task(key, copy, materials.opacities(bulk.materials_of(obj)))
        tasks[key].objects.append(obj)
        tasks[key].needs |= needs
    return list(tasks.values())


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


def _chain(task: Task, levels: list[Level]) -> Chain:
    if task.adopted:
        meshes = [mesh.copy() if is_copy else mesh for mesh, is_copy in task.adopted.items()]
        made = list(compress(meshes, task.adopted.values()))
    else:
        made = meshes = [conversion.to_level(level.mesh, task.mesh) for level in levels]
    original = task.objects[0].data
    for number, mesh in enumerate(meshes, 1):
        if mesh in made:
            mesh.id_properties_clear()
            marks.give_role(mesh, chains.ROLE)
            mesh.name, mesh.use_fake_user = f".{original.name[:50]} Level {number}", False
            mesh.texspace_location, mesh.texspace_size = original.texspace_location, original.texspace_size
            for index, material in enumerate(() if task.adopted else task.mesh.materials):
                mesh.materials[index] = material
    errors = list(accumulate((level.error for level in levels), max))
    return Chain(task.key, meshes, errors, task.needs.attributes_of(task.mesh))


def _discard_stale(tasks: list[Task]) -> None:
    """A mesh's other chains go, if all of its objects have just been seen."""
    seen: dict[Any, list[str]] = defaultdict(list)
    for task in tasks:
        for obj in task.objects:
            seen[obj.data].append(task.key)
    unseen = {obj.data for obj in set(bpy.data.objects).difference(*(task.objects for task in tasks)) if obj.modifiers}
    for mesh, keys in seen.items():
        if mesh.library is None and mesh not in unseen and (others := set(chains.keys_on(mesh)) - set(keys)):
            chains.discard(mesh, others - {fingerprint.of(mesh)})
