"""Making and removing levels."""

from typing import Any

from bpy.props import BoolProperty

from .. import api
from ..jobs.progress import Progress, Steps
from ..levels import generator
from ..levels.reasons import Reason
from .operators import Action
from .stepped_operator import SteppedOperator

# These meshes lose nothing by having no levels.
_NEEDLESS = (Reason.SIMPLE_ALREADY, Reason.NO_SIMPLER)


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
        """The selected objects, or the whole scene if none is selected."""
        if context.selected_objects and not self.whole_scene:
            return list(context.selected_objects)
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
        return True


class RemoveLevels(OnMeshes):
    """Delete the generated levels. Levels that you made yourself stay in the file, and are no longer used"""

    bl_idname = "frustum_lod.remove_levels"
    bl_label = "Remove Levels"

    def act(self, context: Any) -> None:
        api.remove_levels(self.objects(context))


CLASSES = (GenerateLevels, RemoveLevels)
