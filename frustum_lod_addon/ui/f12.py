"""Render a bake in Blender's own render window. While a scene asks for it, F12 and the Render menu lead here."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.props import BoolProperty

from ..blender import files, viewports
from ..blender.settings import settings_of
from ..core import InputError
from ..events import guards, light_render
from ..events.timers import Timer
from ..jobs.processes import Series
from ..viewport.state import state
from . import shortcuts
from .render_operators import Baking

_BLENDERS, _OPTIONS = "render.render", ("animation", "use_viewport", "write_still")
_undo = ExitStack()


class LightRender(Baking):
    """Render as F12 does, from a bake that takes less memory"""

    bl_idname = "frustum_lod.light_render"
    bl_label = "Render"
    # The render must show the scene as it was baked.
    blocks_input = True

    animation: BoolProperty(name="Animation", description="Every frame, not the present one", options={"SKIP_SAVE"})
    use_viewport: BoolProperty(options={"SKIP_SAVE", "HIDDEN"})
    write_still: BoolProperty(options={"SKIP_SAVE", "HIDDEN"})
    is_for_key: BoolProperty(options={"SKIP_SAVE", "HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if self.is_for_key and not settings_of(context.scene).use_light_render:
            return {"PASS_THROUGH"}
        return super().invoke(context, event)

    def begin(self, context: Any) -> Series | None:
        if bpy.app.is_job_running("RENDER"):
            raise InputError("A render is running already")
        scene, self._why_not = context.scene, light_render.reason_against(context, self.use_viewport)
        self._frames = files.frames_of(scene) if self.animation else range(scene.frame_current, scene.frame_current + 1)
        if self._frames and self._frames[0] < 0:
            self._why_not = "its frame is under 0"
        return None if self._why_not else light_render.start_bake(scene, self._frames)

    def act(self, context: Any) -> None:
        if self._job:
            light_render.note_bake(context.scene, self._frames, self.summary(context))
        arguments = context.window, context.area, self._why_not, {name: getattr(self, name) for name in _OPTIONS}
        # An operator that opens a window while it is modal never ends.
        if self._job and self._interactive and not bpy.app.background:
            _render_soon.start(*arguments)
        else:
            _render(*arguments)


def _render(window: Any, area: Any, why_not: str | None, options: dict[str, bool]) -> None:
    with bpy.context.temp_override(window=window, area=area):
        scene = bpy.context.scene
        state.rendered[scene.session_uid] = light_render.render(scene, why_not, **options)


def _render_and_tell(window: Any, *arguments: Any) -> None:
    try:
        _render(window, *arguments)
    except InputError as error:
        state.rendered[window.scene.session_uid] = str(error)
    viewports.redraw_sidebars()


_render_soon = Timer(_render_and_tell, waits_for_render=False)


class Rerouted:
    """Stands for the Render menu, and for its layout, while Blender's own code fills that."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return Rerouted(self._own.layout) if name == "layout" else getattr(self._own, name)

    def operator(self, name: str, **options: Any) -> Any:
        is_ours = name == _BLENDERS and "Sequencer" not in options.get("text", "")
        return self._own.operator(LightRender.bl_idname if is_ours else name, **options)


def _reroute_menu() -> None:
    def draw(menu: Any, context: Any) -> None:
        blenders(Rerouted(menu) if settings_of(context.scene).use_light_render else menu, context)

    def put_back() -> None:
        draws[draws.index(draw)] = blenders

    # Appending makes the list of the functions that draw a menu, with Blender's own first.
    menu: Any = bpy.types.TOPBAR_MT_render
    menu.append(draw), menu.remove(draw)
    draws = menu.draw._draw_funcs
    blenders, draws[0] = draws[0], draw
    _undo.callback(put_back)


def _install() -> None:
    _reroute_menu()
    for keymap in bpy.context.window_manager.keyconfigs.user.keymaps:
        for item in (each for each in keymap.keymap_items if each.active and each.idname == _BLENDERS):
            theirs = item.properties
            if not (theirs.scene or theirs.layer or getattr(theirs, "use_sequencer_scene", False)):
                ours = shortcuts.add_copy(_undo, keymap, item, LightRender.bl_idname).properties
                ours.is_for_key = True
                for name in _OPTIONS:
                    setattr(ours, name, getattr(theirs, name))


GUARD = guards.Guard(
    lambda: any(settings_of(scene).use_light_render for scene in bpy.data.scenes), _install, _undo.close
)
