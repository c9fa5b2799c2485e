"""Have Cycles keep a search tree for each mesh, so that hiding or moving an object rebuilds none of them.

Cycles puts all the meshes that have one user into one tree. So each gets a second user: an instance of no size, which
no ray can hit.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..blender import bulk, nodes, versions
from ..blender.shading import Shading, overrides_in


@contextmanager
def kept_apart(scene: Any, objects: Iterable[Any]) -> Iterator[None]:
    """These must be objects that the render shows, or it would load them for nothing."""
    shading, collection = Shading(overrides_in(scene)), bpy.data.collections.new("Second users")
    for obj in (obj for obj in objects if _may_be_instanced(scene, obj, shading)):
        collection.objects.link(obj)
    holder = bpy.data.objects.new(collection.name, None)
    holder.instance_type, holder.instance_collection, holder.scale = "COLLECTION", collection, (0, 0, 0)
    scene.collection.objects.link(holder)
    try:
        yield
    finally:
        bpy.data.batch_remove([holder, collection])


def _may_be_instanced(scene: Any, obj: Any, shading: Shading) -> bool:
    """Not what has instances of its own, nor what Cycles works out from the transform of any one user."""
    if obj.type != "MESH" or obj.instance_type != "NONE":
        return False
    kinds = set(map(nodes.kind_of, obj.modifiers))
    if kinds & {"NODES", "PARTICLE_SYSTEM"} or any(versions.is_diced(scene, obj, each) for each in obj.modifiers):
        return False
    needs = shading.needs(bulk.materials_of(obj))
    return not (needs.displaces or needs.radiant)
