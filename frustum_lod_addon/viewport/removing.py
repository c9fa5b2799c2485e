"""Remove All: take everything of ours out of a file that is to be handed on, but for clouds and marked lines."""

from typing import Any

import bpy

from ..blender import marks, stored, tags
from ..blender.settings import settings_of
from ..core.levels import CULLED
from ..levels import chains
from ..scatters import modifiers

# Clouds and lines go by these.
_FOR_CLOUDS_AND_LINES = ("format_version", "locked_interface", "point_budget", "render_point_budget", "eye_dome")


def remove_all() -> dict[str, int]:
    """The scenes must be restored. Returns how many of each kind there were. What is linked cannot be changed."""
    objects, scenes = list(filter(stored.is_local, bpy.data.objects)), list(filter(stored.is_local, bpy.data.scenes))
    levels = list(marks.with_role(bpy.data.meshes, chains.ROLE))
    found = {"tags": sum(tags.read(obj) >= CULLED for obj in objects), "levels": len(levels)}
    tags.remove(objects)
    kept: list[Any] = [each for each in (*bpy.data.objects, *bpy.data.images) if each.library is None]
    kept = [each for each in kept if each.is_property_set("frustum_lod_keep")]
    found["always_keep"] = sum(each.frustum_lod_keep for each in kept)
    for each in kept:
        each.property_unset("frustum_lod_keep")
    found["modifiers"] = modifiers.remove_from_file()
    for owner in filter(stored.is_local, (*bpy.data.meshes, *scenes)):
        owner.pop(chains.RECORD, None)
    chains.sweep()
    found["levels"] -= sum(1 for _ in marks.with_role(bpy.data.meshes, chains.ROLE))
    return found | {"settings": sum(map(_reset, scenes))}


def in_words(found: dict[str, int]) -> str:
    names = {"always_keep": "Always Keep marks", "modifiers": "instance modifiers"}
    parts = [f"{names.get(kind, kind)}: {count:,}" for kind, count in found.items() if count]
    return f"Removed {', '.join(parts)}" if parts else "The file has nothing of Frustum LOD's to remove"


def _reset(scene: Any) -> int:
    """Returns how many settings were not at their defaults."""
    settings = settings_of(scene)
    is_needed = any(marks.is_cloud(obj) or marks.is_line(obj) for obj in scene.objects)
    own = [each for each in settings.bl_rna.properties if each.is_runtime and each.identifier != "origin"]
    own = [each for each in own if not (is_needed and each.identifier in _FOR_CLOUDS_AND_LINES)]
    count = sum(settings.is_property_set(each.identifier) and not each.is_hidden for each in own)
    for each in own:
        settings.property_unset(each.identifier)
    if not is_needed:
        scene.property_unset("frustum_lod")
    return count
