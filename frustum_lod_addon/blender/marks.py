"""The marks by which the add-on knows its own data-blocks, and the objects that the user has given to it."""

from collections.abc import Container, Iterator
from typing import Any

import bpy
from bpy.types import ID, Object

from . import stored

CLOUD = "_frustum_lod_cloud"
STAND_IN, STAND_IN_LINK, SCATTER_STAND_IN = "stand-in", "stand-in link", "scatter stand-in"  # roles
STAND_IN_POSE = "stand-in pose"
STAND_INS = (STAND_IN, STAND_IN_LINK, STAND_IN_POSE, SCATTER_STAND_IN)
_ROLE = "_frustum_lod_role"


def role_of(block: ID | None) -> str | None:
    """What we made this data-block for, or None if it is the user's."""
    return mark["role"] if block and (mark := block.get(_ROLE)) else None


def give_role(block: ID, role: str) -> Any:
    block[_ROLE] = {"format": stored.FORMAT, "role": role}
    return block


def with_role(blocks: Any, *roles: str) -> Iterator[Any]:
    return (block for block in blocks if role_of(block) in roles)


def is_stand_in(block: ID) -> bool:
    return role_of(block) in STAND_INS


def is_unused(block: ID) -> bool:
    """A fake user does not count: a script may have given one to every block."""
    return block.users <= block.use_fake_user


def delete_unused(roles: Container[str], *kinds: Any) -> None:
    """Among these collections of `bpy.data`. One block may hold others, so it goes on until none is left."""
    while unused := [block for kind in kinds for block in kind if is_unused(block) and role_of(block) in roles]:
        bpy.data.batch_remove(unused)


def settings_on(block: ID) -> Any:
    """The data-block itself, typed so that the properties which we register on it can be reached."""
    return block


def is_cloud(obj: Object) -> bool:
    return obj.type == "MESH" and obj.data.get(CLOUD) is not None


def is_line(obj: Object) -> bool:
    return settings_on(obj).frustum_lod_line != "NONE" and obj.type in ("MESH", "CURVE")


def exists(block: Any) -> bool:
    """Whether a data-block that we hold on to has not been deleted."""
    try:
        return bool(block and block.session_uid)
    except ReferenceError:
        return False
