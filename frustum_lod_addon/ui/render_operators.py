"""Baking and rendering from the panel."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..blender import files, graphics_card, marks
from ..blender.settings import settings_of
from ..core import InputError
from ..events.timers import Timer
from ..jobs.processes import Series
from ..render import baking, pipelines, verify
from ..viewport.state import state
from .job_operator import JobOperator
from .operators import Action
from .panels import SubPanel, hint


class Baking(JobOperator):
    bl_options: set[Any] = set()

    def summary(self, context: Any) -> dict[str, Any]:
        summary = self._job.result()
        heaviest = max(summary["files"], key=baking.baked_bytes)
        lines = [pipelines.made_for(heaviest), *pipelines.memory_of(heaviest), *pipelines.checks_of(heaviest)]
        state.baked[context.scene.session_uid] = lines
        for warning in summary["warnings"]:
            self.report({"WARNING"}, warning)
        return summary


def _chunk() -> Any:
    return IntProperty(
        name="Chunk",
        description="Bake this many frames at a time, each chunk with only the detail that it needs. 0 is all at once",
        min=0,
    )


class Bake(Baking):
    """Write a light copy of this file for the scene's frames. It renders anywhere, without this add-on"""

    bl_idname = "frustum_lod.bake"
    bl_label = "Bake"

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_blender: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    job: BoolProperty(
        name="Movable Job", description="Bring all that the render reads into the folder, with a job template"
    )
    frame_start: IntProperty(name="Frame Start", min=0, max=files.MAX_FRAME, options={"SKIP_SAVE"})
    frame_end: IntProperty(name="End", min=0, max=files.MAX_FRAME, options={"SKIP_SAVE"})
    percent: IntProperty(
        name="Size",
        description="The bake is made for this share of the resolution, and renders at it",
        default=100,
        min=1,
        soft_max=200,
        subtype="PERCENTAGE",
        options={"SKIP_SAVE"},
    )
    use_automatic_chunks: BoolProperty(
        name="Automatic Chunks", description="Cut the shot into chunks if that saves much memory"
    )
    chunk: _chunk()
    memory: FloatProperty(
        name="Memory, GB", description="What the render must fit in. 0 is the scene's", min=0, options={"SKIP_SAVE"}
    )

    def draw(self, context: Any) -> None:
        layout, render = self.layout, context.scene.render
        layout.use_property_split, layout.use_property_decorate = True, False
        for name in ("job", "frame_start", "frame_end", "percent"):
            layout.prop(self, name)
        width, height = (side * self.percent // 100 for side in (render.resolution_x, render.resolution_y))
        layout.label(text=f"Made for {width} by {height} pixels", icon="INFO")
        layout.prop(self, "use_automatic_chunks")
        row = layout.row()
        row.enabled = not self.use_automatic_chunks
        row.prop(self, "chunk")
        layout.prop(self, "memory")

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if self.filepath:
            return super().invoke(context, event)
        self._interactive, scene, given = True, context.scene, self.properties.is_property_set
        self.frame_start, self.frame_end = scene.frame_start, scene.frame_end
        self.percent, self.memory = max(scene.render.resolution_percentage, 100), settings_of(scene).render_memory
        self.job = self.job or not given("job")
        self.use_automatic_chunks = self.use_automatic_chunks or not given("use_automatic_chunks")
        home = Path(bpy.data.filepath or "untitled.blend")
        self.filepath = str(home.with_name(f"{home.stem}_baked.blend"))
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def begin(self, context: Any) -> Series:
        target = Path(bpy.path.ensure_ext(bpy.path.abspath(self.filepath), ".blend"))
        scene, given = context.scene, self.properties.is_property_set
        first, last = (getattr(self if given(name) else scene, name) for name in ("frame_start", "frame_end"))
        chunk = baking.AUTOMATIC if self.use_automatic_chunks else self.chunk or None
        limits = chunk, round(self.memory * 2**30) or None, self.percent if given("percent") else None
        request = pipelines.Request(target, range(first, last + 1, scene.frame_step), *limits)
        return Series((pipelines.job if self.job else pipelines.for_farm)(scene, request))

    def act(self, context: Any) -> str:
        summary = self.summary(context)
        first = summary["files"][0]
        share = f"{first['triangles']['baked']:,} of {first['triangles']['full']:,} triangles"
        where = Path(summary.get("job") or summary["list"] or first["path"])
        state.rendered[context.scene.session_uid] = "Baked {} for {} by {}".format(
            where.name, *first["made_for"]["size"]
        )
        return f"Baked {where}: {share}{_warned(summary)}"


class Render(Baking):
    """Render a bake in another process, for a scene that does not fit in memory beside its render"""

    bl_idname = "frustum_lod.render"
    bl_label = "Render"

    animation: BoolProperty(name="Animation", description="Every frame, not the present one", options={"SKIP_SAVE"})
    chunk: _chunk()

    def begin(self, context: Any) -> Series:
        frame = context.scene.frame_current
        frames = None if self.animation else range(frame, frame + 1)
        # Like F12, the button saves nothing. A script has no other way to get the picture.
        folder = Path(bpy.app.tempdir, "frustum_lod_render") if self._only_shows() else None
        return Series(pipelines.render(context.scene, folder, frames, self.chunk or None, still=not self.animation))

    def act(self, context: Any) -> str:
        summary = self.summary(context)
        pictures = summary["pictures"]
        if pictures and self._only_shows():
            _show_soon.start(_loaded(pictures[0], "Frustum LOD Render"))
            return f"Rendered. Use Image > Save As to keep the picture{_warned(summary)}"
        return f"Rendered {pictures[0] if len(pictures) == 1 else f'{len(pictures)} files'}{_warned(summary)}"

    def _only_shows(self) -> bool:
        return self._interactive and not (self.animation or bpy.app.background)


class Verify(JobOperator):
    """Render this frame from the scene and from its bake, and show how far they differ"""

    bl_idname = "frustum_lod.verify"
    bl_label = "Verify"
    bl_options: set[Any] = set()

    def begin(self, context: Any) -> Series:
        frame, folder = context.scene.frame_current, Path(bpy.app.tempdir, "frustum_lod_verify")
        return Series(verify.verify(context.scene, folder, range(frame, frame + 1), None, verify.Limits()))

    def act(self, context: Any) -> str:
        outcome = self._job.result()
        [result] = outcome["frames"]
        state.verified[context.scene.session_uid] = result
        if self._interactive and not bpy.app.background:
            _show_soon.start(_picture(result, "difference"))
        return f"{_verdict(result)}{_warned(outcome)}"


class ShowVerified(Action):
    """Show this picture from the last Verify. The difference is five times as bright as it is"""

    bl_idname = "frustum_lod.show_verified"
    bl_label = "Show Picture"
    bl_options = {"INTERNAL"}

    picture: EnumProperty(items=[(name, name.title(), "") for name in ("source", "baked", "difference")])

    @classmethod
    def poll(cls, context: Any) -> bool:
        return context.scene.session_uid in state.verified

    def act(self, context: Any) -> None:
        _show(_picture(state.verified[context.scene.session_uid], self.picture))


class FitCard(Action):
    """Set the budget to the memory that is free on the graphics card that draws this window"""

    bl_idname = "frustum_lod.fit_card"
    bl_label = "Fit My Card"

    def act(self, context: Any) -> str:
        if not (free := context.screen and graphics_card.free_gigabytes(context)):
            raise InputError("Blender does not know the memory of this graphics card: type it in")
        settings_of(context.scene).render_memory = free
        return f"The card has {free:.1f} GB free"


def _verdict(result: dict[str, Any]) -> str:
    figures = f"{pipelines.decibels(result['psnr'])}, worst region {pipelines.decibels(result['worst_tile'])}"
    memory = f"{result['baked']['megabytes']:,.0f} MB instead of {result['source']['megabytes']:,.0f}"
    return f"Frame {result['frame']} {'passed' if result['passed'] else 'failed'}: {figures}, {memory}"


def _picture(result: dict[str, Any], kind: str) -> Any:
    return _loaded(result["pictures"][kind], f"Verify: {kind.title()}")


def _loaded(path: str, name: str) -> Any:
    """The picture, in place of the last of this name. Like Render Result, it adds no pixels to the file."""
    for old in list(marks.with_role(bpy.data.images, name)):
        # One that a material or a brush has taken is the user's now.
        if not (old.use_fake_user or _used_outside_editors(old)):
            bpy.data.images.remove(old)
    image = marks.give_role(bpy.data.images.load(path), name)
    image.name = name
    # Only a picture of linear light has not been through the view transform yet.
    image.use_view_as_render = Path(path).suffix.lower() in (".exr", ".hdr")
    return image


def _used_outside_editors(image: Any) -> bool:
    return any(not isinstance(user, bpy.types.Screen) for user in bpy.data.user_map(subset=[image])[image])


def _warned(summary: dict[str, Any]) -> str:
    """The first warning, to add to the last report: the status bar shows no other."""
    return "".join(f". {warning}" for warning in pipelines.warnings_of(summary)[:1])


def _show(image: Any) -> None:
    """Show a picture in an image editor that is open, or else in a new window, as F12 does."""
    windows = bpy.context.window_manager.windows
    area = next((area for window in windows for area in window.screen.areas if area.ui_type == "IMAGE_EDITOR"), None)
    if area is None:
        with bpy.context.temp_override(window=windows[0], area=windows[0].screen.areas[0]):
            bpy.ops.wm.window_new()
        area = windows[-1].screen.areas[0]
        area.ui_type = "IMAGE_EDITOR"
    space: Any = area.spaces.active
    space.image = image


# An operator that opens a window while it is modal never ends.
_show_soon = Timer(_show, waits_for_render=False)


class FRUSTUM_LOD_PT_render(SubPanel):
    bl_label = "Render Details"
    bl_order = 1

    def fill(self, layout: Any, context: Any, settings: Any) -> None:
        row = layout.row(align=True)
        row.prop(settings, "render_memory")
        row.operator("frustum_lod.fit_card", text="", icon="MEMORY")
        layout.label(text="In Another Process")
        row = layout.row(align=True)
        row.operator("frustum_lod.render", text="Render", icon="RENDER_STILL")
        row.operator("frustum_lod.render", text="Animation", icon="RENDER_ANIMATION").animation = True
        if lines := state.baked.get(context.scene.session_uid):
            hint(layout, context, "\n".join(["In the last bake", *lines]), "MEMORY")
        layout.operator("frustum_lod.verify", text="Verify This Frame", icon="CHECKMARK")
        if result := state.verified.get(context.scene.session_uid):
            box = hint(layout, context, _verdict(result), "CHECKMARK" if result["passed"] else "ERROR")
            box.row(align=True).operator_enum("frustum_lod.show_verified", "picture")
            for line in () if result["passed"] else verify.advice(result):
                hint(layout, context, line)
        layout.prop(settings, "remove_off_screen")
        if settings.remove_off_screen:
            hint(layout, context, "Shadows, reflections and bounced light from off screen will be lost", "ERROR")


class FRUSTUM_LOD_PT_image(bpy.types.Panel):
    bl_label = "Frustum LOD"
    bl_space_type = "IMAGE_EDITOR"
    bl_region_type = "UI"
    bl_category = "Image"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.space_data.image) and context.space_data.image.source in ("FILE", "TILED")

    def draw(self, context: Any) -> None:
        self.layout.prop(context.space_data.image, "frustum_lod_keep")
