"""Expand instances: those that the depsgraph lists one by one, and collection instances as whole arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..core.arrays import Array

NO_ID = 2**31 - 1  # in an instance's `persistent_id`, past its last step
# By collection: the (n, 4, 4) world matrices of the objects that instance it.
CollectionPlacements = dict[bpy.types.Collection, Array]


def generated_by(owners: set[Object] | None, depsgraph: Depsgraph) -> Iterator[tuple[Object, Any]]:
    """Each instance of these objects, or of all, with its owner. Blender reuses the instance, so do not keep it."""
    if owners is not None and not owners:
        return
    for instance in depsgraph.object_instances:
        if instance.is_instance:
            owner: Any = instance.parent.original
            if owners is None or owner in owners:
                yield owner, instance


def owners_in(depsgraph: Depsgraph) -> set[Object]:
    """The objects that have any instances."""
    return {owner for owner, _ in generated_by(None, depsgraph)}


def with_node_instances(objects: Iterable[Object], depsgraph: Depsgraph) -> set[Object]:
    """Those whose nodes give instances. Blender also lists an object's own curves, points and volume as instances."""
    found, pending = set(), set(objects)
    for owner, instance in generated_by(pending, depsgraph):
        is_own = instance.persistent_id[1] == NO_ID and instance.instance_object.original == owner
        if not (is_own or instance.particle_system):
            found.add(owner)
            pending.discard(owner)
            if not pending:
                break
    return found


def counts(depsgraph: Depsgraph) -> Counter[Object]:
    """How often each object is drawn as an instance."""
    return Counter(instance.instance_object.original for _, instance in generated_by(None, depsgraph))


def sources_of(obj: Object) -> list[Any]:
    """The collections and objects that it places as a collection instance, or as particles."""
    settings = [system.settings for system in obj.particle_systems]
    placed: list[Any] = [each.instance_object for each in settings if each.render_type == "OBJECT"]
    placed += [each.instance_collection for each in settings if each.render_type == "COLLECTION"]
    return [each for each in (collection_of(obj), *placed) if each]


def collection_of(obj: Object) -> Any:
    """The collection that an object instances, or None."""
    return obj.original.instance_collection if obj.instance_type == "COLLECTION" else None


def places_objects(obj: Object) -> bool:
    """Whether it repeats objects on its vertices, faces or particles, and draws no hair or dots."""
    return (bool(obj.particle_systems) or obj.instance_type in ("VERTS", "FACES")) and not draws_strands(obj)


def draws_strands(obj: Object) -> bool:
    return any(
        system.settings.render_type not in ("OBJECT", "COLLECTION") or system.settings.display_method != "RENDER"
        for system in obj.particle_systems
    )


def placements_of(objects: Iterable[Object]) -> CollectionPlacements:
    """Where these evaluated objects place collections."""
    found = defaultdict(list)
    for obj in objects:
        if collection := collection_of(obj):
            found[collection].append(obj.matrix_world)
    return {collection: np.array(matrices, np.float64) for collection, matrices in found.items()}


def members(placements: CollectionPlacements, depsgraph: Depsgraph) -> Iterator[tuple[list[Object], Array]]:
    """For each placed collection, nested ones too: its m evaluated objects, and their (n, m, 4, 4) world matrices."""
    for collection, places in placements.items():
        evaluated: list[Any] = [obj.evaluated_get(depsgraph) for obj in collection.all_objects]
        objects = [obj for obj in evaluated if obj.is_evaluated]
        if not objects:
            continue
        own = np.array([obj.matrix_world for obj in objects], np.float64)
        own[:, :3, 3] -= np.array(collection.instance_offset)
        matrices = places[:, None] @ own
        yield objects, matrices
        nested = defaultdict(list)
        for column, obj in enumerate(objects):
            if inner := collection_of(obj):
                nested[inner].append(matrices[:, column])
        yield from members({inner: np.concatenate(each) for inner, each in nested.items()}, depsgraph)
