"""Making and removing levels, and selecting through stand-ins."""

import time
from typing import Any

import bpy
from bpy.props import BoolProperty

from .. import api
from ..scene import live, selecting
from ..scene.levels import generating
from ..scene.standins import picking
from .operators import Action

_STEP_SECONDS = 0.4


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


class GenerateLevels(OnMeshes):
    """Make simpler versions of each mesh and measure their error. Live then draws the simplest that looks the same"""

    bl_idname = "frustum_lod.generate_levels"
    bl_label = "Generate Levels"

    def act(self, context: Any) -> str:
        objects = self.objects(context)
        return _summary(objects, api.generate_levels(objects))

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        if bpy.app.background:
            return self.execute(context)
        api.restore(context.scene)
        self._objects, self._skipped = self.objects(context), dict[str, str]()
        self._steps = generating.generate(self._objects, context.evaluated_depsgraph_get(), self._skipped)
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        """No event passes, since an edit or an undo would pull the meshes from under the work."""
        if event.type == "ESC":
            return self._end(context, "Cancelled. The meshes that were finished keep their levels")
        deadline = time.monotonic() + _STEP_SECONDS
        try:
            for share, doing in self._steps if event.type == "TIMER" else ():
                context.workspace.status_text_set(f"{doing}: {share:.0%}.  Esc cancels")
                if time.monotonic() > deadline:
                    return {"RUNNING_MODAL"}
        except Exception:
            self.cancel(context)
            raise
        return (
            self._end(context, _summary(self._objects, self._skipped)) if event.type == "TIMER" else {"RUNNING_MODAL"}
        )

    def cancel(self, context: Any) -> None:
        self._steps.close()
        context.window_manager.event_timer_remove(self._timer)
        context.workspace.status_text_set(None)

    def _end(self, context: Any, message: str) -> set[Any]:
        self.cancel(context)
        self.report({"INFO"}, message)
        try:
            live.start(context.scene)
        except api.InputError as error:
            self.report({"WARNING"}, f"{message}. Live cannot start: {error}")
        return {"FINISHED"}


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


def _summary(objects: list[Any], skipped: dict[str, str]) -> str:
    meshes = sum(obj.type == "MESH" for obj in objects)
    example = next((f' "{name}" has none: {why}' for name, why in skipped.items() if "simple" not in why), "")
    return f"{meshes - len(skipped):,} of {meshes:,} meshes have levels.{example}"


CLASSES = (GenerateLevels, RemoveLevels, PickOriginal)
