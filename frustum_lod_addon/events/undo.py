"""Around undo and redo.

Blender keeps each block that is the same in both steps, and frees those that the other step lacks. What we write after
a step was taken is in neither, so a pointer of ours could outlive its target and crash Blender. They all go first.
"""

from typing import Any

import bpy

from ..blender import nodes, stored, versions
from ..clouds import display
from ..lines import ribbon
from ..scatters import level_objects, stand_ins
from ..viewport.features import instancers
from ..viewport.state import state
from . import pauses


def before() -> None:
    state.level_search.stop()
    instancers.remove(list(bpy.data.scenes))
    stand_ins.remove(list(bpy.data.scenes))
    for modifier in _followers():
        versions.set_input(modifier, "Material", None)
    level_objects.drop_materials()
    state.forget()


def after() -> None:
    state.forget()
    for modifier in _followers():
        display.follow_material(modifier.id_data)
        ribbon.follow_material(modifier.id_data)
    level_objects.follow(None)
    pauses.after_undo()


def _followers() -> list[Any]:
    """The modifiers that follow their object's material."""
    roles = [role for role in (display.ROLE, ribbon.ROLE) if nodes.find(role)]
    found = (nodes.modifier_of(obj, role) for role in roles for obj in bpy.data.objects if obj.modifiers)
    return [modifier for modifier in found if modifier and stored.is_local(modifier.id_data)]
