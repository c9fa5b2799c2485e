"""Operators gather their settings and call `api`."""

import time
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty

from .. import api
from ..blender import viewports
from ..blender.settings import LINE_KINDS, MAX_LINE_WIDTH, check_format, settings_of
from ..events import live, scheduler
from ..viewport import removing
from ..viewport.state import state

# No autosave happens while a modal operator runs.
_MODAL_SECONDS = 3.0


def show_progress(workspace: bpy.types.WorkSpace, share: float, doing: str) -> None:
    workspace.status_text_set(f"{doing}: {share:.0%}.  Esc cancels")


class Action(bpy.types.Operator):
    """Runs `act`, and turns bad input into a message."""

    bl_options = {"REGISTER", "UNDO"}
    shows_progress = True  # in the status bar, while it is modal

    def act(self, context: Any) -> str | None:
        """Do the work. Returns what to tell the user."""
        raise NotImplementedError

    def go_modal(self, context: Any, seconds: float) -> set[Any]:
        """With a timer event this often, until `cancel`."""
        self._timer = context.window_manager.event_timer_add(seconds, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        context.window_manager.event_timer_remove(self._timer)
        if self.shows_progress and context.workspace:
            context.workspace.status_text_set(None)

    def refuse(self, error: Exception) -> set[Any]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def execute(self, context: Any) -> set[Any]:
        try:
            check_format(context.scene)
            message = self.act(context)
        except (api.InputError, api.WorkerCrash) as error:
            return self.refuse(error)
        if message:
            self.report({"INFO"}, message)
        viewports.redraw()
        return {"FINISHED"}


class SelectionAction(Action):
    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Select some objects in Object Mode")
        return bool(context.selected_objects) and context.mode == "OBJECT"


class Live(Action):
    """Keep the viewport culled as the view, the frame and the scene change. Click again to stop and restore"""

    bl_idname = "frustum_lod.live"
    bl_label = "Live"
    bl_options: set[Any] = set()
    shows_progress = False

    def act(self, context: Any) -> None:
        if state.is_live:
            live.stop()
        else:
            live.start(context.scene)

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        """Stay modal until the first picture is complete, so that Esc can call it off."""
        result = self.execute(context)
        if not state.is_live or bpy.app.background:
            return result
        self._deadline = time.monotonic() + _MODAL_SECONDS
        return self.go_modal(context, 0.1)

    def modal(self, context: Any, event: Any) -> set[Any]:
        if event.type == "ESC" and event.value == "PRESS":
            live.stop()
        if scheduler.update.is_running and time.monotonic() < self._deadline:
            return {"PASS_THROUGH"}
        self.cancel(context)
        return {"FINISHED", "PASS_THROUGH"}


class Apply(Action):
    """Cull and tag for the present view and frame, until you click Restore. Only the viewport changes"""

    bl_idname = "frustum_lod.apply"
    bl_label = "Cull Once"

    def act(self, context: Any) -> str:
        return ". ".join(api.apply(context.scene).summary())


class Restore(Action):
    """Stop Live, bring back every culled object, and give lines their original ends"""

    bl_idname = "frustum_lod.restore"
    bl_label = "Restore"

    def act(self, context: Any) -> None:
        api.restore(context.scene)


class RemoveTags(Action):
    """Restore the scene, and remove the lod_level property from its objects"""

    bl_idname = "frustum_lod.remove_tags"
    bl_label = "Remove Tags"

    def act(self, context: Any) -> None:
        api.remove_tags(context.scene)


class RemoveAll(Action):
    """Take everything of Frustum LOD's out of this file, to hand it on. Point clouds and marked lines stay"""

    bl_idname = "frustum_lod.remove_all"
    bl_label = "Remove All from File"

    def act(self, context: Any) -> str:
        return removing.in_words(api.remove_all(context.scene))


class MarkLines(SelectionAction):
    """Clip the loose edges and two-point curves of the selected objects to the view"""

    bl_idname = "frustum_lod.mark_lines"
    bl_label = "Mark Lines"

    kind: EnumProperty(name="Kind", description="How far the lines reach", items=LINE_KINDS, default="RAY")
    width: FloatProperty(
        name="Width",
        description="A constant width on screen. 0 leaves the thickness to the object",
        min=0,
        max=MAX_LINE_WIDTH,
        subtype="PIXEL",
    )

    def act(self, context: Any) -> None:
        width = self.width if self.properties.is_property_set("width") else None
        api.mark_lines(context.selected_objects, self.kind, width=width)


class UnmarkLines(SelectionAction):
    """Make the selected lines ordinary objects again, with their original ends"""

    bl_idname = "frustum_lod.unmark_lines"
    bl_label = "Unmark"

    def act(self, context: Any) -> None:
        api.unmark_lines(context.selected_objects)


class AddScope(Action):
    """Add the active collection to the list"""

    bl_idname = "frustum_lod.add_scope"
    bl_label = "Add Collection"
    bl_options = {"INTERNAL", "UNDO"}

    def act(self, context: Any) -> None:
        item = settings_of(context.scene).collections.add()
        if context.collection != context.scene.collection:
            item.collection = context.collection


class RemoveScope(Action):
    """Take this collection off the list"""

    bl_idname = "frustum_lod.remove_scope"
    bl_label = "Remove Collection"
    bl_options = {"INTERNAL", "UNDO"}

    index: IntProperty()

    def act(self, context: Any) -> None:
        settings_of(context.scene).collections.remove(self.index)
        state.read_again()
        scheduler.wake()
