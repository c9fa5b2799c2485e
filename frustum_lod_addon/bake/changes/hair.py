"""Fewer, wider strands of hair, with fewer segments."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...blender import hair
from ...levels import eligibility
from ...levels.workers import Workers
from .. import memory
from ..open_copy import OpenCopy
from ..study import Study
from .base import Change

_FEWEST_STRANDS, _FEWEST_SEGMENTS = 256, 2


class HairChange(Change):
    """Each step takes strands or segments, whichever is likely to show less."""

    kind = "hair"

    def __init__(self, row: int, obj: Any, system: str, strands: hair.Strands, diameter: float) -> None:
        super().__init__(name_of(obj, system), [row], strands.count * strands.segments, memory.SEGMENT)
        self._object, self._system, self._strands = obj.name_full, system, strands
        self._spacing, self._steps = diameter / math.sqrt(strands.count), [(1.0, 0)]

    def measure(self, limit: float, workers: Workers) -> None:
        count, segments, fewest = self._strands.count, self._strands.segments, self._strands.fewest
        while True:
            share, halvings = self._steps[-1]
            kept = math.floor(round(share * count / fewest) / math.sqrt(2)) * fewest
            options = [(kept / count, halvings)] * (kept >= _FEWEST_STRANDS)
            options += [(share, halvings + 1)] * (segments >> halvings + 1 >= _FEWEST_SEGMENTS)
            if not options:
                break
            self._steps.append(min(options, key=self._error))
        self.counts = np.array([count * share * math.ceil(segments / 2**n) for share, n in self._steps])
        self.errors = np.array(list(map(self._error, self._steps)))

    def blocks(self, copy: OpenCopy) -> list[Any]:
        return [copy.objects[self._object]]

    def apply(self, copy: OpenCopy, undo: ExitStack) -> None:
        hair.thin(copy.objects[self._object], self._system, *self._steps[self.step], undo)

    def _error(self, step: tuple[float, int]) -> float:
        """Fewer strands leave a grain as coarse as their roots lie apart. Fewer segments cut across a bend."""
        grain = self._spacing * math.sqrt(1 / step[0] - 1) / 2
        return math.hypot(grain, self._strands.length * (4 ** step[1] - 1) / self._strands.segments**2 / 16)


def find(study: Study, reasons: dict[str, Any]) -> Iterator[Change]:
    """`reasons` gets the hair that may not change."""
    for (row, system), strands in study.shot.hair.items():
        obj = study.shot.objects[row]
        if why := eligibility.for_changing_in_bake(obj, study.dependencies) or eligibility.for_less_hair(obj, system):
            reasons[name_of(obj, system)] = why
        else:
            yield HairChange(row, obj, system, strands, study.shot.diameters[row])


def name_of(obj: Any, system: str) -> str:
    return f"{obj.name_full}: {system}" if system else obj.name_full
