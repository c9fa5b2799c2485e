"""What a bake finds out about its source, before any pass plans its changes."""

from pathlib import Path

from bpy.types import Scene

from ..blender import shading, versions
from ..blender.dependencies import Dependencies
from ..blender.relations import Relations, own_scenes
from ..blender.settings import settings_of
from ..blender.shading import Needs, Shading
from ..jobs.progress import Progress
from .poses import Poses
from .rays import lamps
from .shots import ShotReader


class Study:
    """It points into the open source file, so a pass may use it only while planning."""

    def __init__(self, scene: Scene, chunks: list[range], target: Path, folder: Path, progress: Progress) -> None:
        self.scene, self.settings = scene, settings_of(scene)
        self.target = target  # the path of the bake
        self.folder = folder  # for the passes' temporary files
        relations = self.relations = Relations()
        others = relations.other_scenes(scene)
        self.scenes = {*others, *own_scenes(scene)}  # those that the render uses
        self.shading = Shading(shading.overrides_in(scene), also=_needs_of_renderer(scene))
        # What the render needs is not known yet, so this counts all that the scene holds.
        at_most = Dependencies(scene, relations, relations.reached_from([scene]))
        self.poses = Poses(at_most, self.shading)
        self.reader = ShotReader(scene, chunks, self.poses, at_most.scattered, lamps.in_world(scene, folder))
        self.shots = self.reader.shots
        self.reader.read(progress)
        needed = relations.reached_from([*self.reader.needed, scene.world, versions.compositor_of(scene)]) - {None}
        self.dependencies = Dependencies(scene, relations, needed)
        self.dependencies.read_by_others |= self.dependencies.scattered - self.reader.parts.scattered
        self.used = needed | relations.reached_from(others)  # every data-block that any of those scenes needs


def _needs_of_renderer(scene: Scene) -> Needs:
    """What the render reads of every mesh, whatever its materials."""
    engine: str = scene.render.engine
    if engine != "CYCLES" and "EEVEE" not in engine:
        return shading.SOLID
    names = frozenset({"velocity"} if scene.render.use_motion_blur else ())
    return Needs(default_uv=any(layer.use_pass_uv for layer in scene.view_layers), names=names)
