"""Turn marked lines into keyframes."""

from ... import lines
from .. import render_depsgraph
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class LineKeys(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        self._spans, self._contexts = study.shot.spans, study.shot.contexts

    def apply(self, copy: OpenCopy) -> None:
        spans = {copy.objects[name]: each for name, each in self._spans.items()}
        lines.freeze(spans, self._contexts, min(render_depsgraph.shutter(copy.scene), default=0))
