"""Give the copy the frames of its chunk."""

from ...jobs.progress import Progress
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class FrameRange(Pass):
    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        self._frames = [shot.frames for shot in study.shots]
        for frames, entry in zip(self._frames, summary.chunks, strict=True):
            entry["frames"] = {"start": frames[0], "end": frames[-1], "step": frames.step}

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        scene, frames = copy.scene, self._frames[chunk]
        scene.frame_start, scene.frame_end, scene.frame_step = frames[0], frames[-1], frames.step
        if scene.frame_current not in frames:
            scene.frame_current = frames[0]
