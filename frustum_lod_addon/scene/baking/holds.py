"""Which objects a bake must leave as they are, because something depends on them."""

from collections import defaultdict
from typing import Any

import bpy

from .. import lines, nodes, stored
from ..clouds import record
from ..relations import Relations

_READS_OBJECTS = {"GeometryNodeObjectInfo", "GeometryNodeCollectionInfo"}
_LINE_ART = {"LINEART", "GP_LINEART"}


def is_modified(obj: Any) -> bool:
    return obj.type == "MESH" and any(modifier.show_render for modifier in obj.modifiers)


def may_scatter(obj: Any) -> bool:
    """Whether it may draw more than its own mesh, on some frame."""
    groups = [modifier.node_group for modifier in obj.modifiers if modifier.type == "NODES"]
    return bool(obj.particle_systems or obj.instance_type != "NONE") or any(
        node.bl_idname in _READS_OBJECTS for group in groups for node in nodes.within(group)
    )


def find(scene: Any, relations: Relations, needed: set[Any]) -> dict[Any, str]:
    """By mesh object: the reason."""
    objects = [obj for obj in bpy.data.objects if obj.type == "MESH" and obj in needed]
    if scene.render.use_freestyle or any(_draws_line_art(obj) for obj in bpy.data.objects if obj in needed):
        return dict.fromkeys(objects, "Freestyle or Line Art draws its edges")
    read = relations.reached_from(
        block
        for block in needed
        if isinstance(block, bpy.types.Object | bpy.types.Collection)
        and (_is_template(block) or any(_reads(user, block) for user in relations.users.get(block, set()) & needed))
    )
    elsewhere = relations.reached_from(relations.other_scenes(scene))
    settings = stored.settings(scene)
    scope = relations.reached_from(item.collection for item in settings.collections if item.collection)
    names = defaultdict(list)
    for obj in (obj for obj in bpy.data.objects if obj.library is None or obj in needed):
        names[obj.name].append(obj)
    clashing = {obj for same in names.values() if len(same) > 1 for obj in same if obj.library}
    world = scene.rigidbody_world
    simulated = world and world.enabled and not world.point_cache.is_baked

    def reason(obj: Any) -> str:
        collides = any(modifier.type == "COLLISION" for modifier in obj.modifiers)
        reasons = {
            "it is a cloud or a line": record.is_cloud(obj) or lines.is_marked(obj),
            "it is set to Always Keep": obj.frustum_lod_keep,
            "it is out of scope": settings.scope == "COLLECTIONS" and obj not in scope,
            "another object reads or scatters it": obj in read,
            "another scene shows it": obj in elsewhere,
            "it is part of a simulation": collides or (simulated and obj.rigid_body) or _is_force(obj),
            # Object Info's Random comes from the name.
            "it is linked, and a local copy would be renamed": clashing and clashing & relations.linked_users(obj),
        }
        return next((why for why, holds in reasons.items() if holds), "")

    return {obj: why for obj in objects if (why := reason(obj))}


def _is_force(obj: Any) -> bool:
    return bool(obj.field) and obj.field.type != "NONE"


def _draws_line_art(obj: Any) -> bool:
    return any(m.type in _LINE_ART for m in (*obj.modifiers, *getattr(obj, "grease_pencil_modifiers", ())))


def _is_template(block: Any) -> bool:
    parent = getattr(block, "parent", None)
    return bool(parent) and (parent.instance_type in ("VERTS", "FACES") or _is_template(parent))


def _reads(user: Any, block: Any) -> bool:
    """Whether the user may depend on the block's geometry, and not only on its place."""
    if not isinstance(user, bpy.types.Object):
        return not isinstance(user, bpy.types.Collection | bpy.types.Scene | bpy.types.Camera)
    constraints: Any = user.constraints
    on_surface = (each for each in constraints if each.type == "SHRINKWRAP" or getattr(each, "subtarget", ""))
    return (
        user.type == "ARMATURE"
        or (user.parent == block and user.parent_type != "OBJECT")
        or any(_points_to(each, block) for each in (*user.modifiers, *on_surface))
    )


def _points_to(owner: Any, block: Any) -> bool:
    """Some modifiers keep their pointers deeper."""
    pointers = (each.identifier for each in owner.bl_rna.properties if each.type == "POINTER")
    deeper = owner.type in ("NODES", "PARTICLE_SYSTEM", "FLUID", "DYNAMIC_PAINT")
    return deeper or any(getattr(owner, name) == block for name in pointers)
