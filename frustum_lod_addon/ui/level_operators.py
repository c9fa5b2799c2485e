"""Making and removing levels, and selecting through stand-ins."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from .. import api
from ..scene import selecting
from ..scene.levels import generating
from ..scene.standins import picking
from .operators import Action
from .stepping import Stepping, Steps


class OnMeshes(Action):
    bl_options = {"UNDO"}

    whole_scene: BoolProperty(
        name="Whole Scene", description="Take every object, and not only the selected ones", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Go to Object Mode")
        return context.mode == "OBJECT"

    def objects(self, context: Any) -> list[Any]:
        """With nothing selected, the whole scene is meant."""
        if context.selected_objects and not self.whole_scene:
            return list(context.selected_objects)
        return generating.objects_in(context.scene)


class GenerateLevels(OnMeshes, Stepping):
    """Make simpler versions of each mesh and measure their error. Live then draws the simplest that looks the same"""

    bl_idname = "frustum_lod.generate_levels"
    bl_label = "Generate Levels"

    def steps(self, context: Any) -> Steps:
        self._objects, self._skipped = self.objects(context), dict[str, str]()
        return generating.generate(self._objects, context.evaluated_depsgraph_get(), self._skipped)

    def summary(self) -> str:
        meshes, skipped = sum(obj.type == "MESH" for obj in self._objects), self._skipped
        example = next((f' "{name}" has none: {why}' for name, why in skipped.items() if "simple" not in why), "")
        return f"{meshes - len(skipped):,} of {meshes:,} meshes have levels.{example}"

    def wants_live(self) -> bool:
        return True


class RemoveLevels(OnMeshes):
    """Delete the generated levels. Levels that you made yourself stay in the file, and are no longer used"""

    bl_idname = "frustum_lod.remove_levels"
    bl_label = "Remove Levels"

    def act(self, context: Any) -> None:
        api.remove_levels(self.objects(context))


class PickOriginal(bpy.types.Operator):
    """Select the object whose stand-in is under the pointer"""

    bl_idname = "frustum_lod.pick_original"
    bl_label = "Select"
    bl_options = {"INTERNAL", "UNDO"}

    def invoke(self, context: Any, event: Any) -> set[Any]:
        view_layer = context.view_layer
        for region in (region for area in context.screen.areas if area.type == "VIEW_3D" for region in area.regions):
            x, y = event.mouse_x - region.x, event.mouse_y - region.y
            if region.type == "WINDOW" and 0 <= x < region.width and 0 <= y < region.height:
                obj = picking.original_at(view_layer, region, x, y)
                if obj and not obj.hide_select:
                    selecting.select(view_layer, obj)
                    return {"FINISHED"}
        return {"CANCELLED"}


CLASSES = (GenerateLevels, RemoveLevels, PickOriginal)
