"""The instance modifier, from the panel."""

from typing import Any

from .. import api
from ..blender import nodes
from ..jobs.progress import Progress, Steps
from ..levels.reasons import Reason
from ..scatters import group, modifiers, ownership
from .operators import SelectionAction
from .panels import SubPanel, hint
from .stepped_operator import SteppedOperator


class CullInstances(SteppedOperator, SelectionAction):
    """Cull and simplify the instances of the selected scatters. Use it again when what they scatter has changed"""

    bl_idname = "frustum_lod.cull_instances"
    bl_label = "Cull Instances"

    def steps(self, context: Any, progress: Progress) -> Steps:
        self._skipped: dict[str, Reason] = {}
        return modifiers.add(list(context.selected_objects), context.view_layer, self._skipped, progress)

    def summary(self) -> str:
        example = next((f' "{name}" has no levels: {why.value}' for name, why in self._skipped.items()), "")
        return f"The instances follow the scene camera.{example}"


class UncullInstances(SelectionAction):
    """Remove the Frustum LOD Instances modifier from the selected objects"""

    bl_idname = "frustum_lod.uncull_instances"
    bl_label = "Remove"

    def act(self, context: Any) -> None:
        api.uncull_instances(context.selected_objects)


class FRUSTUM_LOD_PT_scatters(SubPanel):
    bl_label = "Scatters"
    bl_order = 3

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        if not (context.object and ownership.groups_of(context.object)):
            layout.operator("frustum_lod.cull_instances", icon="GEOMETRY_NODES")
            return
        row = layout.row(align=True)
        row.operator("frustum_lod.cull_instances", text="Update")
        row.operator("frustum_lod.uncull_instances")
        if any(group.NEEDS_UPDATE in tree for tree in ownership.groups_of(context.object)):
            hint(layout, context, "Its levels are from an earlier release, so renders do not use them: click Update")
        if not (settings.paused or nodes.modifier_of(context.object, ownership.GROUP)):
            hint(layout, context, "Applying this tree takes only what is drawn: click Show All first", "ERROR")
