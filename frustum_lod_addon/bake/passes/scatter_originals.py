"""Have the instance modifiers render their originals, until a change gives them levels."""

from ...scatters import group, ownership
from ..changes import instances
from ..open_copy import OpenCopy
from ..study import Study
from .base import Pass, Summary


class ScatterOriginals(Pass):
    def __init__(self, study: Study, summary: Summary) -> None:
        summary.entry["instances"] = {key: study.shot.instances[key] for key in ("count", "triangles")}

    def apply(self, copy: OpenCopy) -> None:
        for obj in instances.scatters_in(copy.scene):
            for tree in ownership.groups_of(obj):
                tree.nodes[group.RENDER_SHARE].inputs[1].default_value = 0
