"""Turn marked lines into keyframes."""

from ... import lines
from ...jobs.progress import Progress
from .. import render_depsgraph
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class LineKeys(Pass):
    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        self._spans = [shot.spans for shot in study.shots]
        self._contexts = [shot.contexts for shot in study.shots]

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        spans = {copy.objects[name]: each for name, each in self._spans[chunk].items()}
        lines.freeze(spans, self._contexts[chunk], min(render_depsgraph.shutter(copy.scene), default=0))
