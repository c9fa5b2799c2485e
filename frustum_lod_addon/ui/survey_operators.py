"""Picking a cloud's points, and exporting them."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ..blender import marks, viewports
from ..clouds import display, snapping, surveying
from ..core import InputError
from ..core.arrays import lengths, normalised, transform
from ..jobs.processes import Job, WorkerCrash
from ..viewport.state import state
from .job_operator import JobOperator


class ExportPoints(JobOperator):
    """Write the active cloud's crop and shown classes at full density, in survey coordinates"""

    bl_idname = "frustum_lod.export_points"
    bl_label = "Export Points"
    bl_options: set[Any] = set()

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default=";".join(f"*{each}" for each in surveying.EXPORT_SUFFIXES), options={"HIDDEN"})
    suffix: EnumProperty(
        name="Format",
        description="For a name that has none of these extensions",
        items=[(each, each[1:].upper(), "") for each in surveying.EXPORT_SUFFIXES],
        update=lambda dialog, _: setattr(
            dialog, "filepath", str(Path(dialog.filepath or "points").with_suffix(dialog.suffix))
        ),
    )

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Click a streamed cloud")
        return bool(context.object) and marks.is_cloud(context.object)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if self.filepath:
            return super().invoke(context, event)
        self._interactive, self.filepath = True, f"{bpy.path.clean_name(context.object.name)}_export{self.suffix}"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, _context: Any) -> bool:
        """Complete the name in the file browser, so that it warns of the file that would be replaced."""
        if is_bare := bool(self.filepath) and not self.filepath.lower().endswith(surveying.EXPORT_SUFFIXES):
            self.filepath += self.suffix
        return is_bare

    def begin(self, context: Any) -> Job:
        return surveying.start_export(context.object, Path(bpy.path.abspath(self.filepath)))

    def act(self, context: Any) -> str:
        return f"Exported {self._job.result():,} points to {self.filepath}"


class PlaceCursor(bpy.types.Operator):
    """Put the 3D cursor on the cloud's point under the pointer, and give its survey coordinates"""

    bl_idname = "frustum_lod.place_cursor"
    bl_label = "Frustum LOD: Cursor to Point"
    bl_options = {"INTERNAL"}

    def invoke(self, context: Any, event: Any) -> set[Any]:
        return {"FINISHED"} if context.region_data and _pick(self, context, context.region, event) else {"PASS_THROUGH"}


class PickPoint(bpy.types.Operator):
    """Click a point of a cloud for its survey coordinates, which are also copied. Placing the 3D cursor does it too"""

    bl_idname = "frustum_lod.pick_point"
    bl_label = "Pick Point"
    bl_options = {"INTERNAL"}

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        context.window.cursor_modal_set("EYEDROPPER")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        if event.value != "PRESS" or event.type not in ("LEFTMOUSE", "RIGHTMOUSE", "ESC"):
            return {"PASS_THROUGH"}
        context.window.cursor_modal_restore()
        for region in (each for each in context.area.regions if each.type == "WINDOW" and event.type == "LEFTMOUSE"):
            is_within = 0 <= event.mouse_x - region.x < region.width and 0 <= event.mouse_y - region.y < region.height
            if is_within and _pick(self, context, region, event):
                context.window_manager.clipboard = state.picked
                return {"FINISHED"}
        return {"CANCELLED"}


def _pick(operator: Any, context: Any, region: Any, event: Any) -> bool:
    """Move the cursor to the point under the pointer. False if there is none, or if a surface is in front of it."""
    view = viewports.from_region(region, context.space_data)
    found = snapping.point_under(display.visible_in(context), view, event.mouse_x - region.x, event.mouse_y - region.y)
    if found is None:
        return False
    cloud, position = found
    place = transform(np.array(cloud.matrix_world), position)
    towards = view.view[2, :3] * context.space_data.clip_end / 2 if view.parallel else view.position - place
    # A surface that was modelled on the points lies among them, and does not count.
    start = place + normalised(towards) * 3 / view.scale_at(lengths(towards))
    depsgraph = context.evaluated_depsgraph_get()
    if context.scene.ray_cast(depsgraph, start, normalised(towards), distance=lengths(towards))[0]:
        return False
    context.scene.cursor.location = place
    try:
        state.picked = surveying.coordinates_of(cloud, position)
        operator.report({"INFO"}, f"{cloud.name}: {state.picked}")
    except (InputError, WorkerCrash) as error:
        operator.report({"WARNING"}, str(error))
    viewports.redraw()
    return True


def export_menu(menu: Any, _context: Any) -> None:
    menu.layout.operator(ExportPoints.bl_idname, text="Point Cloud, Streamed (.laz .las .ply)")
