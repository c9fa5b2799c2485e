"""Add the modifier, bring it up to date with its scatter, and remove it."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import ID, Material, Mesh, NodeTree, Object, ViewLayer

from ..blender import animation, marks, nodes, stored, viewports
from ..blender.relations import Relations
from ..blender.scratch import Scratch
from ..blender.settings import settings_of, stamp_format
from ..blender.shading import Shading
from ..core import InputError
from ..jobs.progress import Progress, Steps, part, silent
from ..levels import chains
from ..levels.reasons import Reason
from . import checksums, group, inputs, library, ownership, prototypes
from .prototype_levels import PrototypeLevels
from .prototypes import Prototype

# Past this many distinct prototypes, the rest are culled but get no levels.
MOST_PROTOTYPES = 200


@dataclass(frozen=True)
class Scatter:
    obj: Object
    uses: set[ID]  # every data-block that it depends on
    keys: NodeTree  # the node group that recognises its instances
    prototypes: list[Prototype]


def add(objects: list[Object], view_layer: ViewLayer, skipped: dict[str, Reason], progress: Progress = silent) -> Steps:
    """Add or renew the modifier. `skipped` gets, by prototype, why it has no levels. Bad input changes nothing."""
    view_layer.update()
    scene, relations = viewports.scene_of(view_layer), Relations()
    for obj in objects:
        if problem := problem_with(obj, view_layer, relations):
            raise InputError(f'"{obj.name}" {problem}')
    stamp_format(scene)
    try:
        with closing(Scratch()) as scratch:
            scatters = [_read(obj, view_layer, relations, scratch) for obj in objects]
            for number, scatter in enumerate(scatters):
                levels = PrototypeLevels(scatter.uses, view_layer.depsgraph, scratch)
                eligible = _eligible_prototypes(scatter, levels, skipped)
                stage = part(progress, number / len(objects), (number + 1) / len(objects))
                yield from levels.generate(eligible, scatter.keys, stage)
                # Cycles finds an instance again through the shutter by its object, which another level would change.
                shows_objects = any(leaf.source for each in eligible for leaf in each.leaves)
                blur_needs_full = shows_objects and any(map(_moves, {scatter.obj, *scatter.uses}))
                built = library.build(scatter.prototypes, levels.chains)
                is_new = not ownership.groups_of(scatter.obj)
                _install(scatter.obj, group.build(scatter.keys, built, blur_needs_full))
                scatter.obj.pop(ownership.BY_OPTIMIZE, None)
                if is_new:
                    inputs.follow(scene, [scatter.obj])
    finally:
        inputs.set_paused(objects, settings_of(scene).paused)
        ownership.sweep()
        chains.sweep()


def remove(objects: Iterable[Object]) -> None:
    for obj in filter(stored.is_local, objects):
        while modifier := nodes.modifier_of(obj, ownership.GROUP):
            obj.modifiers.remove(modifier)
        obj.pop(inputs.PAUSED, None)
        obj.pop(ownership.BY_OPTIMIZE, None)
    ownership.sweep()
    chains.sweep()


def problem_with(obj: Object, view_layer: ViewLayer, relations: Relations) -> str:
    """Why the object cannot take the modifier, and what to do about it. Empty if it can."""
    if not any(modifier.type == "NODES" for modifier in obj.modifiers):
        if obj.particle_systems:
            return "scatters with a particle system, which needs no modifier: Live culls its instances"
        if obj.instance_type != "NONE":
            return "instances without nodes, which needs no modifier: Live culls its instances"
        return "outputs no instances: use this on a Geometry Nodes scatter, and Generate Levels on other objects"
    if not stored.is_local(obj):
        return "is linked: make it local first"
    if obj.name not in view_layer.objects or not obj.visible_get(view_layer=view_layer):
        return "is hidden: show it first"
    if obj.mode != "OBJECT":
        return "is being edited: go to Object Mode"
    if is_shown_elsewhere(obj, relations):
        return "is itself instanced or read by another object, so nodes cannot tell where it is: use this on that one"
    return ""


def is_shown_elsewhere(obj: Object, relations: Relations) -> bool:
    holders: set[ID] = set()
    pending: list[ID] = [obj]
    while pending:
        holders.add(block := pending.pop())
        pending += [user for user in relations.users.get(block, ()) if isinstance(user, bpy.types.Collection)]
    users = {(user, block) for block in holders for user in relations.users.get(block, ())}
    return any(
        isinstance(user, bpy.types.GeometryNodeTree)
        or (isinstance(user, Object) and user != obj and _shows(user, block))
        for user, block in users
    )


def _shows(user: Any, block: ID) -> bool:
    scatters = any(modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in user.modifiers)
    return user.instance_collection == block or (scatters and user.parent != block)


def _moves(block: ID) -> bool:
    if isinstance(block, bpy.types.GeometryNodeTree):
        return animation.changes_with_time(block)
    moved = isinstance(block, Object) and (block.rigid_body or animation.is_deformed(block))
    return bool(moved or (getattr(block, "animation_data", None) and not isinstance(block, bpy.types.NodeTree)))


def _read(obj: Object, view_layer: ViewLayer, relations: Relations, scratch: Scratch) -> Scatter:
    ours = ownership.groups_of(obj)
    uses = relations.reached_from([obj], avoiding=ours) - {obj}
    materials = sorted((block for block in uses if isinstance(block, Material)), key=lambda block: block.name_full)
    meshes = [block for block in uses if isinstance(block, Mesh)]
    # Nodes may store a colour that no mesh has. UV maps would be slow to sum at each move of the camera.
    colours = Shading().needs(materials).names.difference(*(mesh.uv_layers.keys() for mesh in meshes))
    keys = checksums.build_keys(materials, sorted(colours.union(*(mesh.color_attributes.keys() for mesh in meshes))))
    for each in ours:
        inputs.pause(each, True)
    if not (found := prototypes.find(obj, view_layer, keys, scratch)):
        raise InputError(f'"{obj.name}" outputs no instances: if its nodes end in Realize Instances, remove that')
    return Scatter(obj, uses, keys, found)


def _eligible_prototypes(scatter: Scatter, levels: PrototypeLevels, skipped: dict[str, Reason]) -> list[Prototype]:
    eligible = []
    for index, prototype in enumerate(scatter.prototypes):
        reason = Reason.TOO_MANY_PROTOTYPES if index >= MOST_PROTOTYPES else levels.reason_against(prototype)
        if reason:
            skipped[next((leaf.source for leaf in prototype.leaves if leaf.source), scatter.obj).name] = reason
        else:
            eligible.append(prototype)
    return eligible


def _install(obj: Object, new: Any) -> None:
    modifier, old = nodes.modifier_of(obj, ownership.GROUP), ownership.groups_of(obj)
    if modifier:
        old.discard(modifier.node_group)
    elif not old:
        modifier = obj.modifiers.new(ownership.NAME, "NODES")
    if modifier:
        modifier.node_group = new
        obj.modifiers.move(obj.modifiers.find(modifier.name), len(obj.modifiers) - 1)
    for each in old:
        each.user_remap(new)
    for each in [each for each in bpy.data.node_groups if marks.role_of(each) == ownership.GROUP and not each.users]:
        bpy.data.node_groups.remove(each)
    new.name = ownership.NAME
