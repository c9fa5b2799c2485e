"""Give the copy the frames of its chunk."""

from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class FrameRange(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        frames = self._frames = study.frames
        summary.entry["frames"] = {"start": frames[0], "end": frames[-1], "step": frames.step}

    def apply(self, copy: OpenCopy) -> None:
        scene, frames = copy.scene, self._frames
        scene.frame_start, scene.frame_end, scene.frame_step = frames[0], frames[-1], frames.step
        if scene.frame_current not in frames:
            scene.frame_current = frames[0]
