"""Around undo and redo.

Blender keeps each block that is the same in both steps, and frees those that the other step lacks. What we write after
a step was taken is in neither, so a pointer of ours could outlive its target and crash Blender. They all go first.
"""

from typing import Any

import bpy

from . import compat, live, nodes, stored, updating
from .clouds import display
from .lines import ribbon
from .scatters import twins
from .standins import layer


def before() -> None:
    layer.remove(list(bpy.data.scenes))
    for modifier in _followers():
        compat.set_input(modifier, "Material", None)
    twins.drop_materials()
    updating.forget()


def after() -> None:
    updating.forget()
    for modifier in _followers():
        display.follow_material(modifier.id_data)
        ribbon.follow_material(modifier.id_data)
    twins.follow(None)
    restore_idle()
    if live.state.running:
        live.wake()
    else:
        updating.refresh()


@live.guarded
def restore_idle() -> None:
    """A step may date from when the scene was applied, and may be gone back to while the add-on is disabled."""
    if idle := [scene for scene in bpy.data.scenes if scene.session_uid not in updating.outcomes]:
        updating.restore(idle)


def _followers() -> list[Any]:
    """The modifiers that follow their object's material."""
    roles = [role for role in (display.ROLE, ribbon.ROLE) if nodes.find(role)]
    found = (nodes.modifier_of(obj, role) for role in roles for obj in bpy.data.objects if obj.modifiers)
    return [modifier for modifier in found if modifier and stored.is_local(modifier.id_data)]
