"""Which meshes of some objects lack a chain, and the recipes for those."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from bpy.types import Depsgraph, Mesh, Object

from ..blender import bulk, instances, nodes, shading, versions
from ..blender.scratch import Scratch
from ..blender.shading import Needs, Shading
from ..jobs.progress import Steps
from ..simplify.ladder import Source
from ..simplify.tile_levels import WORTH_TILES
from . import characters, conversion, eligibility, fingerprint, users_levels
from .chains import Catalogue, Chain
from .reasons import Reason
from .recipes import Label, Order, Recipe, UsersLevel
from .workers import Workers

# A mesh that is drawn more often than this gets no tiles: there would be too many parts.
MOST_TILED_USES = 4


@dataclass(eq=False)
class Task:
    """One distinct mesh, and the objects that show it."""

    key: str
    opacities: tuple[float, ...]
    objects: list[Any] = field(default_factory=list)
    needs: Needs = field(default_factory=Needs)
    chain: Chain | None = None  # the one that it has, if that is all that it needs
    wants_tiles: bool = False
    ignores_normals: bool = False
    adopted: dict[Mesh, bool] = field(default_factory=dict)  # the user's levels, and whether each is a copy
    holders: tuple[object, ...] = ()
    characters: set[Object] = field(default_factory=set)  # those of its objects for whose stored mesh it is

    def is_of_stored(self, obj: Object) -> bool:
        return obj in self.characters or not bulk.is_reshaped(obj)


@dataclass(frozen=True, eq=False)
class TaskOrder(Order):
    task: Task


class Planner:
    """The copies that it makes go into `copies`, and `skipped` gets a reason by object name."""

    def __init__(self, depsgraph: Depsgraph, catalogue: Catalogue, copies: Scratch, skipped: dict[str, Reason]) -> None:
        self._depsgraph, self._catalogue, self._copies, self.skipped = depsgraph, catalogue, copies, skipped
        self.tasks: dict[str, Task] = {}

    def plan(self, objects: Iterable[Object], for_nodes: bool = False, with_characters: bool = False) -> Steps:
        """Steps that fill `tasks`.

        Nodes cannot tell that a material has been edited, so their levels cover every UV map and colour attribute.
        """
        named, uses = users_levels.in_file(), cache(partial(instances.counts, self._depsgraph))
        yield from self._gather([obj for obj in objects if obj.type == "MESH"], named, with_characters)
        for task in self.tasks.values():
            mesh, chain = self.drawn_mesh(task), self._catalogue.get(task.key)
            if not task.characters:
                task.adopted = users_levels.lighter_than(mesh, task.objects, named, self._depsgraph, self._copies)
                task.wants_tiles = not for_nodes and _wants_tiles(task, mesh, uses)
            if for_nodes:
                task.needs |= Needs(names=frozenset([*mesh.uv_layers.keys(), *mesh.color_attributes.keys()]))
            if chain and not (task.adopted or eligibility.for_chain(chain, mesh, task.needs)):
                task.chain = chain if chain.tiles or not task.wants_tiles else None
            # Other objects may show the same mesh with other materials.
            task.needs |= Needs(names=chain.measured) if chain else Needs()
            task.holders = tuple({(obj.data if task.is_of_stored(obj) else obj).session_uid for obj in task.objects})
            yield

    def orders(self) -> list[TaskOrder]:
        due = [task for task in self.tasks.values() if not task.chain]
        return [
            TaskOrder(partial(self._recipe, task), len(self.drawn_mesh(task).loops), task.wants_tiles, task)
            for task in due
        ]

    def drawn_mesh(self, task: Task) -> Any:
        obj = task.objects[0]
        return obj.data if task.is_of_stored(obj) else bulk.drawn_mesh(obj, self._depsgraph)

    def _gather(self, objects: list[Object], named: users_levels.Named, with_characters: bool) -> Steps:
        depsgraph, key_of, levels = self._depsgraph, cache(fingerprint.of), users_levels.of_others(objects, named)
        scatterers = instances.owners_in(depsgraph) if any(map(nodes.modifiers_of, objects)) else set()
        materials = Shading(shading.overrides_in(depsgraph.scene.original), also=shading.SOLID)
        for obj in objects:
            needs, stack = materials.needs(bulk.materials_of(obj)), characters.stack_of(obj, depsgraph.scene)
            if stack and with_characters and stack.can_be_lightened:
                mesh = bulk.mesh_of(obj)
                # Less subdivision needs no chain.
                if (reason := eligibility.for_following_a_cage(mesh, needs)) or not stack.only_moves:
                    self.skipped |= {obj.name: reason} if reason and not stack.subdivisions else {}
                    continue
            else:
                mesh = None if stack else bulk.drawn_mesh(obj, depsgraph)
                if obj.modifiers and mesh:
                    needs |= materials.needs(bulk.materials_of(obj.evaluated_get(depsgraph)))
                is_level = obj in levels or obj.data in levels
                has_instances = obj in scatterers and bool(nodes.modifiers_of(obj))
                if reason := eligibility.for_new_levels(
                    obj, mesh, needs, is_level=is_level, has_instances=has_instances
                ):
                    self.skipped[obj.name] = reason
                    continue
            if (key := stack.key_for(key_of(mesh)) if stack else key_of(mesh)) not in self.tasks:
                opacities = materials.opacities(bulk.materials_of(obj))
                self.tasks[key] = Task(key, opacities, ignores_normals=bool(stack and stack.ignores_normals))
            self.tasks[key].objects.append(obj)
            self.tasks[key].characters.update([obj] if stack else [])
            self.tasks[key].needs |= needs
            yield

    def _recipe(self, task: Task, workers: Workers) -> Recipe:
        obj = task.objects[0]
        mesh = obj.data
        if not task.is_of_stored(obj):
            mesh = self._copies.own(bulk.copy_of(obj.evaluated_get(self._depsgraph), self._depsgraph))
        elif task.ignores_normals:
            versions.clear_custom_normals(self._copies.holder(mesh := self._copies.own(mesh.copy())))
        names = task.needs.attributes_of(mesh)
        layout = conversion.Layout.of(mesh, texture_space_of=obj.data)
        label = Label(task.key, obj.data.name, task.holders, layout, names, conversion.wires_of(mesh))
        if not (task.wants_tiles or task.adopted):
            return Recipe(label, workers.source(mesh, task.needs, task.opacities))
        theirs = [
            UsersLevel(conversion.to_arrays(each, names), 0 if is_copy else each.session_uid, fingerprint.of(each))
            for each, is_copy in task.adopted.items()
        ]
        return Recipe(label, Source.of(conversion.to_arrays(mesh, names), task.opacities), task.wants_tiles, theirs)


def _wants_tiles(task: Task, mesh: Mesh, uses: Callable[[], Counter[Object]]) -> bool:
    """`uses` counts how often each object is drawn as an instance. Loose edges would belong to no tile."""
    if task.adopted or bulk.triangle_count(mesh) < WORTH_TILES or len(conversion.wires_of(mesh)):
        return False
    return sum(max(uses()[obj], 1) for obj in task.objects) <= MOST_TILED_USES
