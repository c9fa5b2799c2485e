"""The levels that the instance modifier gives its instances, in an engine that gains by them."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...blender import stored
from ...blender.undoable import put
from ...scatters import group, ownership
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

_SHARES = (0, 0.125, 0.25, 0.5, 1)  # of the modifier's Render Pixel Error


class InstanceChange(Change):
    kind = "instances"

    def __init__(self, name: str, rows: list[int]) -> None:
        # What a step saves is time rather than memory, so these sizes only rank the steps.
        super().__init__(name, rows, 0, 1 << 20)
        self.counts, self.errors = np.arange(len(_SHARES), 0.0, -1), np.array(_SHARES, np.float64)
        # The modifier sizes each instance itself, so the last step is the first guess.
        self.reach[:] = 0

    def losses(self, pixels: Any) -> Any:
        return super().losses(self.errors / 4)

    def blocks(self, copy: OpenCopy) -> list[Any]:
        return []

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        for tree in ownership.groups_of(copy.objects[self.name]):
            put(undo, tree.nodes[group.RENDER_SHARE].inputs[1], default_value=_SHARES[self.step])


def find(study: Study) -> Iterator[Change]:
    rows = {obj: row for row, obj in enumerate(study.shot.objects)}
    for obj in _scatters_in(study.scene):
        shown = study.relations.reached_from([obj])
        yield InstanceChange(obj.name_full, sorted(rows[each] for each in shown if each in rows))


def show_originals(scene: Any) -> None:
    """That is step 0."""
    for tree in (tree for obj in _scatters_in(scene) for tree in ownership.groups_of(obj)):
        tree.nodes[group.RENDER_SHARE].inputs[1].default_value = 0


def _scatters_in(scene: Any) -> list[Any]:
    """Those that are changes. Cycles renders the originals."""
    found = filter(stored.is_local, ownership.objects_in(scene.objects) if scene.render.engine != "CYCLES" else ())
    return [obj for obj in found if all(group.RENDER_SHARE in tree.nodes for tree in ownership.groups_of(obj))]
