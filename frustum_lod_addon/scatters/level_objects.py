"""Objects that show a level in place of an instanced object, and that shaders cannot tell from it."""

from typing import Any

import bpy
from bpy.types import Object

from ..blender import marks, names, stored
from . import ownership

_SOURCE = "_frustum_lod_source"
_LOOKS = (
    *("pass_index", "display_type", "is_holdout", "is_shadow_catcher", "visible_camera", "visible_diffuse"),
    *("visible_glossy", "visible_transmission", "visible_volume_scatter", "visible_shadow"),
)


def make(level: Any, materials: tuple[Any, ...], source: Any) -> Any:
    """An object that shows a level and looks like `source`, which is None for bare geometry."""
    if tuple(level.materials) != (materials or (None,)):
        level = ownership.part(level.copy())
        for index in range(max(len(materials), len(level.materials))):
            if index == len(level.materials):
                level.materials.append(None)
            level.materials[index] = materials[index] if index < len(materials) else None
    obj = ownership.part(bpy.data.objects.new(".Frustum LOD Level", level))
    if source:
        obj[_SOURCE] = source
        copy_look(obj, source)
    return obj


def follow(changed: set[Any] | None) -> None:
    """Copy the look of these instanced objects, or of all, to the objects that show their levels."""
    for obj in _all():
        if changed is None or obj[_SOURCE] in changed:
            copy_look(obj, obj[_SOURCE])


def drop_materials() -> None:
    """Empty the material slots that are linked to the level objects. `follow` fills them again."""
    for slot in (slot for obj in _all() for slot in obj.material_slots if slot.link == "OBJECT"):
        slot.material = None


def _all() -> list[Any]:
    """Every level object. They are found through the nodes, since a scene may have very many objects."""
    groups = marks.with_role(bpy.data.node_groups, ownership.PART)
    shown = (node.inputs[0].default_value for group in groups for node in group.nodes if node.type == "OBJECT_INFO")
    return [obj for obj in shown if obj and obj.get(_SOURCE) and stored.is_local(obj)]


def copy_look(obj: Object, source: Any, name: str = "") -> None:
    """Only what differs is written, since each write has the scatter evaluated again."""
    if names.hash_of(obj.name) != names.hash_of(source.name):
        obj.name = names.with_same_random(source.name, name or f".{source.name[:10]} Level")
    for look in _LOOKS:
        if getattr(obj, look) != getattr(source, look):
            setattr(obj, look, getattr(source, look))
    if obj.color[:] != source.color[:]:
        obj.color = source.color
    for ours, theirs in zip(obj.material_slots, source.material_slots, strict=False):
        if ours.link != theirs.link:
            ours.link = theirs.link
        if ours.link == "OBJECT" and ours.material != theirs.material:
            ours.material = theirs.material
    # A shader takes the mesh's property where the object has none.
    for key, value in (dict(source.data.items() if source.data else ()) | dict(source.items())).items():
        plain = value.to_list() if hasattr(value, "to_list") else value
        mine = obj[key].to_list() if hasattr(obj.get(key), "to_list") else obj.get(key)
        if isinstance(plain, int | float | list) and "frustum_lod" not in key and key != "lod_level" and mine != plain:
            obj[key] = plain
            obj.update_tag()
