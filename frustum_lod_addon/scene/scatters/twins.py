"""Objects that show a level in place of an instanced object, and that shaders cannot tell from it."""

from itertools import count
from typing import Any

import bpy

from .. import nodes, stored
from . import roles

_SOURCE = "_frustum_lod_source"
_LOOKS = (
    *("pass_index", "display_type", "is_holdout", "is_shadow_catcher", "visible_camera", "visible_diffuse"),
    *("visible_glossy", "visible_transmission", "visible_volume_scatter", "visible_shadow"),
)
_BASE, _DIGITS, _ZERO = 37, 7, ord("0")


def make(level: Any, materials: tuple[Any, ...], source: Any) -> Any:
    """`source` is None for bare geometry."""
    if tuple(level.materials) != (materials or (None,)):
        level = roles.part(level.copy())
        for index in range(max(len(materials), len(level.materials))):
            if index == len(level.materials):
                level.materials.append(None)
            level.materials[index] = materials[index] if index < len(materials) else None
    twin = roles.part(bpy.data.objects.new(".Frustum LOD Level", level))
    if source:
        twin[_SOURCE] = source
        _dress(twin, source)
    return twin


def follow(changed: set[Any] | None) -> None:
    """Keep the twins of these objects, or of all, like them."""
    for twin in _all():
        if changed is None or twin[_SOURCE] in changed:
            _dress(twin, twin[_SOURCE])


def drop_materials() -> None:
    """Those that `follow` brings back."""
    for slot in (slot for twin in _all() for slot in twin.material_slots if slot.link == "OBJECT"):
        slot.material = None


def _all() -> list[Any]:
    """Through the nodes, since a scene may have very many objects."""
    groups: list[Any] = [each for each in bpy.data.node_groups if nodes.role_of(each) == roles.PART]
    shown = (node.inputs[0].default_value for group in groups for node in group.nodes if node.type == "OBJECT_INFO")
    return [obj for obj in shown if obj and obj.get(_SOURCE) and stored.is_local(obj)]


def _dress(twin: Any, source: Any) -> None:
    """Only what differs is written, since each write has the scatter evaluated again."""
    if _hash(twin.name) != _hash(source.name):
        names = (_with_hash(f".{source.name[:10]} Level {number} ", _hash(source.name)) for number in count(1))
        twin.name = next(name for name in names if name not in bpy.data.objects)
    for name in _LOOKS:
        if getattr(twin, name) != getattr(source, name):
            setattr(twin, name, getattr(source, name))
    if twin.color[:] != source.color[:]:
        twin.color = source.color
    for ours, theirs in zip(twin.material_slots, source.material_slots, strict=False):
        if ours.link != theirs.link:
            ours.link = theirs.link
        if ours.link == "OBJECT" and ours.material != theirs.material:
            ours.material = theirs.material
    for name, value in source.items():
        plain = value.to_list() if hasattr(value, "to_list") else value
        mine = twin[name].to_list() if hasattr(twin.get(name), "to_list") else twin.get(name)
        if (
            isinstance(plain, int | float | list)
            and "frustum_lod" not in name
            and name != "lod_level"
            and mine != plain
        ):
            twin[name] = plain


def _hash(name: str) -> int:
    """Blender's `BLI_hash_string`, from which Object Info's Random starts."""
    value = 0
    for byte in name.encode():
        value = (value * _BASE + byte) % 2**32
    return value


def _with_hash(start: str, wanted: int) -> str:
    """The hash is a number in base 37, so seven more digits can bring it to any value."""
    missing = (wanted - _hash(start + "0" * _DIGITS)) % 2**32
    return start + "".join(chr(_ZERO + missing // _BASE**place % _BASE) for place in reversed(range(_DIGITS)))
