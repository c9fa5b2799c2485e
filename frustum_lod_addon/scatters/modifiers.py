"""Add the modifier, bring it up to date with its scatter, and remove it."""

from collections.abc import Iterable
from contextlib import closing
from itertools import product
from typing import Any

import bpy
from bpy.types import ID, Object, ViewLayer

from ..blender import animation, marks, nodes, stored, viewports
from ..blender.relations import Relations
from ..blender.scratch import Scratch
from ..blender.settings import stamp_format
from ..core import InputError
from ..jobs.progress import Progress, Steps, part, silent
from ..levels import chains, generator
from ..levels.reasons import Reason
from . import group, home, inputs, library, ownership, reading
from .prototype_levels import PrototypeLevels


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
            scatters = reading.read(objects, view_layer, relations, scratch)
            for obj in (each.obj for each in scatters if not each.prototypes):
                raise InputError(
                    f'"{obj.name}" outputs no instances: if its nodes end in Realize Instances, remove that'
                )
            for number, scatter in enumerate(scatters):
                levels = PrototypeLevels(scatter, view_layer.depsgraph, scratch, skipped, is_rendered=True)
                stage = part(progress, number / len(objects), (number + 1) / len(objects))
                yield from generator.generate(levels.holders, view_layer.depsgraph, {}, stage, scatter.keys)
                # Cycles finds an instance again through the shutter by its object, which another level would change.
                shows_objects = any(leaf.source for each in levels.eligible for leaf in each.leaves)
                blur_needs_full = shows_objects and any(map(_moves, {scatter.obj, *scatter.uses}))
                built = library.build(scatter.prototypes, levels.chains_in(chains.Catalogue()))
                is_new = not ownership.groups_of(scatter.obj)
                _install(scatter.obj, group.build(scatter.keys, built, blur_needs_full))
                if is_new:
                    inputs.follow(scene, [scatter.obj])
    finally:
        inputs.follow_viewports(scene)
        home.settle(relations)
        ownership.sweep()
        chains.sweep()


def remove(objects: Iterable[Object]) -> None:
    for obj in filter(stored.is_local, objects):
        while modifier := nodes.modifier_of(obj, ownership.GROUP):
            obj.modifiers.remove(modifier)
        obj.pop(inputs.PAUSED, None)
        obj.pop(inputs.KEEPS_SHADOWS, None)
    ownership.sweep()
    chains.sweep()
    if not ownership.any_in_file():
        for scene in filter(stored.is_local, bpy.data.scenes):
            scene.pop(home.TOKEN, None)


def remove_from_file() -> int:
    """Every modifier, and our group wherever it is within the user's trees. Returns how many there were."""
    objects = list(filter(stored.is_local, ownership.objects_in(bpy.data.objects)))
    for tree in [tree for tree in bpy.data.node_groups if stored.is_local(tree) and not marks.role_of(tree)]:
        for node in [node for node in tree.nodes if marks.role_of(getattr(node, "node_tree", None)) == ownership.GROUP]:
            for before, after in product(node.inputs[0].links, node.outputs[0].links):
                tree.links.new(before.from_socket, after.to_socket)
            tree.nodes.remove(node)
    remove(objects)
    return len(objects)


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
    if home.is_shown_elsewhere(obj, relations):
        return "is itself instanced or read by another object, so nodes cannot tell where it is: use this on that one"
    return ""


def _moves(block: ID) -> bool:
    if isinstance(block, bpy.types.GeometryNodeTree):
        return animation.changes_with_time(block)
    moved = isinstance(block, Object) and (block.rigid_body or animation.is_deformed(block))
    return bool(moved or (getattr(block, "animation_data", None) and not isinstance(block, bpy.types.NodeTree)))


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
