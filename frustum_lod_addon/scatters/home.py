"""The modifier works only where its nodes can tell the place of an instance: in its own file, and drawn by itself.

Its scenes hold a number, and a driver compares that with one in the group. So no add-on is needed for a set that is
linked or appended elsewhere to keep every instance.
"""

import zlib
from typing import Any

import bpy
from bpy.types import ID, Collection, Object

from ..blender import marks, stored
from ..blender.relations import Relations, reached
from . import ownership, view

TOKEN = "_frustum_lod_scatters"
_NODE, _AWAY = "At Home", -1


def settle(relations: Relations | None = None) -> None:
    """Switch each group on or off, as its objects are now used."""
    if not (groups := list(marks.with_role(bpy.data.node_groups, ownership.GROUP))):
        return
    relations, objects = relations or Relations(), ownership.objects_in(bpy.data.objects)
    scenes = list(filter(stored.is_local, bpy.data.scenes))
    # A float holds it exactly.
    token = 1 + zlib.crc32(repr((bpy.data.filepath, [obj.name for obj in objects])).encode()) % 2**20
    token = next((scene[TOKEN] for scene in scenes if scene.get(TOKEN)), token)
    for scene in {scene for obj in objects if obj.library is None for scene in obj.users_scene}.intersection(scenes):
        if scene.get(TOKEN) != token:
            scene[TOKEN] = token
    away = {each for obj in objects if is_shown_elsewhere(obj, relations) for each in ownership.groups_of(obj)}
    for tree in groups:
        if tree.library:
            _replace_frustum(tree, None)
            continue
        socket = (tree.nodes.get(_NODE) or _add_check(tree)).inputs[1]
        if socket.default_value != (wanted := _AWAY if tree in away else token):
            socket.default_value = wanted


def is_shown_elsewhere(obj: Object, relations: Relations) -> bool:
    holders = reached([obj], lambda block: (u for u in relations.users.get(block, ()) if isinstance(u, Collection)))
    users = {(user, block) for block in holders for user in relations.users.get(block, ())}
    return any(
        isinstance(user, bpy.types.GeometryNodeTree)
        or (isinstance(user, Object) and user != obj and _shows(user, block))
        for user, block in users
    )


def _shows(user: Any, block: ID) -> bool:
    scatters = any(modifier.type in ("NODES", "PARTICLE_SYSTEM") for modifier in user.modifiers)
    return user.instance_collection == block or (scatters and user.parent != block)


def _add_check(tree: Any) -> Any:
    found, check, both = map(tree.nodes.new, ("ShaderNodeValue", "ShaderNodeMath", "FunctionNodeBooleanMath"))
    view.drive(found.outputs[0], f'["{TOKEN}"]')
    check.name, check.label, check.operation, check.inputs[2].default_value = _NODE, _NODE, "COMPARE", 0.5
    for number, node in enumerate((found, check, both)):
        node.location, node.select = (190 * number, 300), False
    tree.links.new(found.outputs[0], check.inputs[0])
    tree.links.new(check.outputs[0], both.inputs[0])
    tree.links.new(_replace_frustum(tree, both.outputs[0]), both.inputs[1])
    return check


def _replace_frustum(tree: Any, socket: Any) -> Any:
    """Feed what asks whether the camera has a frustum from this socket, or with none tell it no. Returns the old."""
    old = None
    for link in [link for link in tree.links if link.from_socket.name == view.HAS_FRUSTUM]:
        old, end = link.from_socket, link.to_socket
        tree.links.remove(link)
        end.default_value = False
        if socket:
            tree.links.new(socket, end)
    return old
