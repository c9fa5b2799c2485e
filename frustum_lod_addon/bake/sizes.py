"""How many pixels a unit of each part covers: in the frame, in a mirror, through glass, or in a shadow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object, Scene

from ..blender import bulk, camera
from ..blender.settings import settings_of
from ..blender.shading import Shading
from ..core import OUTSIDE, CameraContext, sight
from ..core.arrays import Array
from .parts import WHOLE, Parts
from .rays import lamps
from .rays.lamps import Lamp
from .rays.surfaces import Surfaces
from .rays.tracing import Tracing

# A dent moves what a mirror shows, by more the larger the mirror is. Up to this many pixels across, it counts as matt.
_SMALL_MIRROR = 16
_MOST_GLOWING = 32  # meshes that count as lamps
_LARGE_MIRROR = 0.1  # of the frame's width


@dataclass(frozen=True)
class Sizes:
    """For each part. The scales are in pixels per unit of its mesh."""

    in_frame: Array
    seen: Array  # in the frame, and not behind a wall
    direct: Array  # its scale if the camera looked straight at it
    needed: Array


class SizeReader:
    """For one view layer."""

    def __init__(self, scene: Scene, objects: list[Any], surfaces: Surfaces, suns: list[Lamp]) -> None:
        self._scene, self._objects, self._surfaces, self._suns = scene, objects, surfaces, suns
        self._is_light = np.array([obj.type == "LIGHT" for obj in objects])
        self._is_mesh = np.array([obj.type == "MESH" for obj in objects])
        shading = Shading()
        self._glows = np.array([shading.needs(bulk.materials_of(obj)).radiant for obj in objects])

    def read(self, parts: Parts, eye: Object, depsgraph: Depsgraph) -> Sizes:
        settings, boxes = settings_of(self._scene), parts.boxes
        context, blur = camera.from_scene(self._scene, depsgraph, eye), camera.lens_blur(eye, depsgraph)
        looked = sight.look(context, boxes, settings.margin)
        direct, in_frame = np.nan_to_num(looked.scales, nan=np.inf), looked.states != OUTSIDE
        if blur[0]:
            in_frame |= sight.blurred_into_view(context, boxes, *blur)
        with np.errstate(invalid="ignore", over="ignore"):
            seen, indirect, traced = in_frame, direct / settings.off_screen_factor, np.zeros_like(direct)
            pixels = np.nan_to_num(2 * boxes.radii * np.where(in_frame, direct, indirect)).clip(max=context.width)
            if not context.panoramic:
                self._surfaces.update(parts, pixels)
                seen, traced = self._trace(parts, context, in_frame, blur, depsgraph)
            large = np.flatnonzero(seen & (pixels > _SMALL_MIRROR) & self._is_mesh[parts.rows])
            mirrors = large[self._surfaces.are_mirrors(parts.rows[large])]
            # What no ray reaches only bounces light. That is known only if every large mirror was traced.
            largest = mirrors[pixels[mirrors] > _LARGE_MIRROR * context.width]
            if np.isin(largest, self._surfaces.shiny.faces.owners).all():
                indirect[~in_frame & (traced == 0)] /= settings.off_screen_factor
            needed = np.maximum.reduce([np.where(seen, direct, 0), indirect, traced])
            needed[mirrors] *= pixels[mirrors] / _SMALL_MIRROR
            direct, needed = (np.nan_to_num(each * parts.stretches, nan=np.inf) for each in (direct, needed))
        return Sizes(in_frame, seen, direct, needed)

    def _trace(
        self, parts: Parts, context: CameraContext, in_frame: Array, blur: tuple[float, float], depsgraph: Depsgraph
    ) -> tuple[Array, Array]:
        """Which parts are seen directly, and the scale of each in mirrors, glass and shadows."""
        lights = np.flatnonzero(self._is_light[parts.rows])
        found = [lamps.of(self._objects[parts.rows[n]].evaluated_get(depsgraph), parts.matrices[n]) for n in lights]
        known = np.isfinite(parts.boxes.radii)
        glowing = parts.boxes[np.flatnonzero(known & self._glows[parts.rows] & (parts.tiles == WHOLE))]
        nearest = glowing.gaps(context.position).argsort()[:_MOST_GLOWING]
        found += [Lamp(glowing.centres[n], 2 * glowing.radii[n], is_sun=False) for n in nearest]
        # The tiles of a huge mesh take its shadows for it.
        is_tiled = (parts.tiles == WHOLE) & np.isin(parts.rows, parts.rows[parts.tiles != WHOLE])
        receives = known & self._is_mesh[parts.rows] & ~is_tiled
        seen, scales = np.zeros(len(in_frame), bool), []
        for eye in context.frusta:
            tracing = Tracing(eye, self._surfaces, parts.boxes)
            seen |= in_frame & ~tracing.hidden(in_frame & known, *blur)
            scales += [tracing.reflected(), tracing.shadowing([*self._suns, *found], seen & receives)]
        return seen, np.max(scales, axis=0)
