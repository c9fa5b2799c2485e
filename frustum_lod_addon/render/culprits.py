"""Which objects lie behind the pixels that are off, and what to do about them."""

from collections import Counter
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ..blender import camera, files
from ..blender.relations import Relations
from ..blender.settings import settings_of
from ..scatters import ownership

_MOST_NAMED = 5
_LEAST_SHARE = 0.05
# An outline that has moved lies beside the pixels that it has changed.
_AROUND = np.array([(0.5, 0.5), (-0.5, 0.5), (1.5, 0.5), (0.5, -0.5), (0.5, 1.5)])
_SHORT_OF_FAR = 1 - 1e-6

_SIMPLIFIED = "Lower Render Pixel Error, or set it to Always Keep"
_SCATTERED = "Lower Render Pixel Error on the scatter's modifier"
_DROPPED = "Switch off Remove Off Screen: it loses shadows, reflections and bounced light"
_INDIRECT = "It shows the shadow or reflection of something else: lower Off Screen, or set that to Always Keep"


def find(source: files.Source, frame: int, pixels: list[list[int]], simplified: set[str]) -> list[dict[str, Any]]:
    """For the worst few: the `name`, its `share` of the error, and `advice`. `simplified` is what the bake changed."""
    scene = source.open()
    scatters = ownership.objects_in(scene.objects)
    for group in (group for obj in scatters for group in ownership.groups_of(obj)):
        ownership.bypass(group)
    for obj in bpy.data.objects:
        if obj.hide_viewport != obj.hide_render:
            obj.hide_viewport = obj.hide_render
    scene.frame_set(frame)
    counts: Counter[str] = Counter()
    for names in _seen_around(scene, pixels):
        counts.update([name for name in names if name in simplified][:1] or names[:1])
    scattered = _scattered_by(scatters)

    def advice(name: str) -> str:
        if name in simplified:
            return _SIMPLIFIED
        if name in scattered and not scene.render.use_spherical_stereo:
            return _SCATTERED
        return _DROPPED if settings_of(scene).remove_off_screen else _INDIRECT

    return [
        {"name": name, "share": count / len(pixels), "advice": advice(name)}
        for name, count in counts.most_common(_MOST_NAMED)
        if count >= _LEAST_SHARE * len(pixels)
    ]


def _seen_around(scene: Scene, pixels: list[list[int]]) -> list[list[str]]:
    """For each pixel, the objects that it and its neighbours show. Stereo views lie one above the other."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    context, found = camera.from_scene(scene, depsgraph), []
    for x, y in () if context.panoramic else pixels:
        eye = context.frusta[min(int(y // context.height), len(context.frusta) - 1)]
        places = (np.array([x, y % eye.height]) + _AROUND) / (eye.width, eye.height) * 2 - 1
        starts, ends = (eye.unproject(places, depth) for depth in (-1, _SHORT_OF_FAR))
        rays = zip(starts.tolist(), (ends - starts).tolist(), strict=True)
        hits: list[Any] = [scene.ray_cast(depsgraph, start, way)[4] for start, way in rays]
        found.append([obj.original.name_full for obj in hits if obj])
    return found


def _scattered_by(scatters: list[Any]) -> set[str]:
    """A ray names the instanced object, or for bare geometry the scatter."""
    return {block.name_full for block in Relations().reached_from(scatters) if isinstance(block, bpy.types.Object)}
