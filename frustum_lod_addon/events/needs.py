"""Which of Blender's operators could tell that objects are held back, and what each needs to have back."""

from collections.abc import Callable
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import bpy

from ..blender import editors
from ..scatters import ownership


class Need(Enum):
    POINTER = auto()  # the objects under the pointer
    VIEW = auto()  # those in one viewport
    SCENE = auto()  # all of them
    EXPORT = auto()  # all of them, and every instance of the scatters
    INSTANCES = auto()  # the same, but only if a scatter with our modifier is selected


# The first pattern that matches decides.
NEEDS = {
    "frustum_lod.*": None,
    "*export*": Need.EXPORT,
    **dict.fromkeys(("object.duplicates_make_real", "object.convert", "object.modifier_apply"), Need.INSTANCES),
    "object.visual_*": Need.INSTANCES,
    "view3d.select": Need.POINTER,
    "view3d.cursor3d": Need.POINTER,
    "object.transfer_mode": Need.POINTER,
    "view3d.select_*": Need.VIEW,
    "view3d.ruler_add": Need.VIEW,
    **dict.fromkeys(
        (
            *("object.select_*", "object.hide_view_*", "object.isolate_type_render", "object.make_local"),
            *("object.make_single_user", "collection.objects_*_active", "view3d.view_all", "view3d.copybuffer"),
            *("outliner.select_*", "outliner.hide", "outliner.unhide_all", "outliner.*_operation", "outliner.id_copy"),
            *("outliner.collection_objects_select", "outliner.collection_duplicate*", "outliner.collection_*_inside"),
            *("outliner.collection_instance", "outliner.orphans_purge", "scene.new", "scene.view_layer_add"),
            *("object.collection_objects_select", "object.light_linking_*_select", "object.paths_update_visible"),
            *("object.lineart_bake_*", "render.opengl", "wm.search_*", "wm.lib_re*"),
            *("ed.lib_id_generate_preview*", "file.pack_all", "file.unpack_all"),
        ),
        Need.SCENE,
    ),
}
# What these do depends on their options.
ONLY_IF: dict[str, Callable[[Callable[[str], Any]], bool]] = {
    "object.select_all": lambda option: option("action") != "DESELECT",
    "outliner.select_all": lambda option: option("action") != "DESELECT",
    "object.hide_view_set": lambda option: bool(option("unselected")),
    "outliner.item_activate": lambda option: bool(option("extend_range") or option("recurse")),
    "wm.call_menu": lambda option: option("name") == "SCREEN_MT_user_menu",
}


def of(operator: str, option: Callable[[str], Any]) -> Need | None:
    """`operator` is a name as in `bpy.ops`, and `option` gives the value of one of its properties, or None."""
    if operator in ONLY_IF:
        return Need.SCENE if ONLY_IF[operator](option) else None
    return by_name(operator)


@cache
def by_name(operator: str) -> Need | None:
    return next((need for pattern, need in NEEDS.items() if fnmatchcase(operator, pattern)), None)


def at_present(need: Need | None) -> Need | None:
    """What a need comes to with the present selection."""
    if need is not Need.INSTANCES:
        return need
    used = (getattr(bpy.context, "object", None), *getattr(bpy.context, "selected_objects", ()))
    return Need.EXPORT if ownership.objects_in(filter(None, used)) else None


def is_export(operator: Any) -> bool:
    """Whether the operator of a file dialog writes the scene. Not every add-on has the word in its name."""
    name = editors.python_name(operator)
    is_theirs = hasattr(operator, "filename_ext") and getattr(operator, "check_existing", False)
    return by_name(name) is Need.EXPORT or (is_theirs and "import" not in name and not name.startswith("frustum_lod."))
