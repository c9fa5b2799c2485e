"""Expand instances: those that the depsgraph lists one by one, and collection instances as whole arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..core.arrays import Array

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


def collection_of(obj: Object) -> Any:
    """The collection that an object instances, or None."""
    return obj.original.instance_collection if obj.instance_type == "COLLECTION" else None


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
