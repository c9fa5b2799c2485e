"""Making and removing levels."""

from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty

from .. import api
from ..blender.settings import settings_of
from ..events import pauses
from ..events.needs import Need
from ..jobs.progress import Progress, Steps
from ..levels import generator
from ..levels.reasons import Reason
from ..viewport import optimizing
from .operators import Action
from .stepped_operator import SteppedOperator

# These meshes lose nothing by having no levels.
_NEEDLESS = (Reason.SIMPLE_ALREADY, Reason.NO_SIMPLER)


class InObjectMode(Action):
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Go to Object Mode")
        return context.mode == "OBJECT"


class Optimize(InObjectMode, SteppedOperator):
    """Make levels, cull within scatters and behind walls, and start Live. Your objects stay as they are"""

    bl_idname = "frustum_lod.optimize"
    bl_label = "Optimize Scene"

    def steps(self, context: Any, progress: Progress) -> Steps:
        self._reasons: dict[str, str] = {}
        if not (settings := settings_of(context.scene)).is_property_set("source"):
            settings.source = "VIEWPORT"
        return optimizing.optimize(context.view_layer, self._reasons, progress)

    def summary(self) -> str:
        needless = [why.value for why in _NEEDLESS]
        left = {name: why for name, why in self._reasons.items() if why not in needless}
        for name, why in left.items():
            self.report({"INFO"}, f'"{name}" stays at full detail: {why}')
        return f"Optimized. Left at full detail: {len(left):,}, listed in the Info editor" if left else "Optimized"

    def wants_live(self) -> bool:
        return True


class SelectObject(InObjectMode):
    """Select this object"""

    bl_idname = "frustum_lod.select_object"
    bl_label = "Select Object"
    bl_options = {"INTERNAL", "UNDO"}

    uid: IntProperty()

    def act(self, context: Any) -> None:
        obj = next((obj for obj in context.view_layer.objects if obj.session_uid == self.uid), None)
        if obj is None or obj.hide_select:
            raise api.InputError("That object is gone, or cannot be selected")
        with pauses.paused(Need.SCENE, lazily=True):
            for other in context.selected_objects:
                other.select_set(False)
            obj.select_set(True)
            context.view_layer.objects.active = obj


class ShowObject(Action):
    """Open this object's eye"""

    bl_idname = "frustum_lod.show_object"
    bl_label = "Show Object"
    bl_options = {"INTERNAL", "UNDO"}
    uid: IntProperty()

    def act(self, context: Any) -> None:
        for obj in [obj for obj in context.view_layer.objects if obj.session_uid == self.uid]:
            obj.hide_set(False)


class OnMeshes(InObjectMode):
    whole_scene: BoolProperty(
        name="Whole Scene", description="Take every object, and not only the selected ones", options={"SKIP_SAVE"}
    )

    only_selected: BoolProperty(
        name="Only Selected", description="With nothing selected, do nothing", options={"SKIP_SAVE"}
    )

    def objects(self, context: Any) -> list[Any]:
        """The selected objects, or the whole scene if none is selected."""
        if self.only_selected or (context.selected_objects and not self.whole_scene):
            return generator.with_placed(context.selected_objects)
        return generator.objects_in(context.scene)


class GenerateLevels(OnMeshes, SteppedOperator):
    """Make simpler versions of each mesh and measure their error. Live then draws the simplest that looks the same"""

    bl_idname = "frustum_lod.generate_levels"
    bl_label = "Generate Levels"

    def steps(self, context: Any, progress: Progress) -> Steps:
        self._objects, self._skipped = self.objects(context), dict[str, Reason]()
        return generator.generate(self._objects, context.evaluated_depsgraph_get(), self._skipped, progress)

    def summary(self) -> str:
        meshes, skipped = sum(obj.type == "MESH" for obj in self._objects), self._skipped
        example = next(
            (f' "{name}" has none: {why.value}' for name, why in skipped.items() if why not in _NEEDLESS), ""
        )
        return f"{meshes - len(skipped):,} of {meshes:,} meshes have levels.{example}"

    def wants_live(self) -> bool:
        return bool(bpy.context.selected_objects) or not self.only_selected


class RemoveLevels(OnMeshes):
    """Delete the generated levels. Levels that you made yourself stay in the file, and are no longer used"""

    bl_idname = "frustum_lod.remove_levels"
    bl_label = "Remove Levels"

    def act(self, context: Any) -> None:
        api.remove_levels(self.objects(context))
