"""Add the modifier, bring it up to date with its scatter, and remove it."""

from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any

import bpy

from ...core import InputError
from .. import nodes, stored
from ..levels import chains, suitability
from ..levels.bench import Bench
from ..relations import Relations
from . import finding, group, library, probing, roles, settings
from .levelling import Leveller

# Past this many distinct prototypes, the rest are culled but get no levels.
MOST_PROTOTYPES = 200


def add(objects: list[Any], view_layer: Any, skipped: dict[str, str]) -> Generator[tuple[float, str], None, None]:
    """Yields progress. `skipped` gets, by prototype, why it has no levels. Bad input changes nothing."""
    view_layer.update()
    scene, relations = view_layer.id_data, Relations()
    for obj in objects:
        if why := objection(obj, view_layer, relations):
            raise InputError(f'"{obj.name}" {why}')
    stored.stamp(scene)
    try:
        with closing(Bench()) as bench:
            surveys = [_survey(obj, view_layer, relations, bench) for obj in objects]
            for number, (obj, (used, keys, prototypes)) in enumerate(zip(objects, surveys, strict=True)):
                leveller, fit = Leveller(used, view_layer.depsgraph, bench), []
                for index, prototype in enumerate(prototypes):
                    if why := "the scatter has too many" if index >= MOST_PROTOTYPES else leveller.objection(prototype):
                        skipped[next((leaf.source for leaf in prototype.leaves if leaf.source), obj).name] = why
                    else:
                        fit.append(prototype)
                for share, doing in leveller.generate(fit, keys):
                    yield (number + share) / len(objects), doing
                # Cycles finds an instance again through the shutter by its object, which another level would change.
                fragile = any(leaf.source for each in fit for leaf in each.leaves) and any(map(_moves, {obj, *used}))
                _install(obj, group.build(keys, library.build(prototypes, leveller.chains), fragile))
                settings.follow(scene, [obj])
    finally:
        settings.follow(scene, objects)
        roles.sweep()
        chains.sweep()


def remove(objects: Iterable[Any]) -> None:
    for obj in filter(stored.is_local, objects):
        while modifier := nodes.modifier_of(obj, roles.GROUP):
            obj.modifiers.remove(modifier)
        obj.pop(settings.PAUSED, None)
    roles.sweep()
    chains.sweep()


def objection(obj: Any, view_layer: Any, relations: Relations) -> str:
    """What is wrong, and what to do about it. Empty if nothing is."""
    if not any(modifier.type == "NODES" for modifier in obj.modifiers):
        if obj.particle_systems:
            return "scatters with a particle system, which nodes cannot reach: scatter with Instance on Points instead"
        if obj.instance_type != "NONE":
            return "instances without nodes, and is culled as a whole. For more, scatter with Instance on Points"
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


def is_shown_elsewhere(obj: Any, relations: Relations) -> bool:
    holders, pending = set(), [obj]
    while pending:
        holders.add(block := pending.pop())
        pending += [user for user in relations.users.get(block, ()) if isinstance(user, bpy.types.Collection)]
    users = {(user, block) for block in holders for user in relations.users.get(block, ())}
    return any(
        isinstance(user, bpy.types.GeometryNodeTree)
        or (isinstance(user, bpy.types.Object) and user != obj and _shows(user, block))
        for user, block in users
    )


def _shows(user: Any, block: Any) -> bool:
    scatters = any(modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in user.modifiers)
    return user.instance_collection == block or (scatters and user.parent != block)


def _moves(block: Any) -> bool:
    if isinstance(block, bpy.types.GeometryNodeTree):
        return suitability.changes_with_time(block)
    moved = isinstance(block, bpy.types.Object) and (block.rigid_body or suitability.is_deformed(block))
    return bool(moved or (getattr(block, "animation_data", None) and not isinstance(block, bpy.types.NodeTree)))


def _survey(obj: Any, view_layer: Any, relations: Relations, bench: Bench) -> tuple[set[Any], Any, list[Any]]:
    ours = roles.groups_of(obj)
    used = relations.reached_from([obj], avoiding=ours) - {obj}
    keys = probing.build_keys(sorted((b for b in used if isinstance(b, bpy.types.Material)), key=lambda b: b.name_full))
    for each in ours:
        settings.pause(each, True)
    if not (prototypes := finding.prototypes(obj, view_layer, keys, bench)):
        raise InputError(f'"{obj.name}" outputs no instances: if its nodes end in Realize Instances, remove that')
    return used, keys, prototypes


def _install(obj: Any, new: Any) -> None:
    modifier, old = nodes.modifier_of(obj, roles.GROUP), roles.groups_of(obj)
    if modifier:
        old.discard(modifier.node_group)
    elif not old:
        modifier = obj.modifiers.new(roles.NAME, "NODES")
    if modifier:
        modifier.node_group = new
        obj.modifiers.move(obj.modifiers.find(modifier.name), len(obj.modifiers) - 1)
    for each in old:
        each.user_remap(new)
    for each in [each for each in bpy.data.node_groups if nodes.role_of(each) == roles.GROUP and not each.users]:
        bpy.data.node_groups.remove(each)
    new.name = roles.NAME
