"""Give a bake its own frames, without changing what follows the source's."""

from ..blender import drivers
from .open_copy import OpenCopy

# By the path of each property that stands in for one.
STANDING_FOR = {f'["source_{name}"]': name for name in ("frame_start", "frame_end", "frame_step")}


def narrow(copy: OpenCopy, frames: range) -> None:
    """A driver that reads the range, as a turntable's may, gets a property with the source's value in its place."""
    paths = {name: path for path, name in STANDING_FOR.items()}
    if blocks := [block for block, each in drivers.reading(copy.scene) if each.targets[0].data_path in paths]:
        copy.make_local(blocks)
        for target in (each.targets[0] for _, each in drivers.reading(copy.scene)):
            if (name := target.data_path) in paths:
                copy.scene[f"source_{name}"], target.data_path = getattr(copy.scene, name), paths[name]
    copy.scene.frame_start, copy.scene.frame_end, copy.scene.frame_step = frames[0], frames[-1], frames.step
    if copy.scene.frame_current not in frames:
        copy.scene.frame_current = frames[0]
