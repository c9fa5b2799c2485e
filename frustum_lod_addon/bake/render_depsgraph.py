"""Step through a shot as a render does. Only a render engine is given the render's depsgraph."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene

from ..blender.undoable import put
from ..core import InputError

ENGINE = "FRUSTUM_LOD_PROBE"
_SHUTTER_STEPS = 5

SetTime = Callable[[float], None]


def each_view_layer(scene: Scene, look: Callable[[Any, SetTime], None]) -> None:
    """Call `look` with the depsgraph of each view layer that renders."""
    errors: list[Exception] = []

    class Probe(bpy.types.RenderEngine):
        bl_idname, bl_label = ENGINE, "Frustum LOD Probe"
        # Without this, the compositor and the sequencer would run.
        bl_use_postprocess = False
        # By this, the instance modifier knows Cycles.
        bl_use_spherical_stereo = scene.render.use_spherical_stereo

        def render(self, depsgraph: Depsgraph) -> None:  # type: ignore[override]
            try:
                look(depsgraph, lambda time: self.frame_set(math.floor(time), time % 1))
            except Exception as error:  # Blender would only print it
                errors.append(error)

    if not any(layer.use for layer in scene.view_layers):
        raise InputError(f'Scene "{scene.name}" renders nothing: all its view layers are switched off')
    bpy.utils.register_class(Probe)
    with ExitStack() as undo:
        undo.callback(bpy.utils.unregister_class, Probe)
        put(undo, scene.render, engine=ENGINE, use_single_layer=False, use_border=False)
        put(undo, scene.render, use_compositing=False, use_sequencer=False, use_freestyle=False)
        try:
            bpy.ops.render.render(scene=scene.name)
        except RuntimeError as error:
            raise InputError(f'Scene "{scene.name}" cannot be rendered ({str(error).strip()})') from None
    for failure in errors:
        raise failure


def shutter(scene: Scene) -> list[float]:
    """The times around a frame at which to look, from the shutter's opening. Empty without motion blur."""
    render = scene.render
    if not render.use_motion_blur:
        return []
    opening = {"START": 0, "CENTER": -0.5, "END": -1}[render.motion_blur_position]
    return [render.motion_blur_shutter * (opening + step / (_SHUTTER_STEPS - 1)) for step in range(_SHUTTER_STEPS)]
