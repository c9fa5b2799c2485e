"""Generate Levels: store the chains of objects in the file, a small step at a time, and take them away."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import bpy
from bpy.types import ID, Depsgraph, Object, Scene

from ..blender import bulk, instances, marks
from ..blender.relations import reached
from ..blender.scratch import Scratch
from ..jobs.progress import Progress, Steps, silent
from ..simplify.triangles import Triangles
from . import chains, fingerprint, making, recipes
from .chains import Chain, StoredMesh
from .reasons import Reason
from .recipes import Made
from .tasks import Planner, Task
from .workers import Workers


def generate(
    objects: Iterable[Object],
    depsgraph: Depsgraph,
    skipped: dict[str, Reason],
    progress: Progress = silent,
    owner: ID | None = None,
) -> Steps:
    """Make the missing chains. A cancel keeps those that are complete. `skipped` gets a reason by object name.

    With an `owner`, the chains are for nodes. They are stored on that block, and the meshes are left alone.
    """
    with closing(Scratch()) as copies, closing(Workers()) as workers:
        planner = Planner(depsgraph, chains.Catalogue(), copies, skipped)
        try:
            yield from planner.plan(with_placed(objects), for_nodes=bool(owner))
            for task in planner.tasks.values():
                if task.chain:
                    _store(task, task.chain, owner)
            # Levels in halves would double the size of the file.
            for finished in recipes.make(planner.orders(), workers, progress, in_halves=False):
                if finished:
                    task, made = finished[0].task, finished[1]
                    if made.levels:
                        _store(task, _in_file(made, task, planner.drawn_mesh(task)), owner)
                    else:
                        skipped |= dict.fromkeys((obj.name for obj in task.objects), Reason.NO_SIMPLER)
                yield
            if not owner:
                _discard_stale(list(planner.tasks.values()))
        finally:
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
    return [each for each in reached(objects, instances.sources_of) if isinstance(each, Object)]


def _in_file(made: Made, task: Task, full: Any) -> Chain:
    def ours(arrays: Triangles, number: int) -> StoredMesh:
        mesh = making.mesh(arrays, made.label, number, chains.ROLE)
        for index, material in enumerate(full.materials):
            mesh.materials[index] = material and material.original
        return StoredMesh(mesh)

    theirs = {mesh.session_uid: StoredMesh(mesh) for mesh in task.adopted}
    return making.chain(made, ours, theirs.__getitem__)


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
