"""Expand instances: those that the depsgraph lists one by one, and collection instances as whole arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ..core.arrays import Array

NO_ID = 2**31 - 1  # in an instance's `persistent_id`, past its last step
Layout = dict[Any, Array]  # by original object: its (n, 4, 4) places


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


def is_from_nodes(owner: Object, instance: Any) -> bool:
    """Blender also lists an object's particles, and its own curves, points and volume, as instances."""
    is_own = instance.persistent_id[1] == NO_ID and instance.instance_object.original == owner
    return not (is_own or instance.particle_system)


def counts(depsgraph: Depsgraph) -> Counter[Object]:
    """How often each object is drawn as an instance."""
    return Counter(instance.instance_object.original for _, instance in generated_by(None, depsgraph))


def sources_of(obj: Any) -> list[Any]:
    """What an object places as a collection instance or as particles, or what a collection holds."""
    if isinstance(obj, Collection):
        return [*obj.children, *obj.objects]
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


def shown_in(collection: Any, depsgraph: Depsgraph) -> list[Object]:
    """The objects that an instance of this collection shows."""
    is_render = depsgraph.mode == "RENDER"
    if collection.hide_render if is_render else collection.hide_viewport:
        return []
    own = [obj for obj in collection.objects if (_is_rendered(obj, depsgraph) if is_render else not obj.hide_viewport)]
    return list(dict.fromkeys([*own, *(obj for child in collection.children for obj in shown_in(child, depsgraph))]))


def members(collection: Any, depsgraph: Depsgraph) -> Layout:
    """All that an instance of this collection shows, however deeply, in the instance's own space."""
    objects = shown_in(collection, depsgraph)
    places = np.array([obj.evaluated_get(depsgraph).matrix_world for obj in objects], np.float64).reshape(-1, 1, 4, 4)
    places[..., :3, 3] -= np.array(collection.instance_offset)
    return with_members(dict(zip(objects, places, strict=True)), depsgraph)


def with_members(layout: Layout, depsgraph: Depsgraph) -> Layout:
    """These objects, and the members of the collections that they instance."""
    found, placing = defaultdict(list, {obj: [places] for obj, places in layout.items()}), defaultdict(list)
    for obj in filter(collection_of, layout):
        placing[collection_of(obj)].append(layout[obj])
    for collection, each in placing.items():
        places = np.concatenate(each)[:, None]
        for obj, within in members(collection, depsgraph).items():
            found[obj].append((places @ within).reshape(-1, 4, 4))
    return {obj: np.concatenate(each) for obj, each in found.items()}


def _is_rendered(obj: Object, depsgraph: Depsgraph) -> bool:
    return (evaluated := obj.evaluated_get(depsgraph)).is_evaluated and not evaluated.hide_render
