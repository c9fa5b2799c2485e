"""The sidebar."""

import textwrap
from typing import Any

import bpy
import numpy as np

from ..blender import camera, marks
from ..blender.settings import settings_of
from ..viewport.report import Report
from ..viewport.state import state
from . import job_operator

_MOST_LISTED, _MOST_HIDDEN = 4, 100
_NOTICEABLE = 0.95


def has_left_camera(context: Any) -> bool:
    """Whether this viewport looks at a scene that is culled for another view."""
    return (
        settings_of(context.scene).source == "CAMERA"
        and context.scene.session_uid in state.outcomes
        and context.space_data.region_3d.view_perspective != "CAMERA"
    )


def results(report: Report) -> list[str]:
    """What Live does for the frame time and for texture memory. The time without it is worked out, not measured."""
    lines = ["Move the view to time it"] if state.is_live else [report.summary()[-1]]
    if state.is_live and (seconds := state.governor.seconds(report.load)):
        ours, theirs = (f"{1000 * each:,.0f}" for each in seconds)
        is_faster = seconds[0] < _NOTICEABLE * seconds[1]
        verdict = f", from about {theirs}" if is_faster else ". Live cannot speed this view up"
        lines = [f"Frame: {ours} ms{verdict}"]
    if report.textures.get("full"):
        lines.append(f"Textures: {report.textures['drawn'] / 1e6:,.0f} MB, from {report.textures['full'] / 1e6:,.0f}")
    return lines


def hint(layout: Any, context: Any, text: str, icon: str = "INFO") -> Any:
    """A box of wrapped text: labels do not wrap."""
    box = layout.box()
    column = box.column(align=True)
    for index, line in enumerate(_wrapped(context, text)):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)
    return box


def _result(layout: Any, context: Any, text: str) -> None:
    column = layout.column(align=True)
    for line in _wrapped(context, text):
        column.label(text=line, translate=False)


def _wrapped(context: Any, text: str) -> list[str]:
    letters = max(12, int((context.region.width / context.preferences.system.ui_scale - 85) / 6))
    return [line for each in text.splitlines() for line in textwrap.wrap(each, letters)]


def lock_hint(layout: Any, context: Any) -> None:
    if not context.scene.render.use_lock_interface:
        box = hint(layout, context, "Rendering can crash while the interface is not locked", "ERROR")
        box.prop(context.scene.render, "use_lock_interface")


class Sidebar(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Frustum LOD"

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        self.fill(self.layout, context, settings_of(context.scene))

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        raise NotImplementedError


class SubPanel(Sidebar):
    bl_parent_id = "FRUSTUM_LOD_PT_main"
    bl_options = {"DEFAULT_CLOSED"}
    bl_order = 2


class FRUSTUM_LOD_PT_main(Sidebar):
    bl_label = "Frustum LOD"

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        running = state.is_live
        column = layout.column()
        column.scale_y = 1.6
        column.operator("frustum_lod.optimize", icon="MOD_DECIM")
        column.operator("frustum_lod.live", icon="RADIOBUT_ON" if running else "PLAY", depress=running)
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(settings, "paused", toggle=True)
        row.operator("frustum_lod.apply")
        row.operator("frustum_lod.restore")
        layout.prop(settings, "source")
        if outcome := state.outcomes.get(context.scene.session_uid):
            _result(layout, context, "\n".join(results(outcome.report)))

        layout.separator()
        row = layout.row(align=True)
        row.scale_y = 1.6
        row.operator("frustum_lod.light_render", text="Render", icon="RENDER_STILL")
        row.operator("frustum_lod.light_render", text="Animation", icon="RENDER_ANIMATION").animation = True
        row = layout.row()
        row.use_property_split = False
        row.prop(settings, "use_light_render")
        row.operator("frustum_lod.bake", text="For a Farm...")
        _result(layout, context, state.rendered.get(context.scene.session_uid, ""))

        for job in job_operator.running:
            layout.progress(factor=job.share, text=f"{job.doing} (Esc cancels)", translate=False)

        advice = None
        if settings.source == "CAMERA" and not camera.active_camera(context.scene):
            advice = hint(layout, context, "The scene has no camera. Add one, or follow the viewport", "ERROR")
        elif state.problem:
            hint(layout, context, state.problem, "ERROR")
        elif has_left_camera(context):
            advice = hint(layout, context, "Only what the camera sees is drawn")
        if advice:
            follow = advice.operator("wm.context_set_enum", text="Follow Viewport", icon="VIEW3D")
            follow.data_path, follow.value = "scene.frustum_lod.source", "VIEWPORT"
        if state.levels.count_due:
            hint(layout, context, f"Making levels in the background: {state.levels.count_due:,} to go", "TIME")
        elif state.smaller_images.count_due:
            hint(layout, context, f"Making smaller images: {state.smaller_images.count_due:,} to go", "TIME")
        elif state.levels.problem:
            hint(layout, context, state.levels.problem, "ERROR")
        for note in outcome.report.notes if outcome else ():
            hint(layout, context, note)


class FRUSTUM_LOD_PT_saved(SubPanel):
    bl_label = "Viewport Savings"
    bl_order = 1

    @classmethod
    def poll(cls, context: Any) -> bool:
        return context.scene.session_uid in state.outcomes

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        report = state.outcomes[context.scene.session_uid].report
        _result(layout, context, "\n".join(report.summary()))
        if heaviest := report.heaviest[:_MOST_LISTED]:
            layout.label(text="Heaviest at full detail:")
        for each in heaviest:
            box = layout.box().column(align=True)
            text = f"{each.triangles:,}: {each.name}"
            button = box.operator("frustum_lod.select_object", text=text, icon="RESTRICT_SELECT_OFF", translate=False)
            button.uid = each.uid
            _result(box, context, each.why[0].upper() + each.why[1:])


class FRUSTUM_LOD_PT_object(SubPanel):
    bl_label = "Object"

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        obj = context.object
        if obj is None:
            layout.label(text="No active object")
            return
        report = getattr(state.outcomes.get(context.scene.session_uid), "report", None)
        row = next(iter(np.flatnonzero(report.listed & (report.uids == obj.session_uid))), None) if report else None
        level = None if row is None else report.drawn_levels[row]
        drawn = "" if level is None else f": level {level}" if level >= 0 else ": culled"
        layout.label(text=obj.name + drawn, icon="OBJECT_DATA", translate=False)
        layout.prop(obj, "frustum_lod_keep")
        button = layout.row()
        button.enabled = bool(context.selected_objects)
        button.operator("frustum_lod.generate_levels", text="Generate Levels for Selected").only_selected = True
        if row is not None and (why := report.full_detail().get(row)):
            hint(layout, context, f"At full detail: {why.value}")


class FRUSTUM_LOD_PT_hidden(SubPanel):
    """The Outliner also shows a closed eye for what we hold back."""

    bl_label = "Hidden by You"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return context.scene.session_uid in state.outcomes

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        report, column = state.outcomes[context.scene.session_uid].report, layout.column(align=True)
        rows = np.flatnonzero(report.hidden_by_user).tolist()
        for row in rows[:_MOST_HIDDEN]:
            button = column.operator("frustum_lod.show_object", text=report.names[row], icon="HIDE_ON", translate=False)
            button.uid = int(report.uids[row])
        if not 0 < len(rows) <= _MOST_HIDDEN:
            column.label(text=f"And {len(rows) - _MOST_HIDDEN:,} more" if rows else "Nothing")


class FRUSTUM_LOD_PT_file(SubPanel):
    bl_label = "Hand the File On"
    bl_order = 5

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        layout.operator("frustum_lod.remove_all", icon="TRASH")


class FRUSTUM_LOD_PT_culling(SubPanel):
    bl_label = "Culling"

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        layout.prop(settings, "use_occlusion")
        if settings.use_occlusion and state.is_live and state.governor.occlusion.is_suspended:
            hint(layout, context, "Suspended: from here it costs more than it saves")
        for name in ("margin", "max_distance", "min_pixels", "sides_only", "scope"):
            layout.prop(settings, name)
        if settings.scope == "COLLECTIONS":
            column = layout.column(align=True)
            for index, item in enumerate(settings.collections):
                row = column.row(align=True)
                row.prop(item, "collection", text="")
                row.operator("frustum_lod.remove_scope", text="", icon="REMOVE").index = index
            column.operator("frustum_lod.add_scope", icon="ADD")


class FRUSTUM_LOD_PT_levels(SubPanel):
    bl_label = "Levels"

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        column = layout.column(align=True)
        column.prop(settings, "pixel_error")
        column.prop(settings, "render_pixel_error", text="Render")
        for name in ("off_screen_factor", "triangle_budget", "use_automatic_levels", "use_stand_ins"):
            layout.prop(settings, name)
        layout.operator("frustum_lod.generate_levels").whole_scene = True
        layout.operator("frustum_lod.remove_levels").whole_scene = True
        layout.separator()
        layout.label(text="Tags of Objects with No Levels")
        column = layout.column(align=True, heading="Pixels")
        for index in range(len(settings.level_thresholds)):
            column.prop(settings, "level_thresholds", index=index, text=f"Level {index + 1} Under")
        layout.operator("frustum_lod.remove_tags")


class FRUSTUM_LOD_PT_lines(SubPanel):
    bl_label = "Rays and Lines"
    bl_order = 4

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        row = layout.row(align=True)
        row.operator_menu_enum("frustum_lod.mark_lines", "kind", text="Mark As")
        row.operator("frustum_lod.unmark_lines")
        if context.object and marks.is_line(context.object):
            layout.prop(context.object, "frustum_lod_line")
            layout.prop(context.object, "frustum_lod_line_width")
            lock_hint(layout, context)


class FRUSTUM_LOD_PT_overlay(SubPanel):
    bl_label = "Overlay"

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        column = layout.column(heading="Show")
        column.prop(settings, "show_planes")
        column.prop(settings, "show_readout")
        column.prop(settings, "tint_levels")
        column.prop(settings, "show_nodes")
        layout.prop(settings, "show_bounds")
