"""The Point Clouds sub-panel."""

from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import bulk, marks, origin
from ..blender.settings import settings_of
from ..clouds import looks, record
from ..core import InputError
from ..core.boxes import Boxes
from ..points import indexes
from ..points.styling import CLASSES as CLASS_NAMES
from ..points.styling import RAMPS
from ..viewport.state import state
from .cloud_operators import clip_owner
from .panels import SubPanel, hint, lock_hint


class FRUSTUM_LOD_PT_clouds(SubPanel):
    bl_label = "Point Clouds"
    bl_order = 3

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        row = layout.row(align=True)
        row.operator("frustum_lod.import_points", text="Import", icon="IMPORT")
        row.operator("frustum_lod.import_url", text="URL", icon="URL")
        row.operator("frustum_lod.stream_points")
        column = layout.column(align=True)
        column.prop(settings, "point_budget")
        column.prop(settings, "render_point_budget", text="Render")
        column = layout.column(align=True)
        column.use_property_split = False
        column.enabled = not origin.is_georeferenced(context.scene)
        column.label(text="Scene Origin" if column.enabled else "Scene Origin, from BlenderGIS")
        column.prop(settings, "origin", text="", placeholder="Set by the first import")
        if settings.origin_problem:
            hint(layout, context, settings.origin_problem, "ERROR")
        if context.object and marks.is_cloud(context.object):
            _cloud(layout, context, context.object)


def _cloud(layout: Any, context: Any, obj: Object) -> None:
    layout.separator()
    layout.label(
        text=f"{obj.name}: {record.count(bulk.mesh_of(obj)):,} points", icon="POINTCLOUD_DATA", translate=False
    )
    try:
        opened = record.survey_of(bulk.mesh_of(obj))
        style = looks.style_of(bulk.mesh_of(obj), opened)
    except InputError as error:
        box = hint(layout, context, f"This is a preview, and will not render. {error}", "ERROR")
        box.operator("frustum_lod.locate_cloud", icon="FILEBROWSER")
        return
    if context.scene.session_uid not in state.outcomes:
        hint(layout, context, "This is a preview. Live streams the whole cloud")
    if system := record.system_of(bulk.mesh_of(obj)):
        lines = [system.survey_name or "No reference system", f"Unit: {system.unit}"]
        hint(layout, context, "\n".join(lines + [f"Shown in {system.name}"] * bool(system.converted_from)), "WORLD")
    if left_out := indexes.left_out(opened.files):
        hint(layout, context, left_out.removeprefix(". "))
    if origin.is_apart(context.scene, obj):
        hint(layout, context, "It has no place in the scene's survey, so it does not line up with the other clouds")
    layout.operator("frustum_lod.pick_point", icon="EYEDROPPER")
    if state.picked:
        hint(layout, context, state.picked.replace(", ", "\n"), "PIVOT_CURSOR")
    if (reach := _reach(context, obj)) > clip_owner(context).clip_end:
        box = hint(layout, context, "The view's Clip End cuts the cloud off")
        box.operator("frustum_lod.extend_clip").distance = 2 * reach
    lock_hint(layout, context)

    settings = obj.data.frustum_lod_cloud
    layout.prop(settings, "colour_by")
    if style.colour_by in RAMPS:
        layout.prop(settings, f"{style.colour_by.lower()}_range")
    layout.prop(settings, "point_size")
    layout.prop(settings_of(context.scene), "eye_dome", text="Eye-Dome")
    row = layout.row(align=True)
    row.prop(settings, "crop")
    if not settings.crop:
        row.operator("frustum_lod.add_crop", text="", icon="ADD")
    column = layout.column(heading="Classes", align=True)
    for item in settings.classes if len(settings.classes) > 1 else ():
        column.prop(item, "show", text=f"{item.number} {CLASS_NAMES.get(item.number, ('',))[0]}")
    layout.operator("frustum_lod.export_points", icon="EXPORT")


def _reach(context: Any, obj: Object) -> float:
    """The depth of the cloud's farthest corner."""
    box = Boxes.placed(record.bounds(bulk.mesh_of(obj))[None], np.array(obj.matrix_world)[None])
    axis = np.array(context.space_data.region_3d.view_matrix)[2]
    return float(-(box.corners()[0] @ axis[:3] + axis[3]).min())
