"""Levels that the user has made, known by their names: `Rock_LOD1`, `Rock_LOD2` and so on."""

import re
from collections import defaultdict
from typing import Any

import bpy
from bpy.types import ID, Depsgraph, Mesh, Object

from ..blender import bulk
from ..blender.scratch import Scratch

Named = dict[str, dict[int, Any]]  # meshes and objects, by the name that they belong to and their number
_LEVEL_NAME = re.compile(r"(.*)[_. -]LOD_?(\d{1,2})", re.IGNORECASE)


def _number(name: str) -> int:
    return int(match[2]) if (match := _LEVEL_NAME.fullmatch(name)) else 0


def _base(name: str) -> str:
    return match[1] if (match := _LEVEL_NAME.fullmatch(name)) else name


def in_file() -> Named:
    """Meshes and objects that are named as levels, by the name that they belong to. An object wins."""
    found: Named = defaultdict(dict)
    blocks: list[Any] = [*bpy.data.meshes, *bpy.data.objects]
    for block in blocks:
        if getattr(block, "type", "MESH") == "MESH" and _number(block.name):
            found[_base(block.name)][_number(block.name)] = block
    return dict(found)


def of_others(objects: list[Object], named: Named) -> set[ID]:
    """The meshes and objects that are levels of any of these objects."""
    bases = {_base(name) for obj in objects for name in (obj.name, obj.data.name) if not _number(name)}
    return {block for name in bases & named.keys() for block in named[name].values()}


def lighter_than(
    mesh: Mesh, objects: list[Object], named: Named, depsgraph: Depsgraph, copies: Scratch
) -> dict[Mesh, bool]:
    """The levels of these objects that are lighter than their mesh, the heaviest first, and whether each is a copy."""
    names = (_base(name) for obj in objects for name in (obj.name, obj.data.name)) if named else ()
    found = {}
    for block in next((named[name] for name in names if name in named), {}).values():
        if getattr(block, "modifiers", None) and bulk.drawn_mesh(block, depsgraph) is not None:
            found[copies.own(bulk.copy_of(block.evaluated_get(depsgraph), depsgraph))] = True
        else:
            found[getattr(block, "data", block)] = False
    lighter = [each for each in found if 0 < bulk.triangle_count(each) < bulk.triangle_count(mesh)]
    return {each: found[each] for each in sorted(lighter, key=bulk.triangle_count, reverse=True)}
