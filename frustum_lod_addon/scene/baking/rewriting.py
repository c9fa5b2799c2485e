"""Carry out a plan on the open file, leaving plain Blender data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from .. import lines, stored
from ..clouds import display, record, streaming
from ..levels import chains
from ..relations import Relations
from . import probe
from .planning import Plan, Swap


def carry_out(scene: Any, plan: Plan, library: Path) -> None:
    bpy.data.batch_remove([other for other in bpy.data.scenes if other.name_full not in plan.scenes])
    objects, meshes, materials = map(_by_name, (bpy.data.objects, bpy.data.meshes, bpy.data.materials))
    swapped = [name for swap in plan.swaps for name in swap.objects]
    local = _made_local([*(objects[name] for name in swapped), *(meshes[name] for name in plan.clouds)])
    objects, meshes = ({name: local.get(b, b) for name, b in blocks.items()} for blocks in (objects, meshes))

    names = {}
    for swap, level in zip(plan.swaps, _append(library, plan.swaps), strict=True):
        users = [objects[name] for name in swap.objects]
        names[level] = users[0].data.name
        _dress(level, users[0].data, [materials.get(name or "") for name in swap.materials])
        for obj in users:
            _give(obj, level)
            for slot in obj.material_slots if swap.modified else ():
                slot.link = "DATA"
    # They stay, since they may be parents, and since an instance's Random depends on its place in its collection.
    nothing = bpy.data.meshes.new("Nothing")
    for obj in filter(stored.is_local, (objects[name] for name in plan.emptied)):
        _give(obj, nothing)

    _fill_clouds({meshes[name]: choice for name, choice in plan.clouds.items()})
    opening = min(probe.shutter(scene), default=0)
    lines.freeze({objects[name]: spans for name, spans in plan.spans.items()}, plan.contexts, opening)
    _purge()
    for level, name in names.items():
        level.name = name
    frames = plan.frames
    scene.frame_start, scene.frame_end, scene.frame_step = frames[0], frames[-1], frames.step
    scene.frame_current = scene.frame_current if scene.frame_current in frames else frames[0]


def _by_name(blocks: Any) -> dict[str, Any]:
    return {block.name_full: block for block in blocks}


def _made_local(blocks: list[Any]) -> dict[Any, Any]:
    """Returns the blocks that Blender has replaced with copies."""
    if all(map(stored.is_local, blocks)):
        return {}
    relations = Relations()
    wanted = set().union(*map(relations.linked_users, blocks))
    # A block with no linked user left is made local in place, which is much faster.
    ordered = sorted(wanted, key=lambda block: len(relations.linked_users(block)))
    copies = {block: block.make_local(clear_liboverride=True) for block in ordered}
    copies = {block: copy for block, copy in copies.items() if copy != block}
    for block, copy in copies.items():
        block.user_remap(copy)
    return copies


def _append(library: Path, swaps: list[Swap]) -> list[Any]:
    """A mesh of its own for each swap."""
    if not (names := list({swap.level for swap in swaps})):
        return []
    before = set(bpy.data.libraries)
    loading: Any = bpy.data.libraries.load(str(library))
    with loading as (_, wanted):
        wanted.meshes = list(names)
    appended = dict(zip(names, wanted.meshes, strict=True))
    # The copies share their data, and do not remember the library.
    levels = [appended[swap.level].copy() for swap in swaps]
    bpy.data.batch_remove([*appended.values(), *set(bpy.data.libraries) - before])
    return levels


def _dress(level: Any, full: Any, materials: list[Any]) -> None:
    for index, material in enumerate(materials):
        if index == len(level.materials):
            level.materials.append(None)
        level.materials[index] = material
    # Shaders can read custom properties.
    for name, value in full.items():
        if not name.startswith("_frustum_lod"):
            level[name] = value


def _give(obj: Any, mesh: Any) -> None:
    if obj.modifiers:
        obj.modifiers.clear()
    obj.data = mesh


def _fill_clouds(choices: dict[Any, streaming.Choice]) -> None:
    filled = [replace(choice, mesh=mesh.session_uid) for mesh, choice in choices.items()]
    streaming.show(streaming.Plan(filled, [], 0), renders=True)
    for obj in bpy.data.objects:
        if obj.data in choices:
            display.follow_material(obj)
    for mesh in choices:
        del mesh[record.RECORD]


def _purge() -> None:
    blocks: list[Any] = [*bpy.data.meshes, *bpy.data.scenes]
    for block in blocks:
        block.pop(chains.RECORD, None)
    for block in (*bpy.data.meshes, *bpy.data.objects):
        block.use_fake_user = False
    bpy.data.orphans_purge(do_recursive=True)  # type: ignore[call-arg]
