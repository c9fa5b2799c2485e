"""What a bake finds out about its source, before anything is changed."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Scene

from ..blender import bulk, shading, versions
from ..blender.dependencies import Dependencies
from ..blender.relations import Relations, own_scenes
from ..blender.settings import settings_of
from ..blender.shading import Needs, Shading
from ..blender.undoable import force
from ..core.arrays import Array
from ..jobs.progress import Progress
from .poses import Poses
from .shots import LARGEST_SCALE, Shot


class Study:
    """Of one chunk. It points into the open source file, which is closed before the bake is written."""

    def __init__(
        self, scene: Scene, frames: range, target: Path, folder: Path, lacks_handlers: bool, progress: Progress
    ) -> None:
        self.scene, self.settings, self.frames = scene, settings_of(scene), frames
        self.target = target  # the path of the bake
        self.folder = folder  # for temporary files
        # A layer that is keyed to render on some frames is studied and probed on all.
        keyed = {curve.data_path for curve in versions.curves_of(scene)}
        for layer in (each for each in scene.view_layers if each.path_from_id("use") in keyed):
            force(ExitStack(), layer, use=True)
        relations = self.relations = Relations()
        others = relations.other_scenes(scene)
        self.scenes = {*others, *own_scenes(scene)}  # those that the render uses
        self.shading = Shading(shading.overrides_in(scene), also=_needs_of_renderer(scene))
        # What the render needs is not known yet, so this counts all that the scene holds.
        at_most = Dependencies(scene, relations, relations.reached_from([scene]), lacks_handlers)
        self.poses = Poses(at_most, self.shading)
        shot = self.shot = Shot(scene, frames, self.poses, at_most.scattered, progress)
        roots = [*shot.needed, scene.world, versions.compositor_of(scene), *shading.overrides_in(scene)]
        # A driver that did not run may switch an object on.
        needed = relations.reached_from([*roots, *(at_most.scripted - {scene})]) - {None}
        self.dependencies = Dependencies(scene, relations, needed, lacks_handlers)
        self.dependencies.read_by_others |= self.dependencies.scattered - shot.parts.scattered
        self.used = needed | relations.reached_from(others)  # every data-block that any of those scenes needs
        self.is_still = len(shot.frames) == 1 and not self.dependencies.scripted  # so that one probe shows all
        tiles = [np.full(len(shot.tiles[row].bounds), row) for row in shot.first_tile_rows]
        self.object_rows = np.concatenate([np.arange(shot.world_row + 1), *tiles])  # by row: its own, or its object's
        # No telling where these are drawn, so they count as huge until a survey finds them.
        unplaced = [row for row, obj in enumerate(shot.objects) if obj in self.dependencies.read_by_others]
        shot.scales[:, unplaced], shot.in_frame[:, unplaced] = LARGEST_SCALE, True

    def scales_in_frustum(self, frames: slice = slice(None)) -> Array:
        """For each row, its largest scale if nothing were in its way. Off screen, it counts as smaller."""
        scales = self.shot.scales[frames]
        return np.where(self.shot.in_frame[frames], scales, scales / self.settings.off_screen_factor).max(axis=0)

    def subdivided_triangles(self, cage: Any, modifier: Any) -> list[int]:
        """At the level that renders, and at each one under it."""
        render = self.scene.render
        top = min(modifier.render_levels, render.simplify_subdivision_render if render.use_simplify else 99)
        return [*(2 * len(cage.loops) * 4**level for level in reversed(range(top))), bulk.triangle_count(cage)]

    def with_tiles(self, rows: list[int]) -> Array:
        return np.flatnonzero(np.isin(self.object_rows, rows)) if self.shot.tiles.keys() & rows else np.array(rows)


def _needs_of_renderer(scene: Scene) -> Needs:
    """What the render reads of every mesh, whatever its materials."""
    engine: str = scene.render.engine
    if engine != "CYCLES" and "EEVEE" not in engine:
        return shading.SOLID
    shows_motion = scene.render.use_motion_blur or any(layer.use_pass_vector for layer in scene.view_layers)
    names = frozenset({"velocity"} if shows_motion else ())
    return Needs(default_uv=any(layer.use_pass_uv for layer in scene.view_layers), names=names)
