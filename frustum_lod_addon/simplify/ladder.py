"""The levels of one mesh, each made and measured only when it is asked for.

Step n has about 1 / 2**n of the triangles. A chain takes each or every second, and a bake the one that it needs.
"""

import ctypes
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, cast

import numpy as np

from ..core.arrays import Array
from . import cache, decimating, foliage, meshopt
from .cache import Cache
from .cover import Cover
from .error import ErrorMeter, of_foliage
from .tools import Tools
from .triangles import Triangles, are_among

# A mesh this small gets no further level.
FEWEST_TRIANGLES = 96
# The most by which the cover of foliage may change. The rest of the promised 10% is for the error of measuring it.
_COVER_TOLERANCE = 0.07
# A connected mesh that has less than this share of its area left may have lost cover too, as a lattice does.
SUSPECT_AREA = 0.7
# Such a level nearly always has, so one with fewer triangles than this is dropped unmeasured.
_WORTH_RAYS = 500
# With fewer triangles than this for each, leaves are flattened instead of collapsed.
_FEWEST_FOR_A_LEAF = 5
_NEARLY_ALL = 0.7
# A step that keeps this much more of the triangles than it should is not worth having.
_SHORTFALL = 0.35
# Plants come in thousands, so for them a step that keeps this share is still worth it.
_WORTH_A_FOREST = 0.8
# Up to this many triangles, a mesh has too little detail to need many rays.
_LIGHT = 20_000
# Most of the tiles in view are near, so their first steps are small.
_TILE_STEPS = (1, 2, 3, 5)
# The measured error is about this many times meshoptimizer's estimate.
_OVER_ESTIMATE = 2.0


@dataclass
class Step:
    triangles: int  # 0 if the mesh cannot be made this simple
    estimate: float = 0.0
    errors: list[float] | None = None  # once it is measured: in the viewport, in renders, and in Solid shading
    is_regrown: bool = False  # its leaves have grown, to keep the cover


@dataclass(frozen=True, eq=False)
class Level:
    step: int
    mesh: Triangles
    error: float
    worst: float = 0.0  # for foliage, whose error leaves out the farthest leaves
    in_solid: float = math.inf  # the error where no attribute shows, if that is less


@dataclass(frozen=True, eq=False)
class Source:
    """A full mesh. Its triangles are slow to read, and are not needed if the cache has the answer."""

    arrays: dict[str, Array]  # with the facts, all that the triangles follow from
    facts: Any
    opacities: tuple[float, ...]  # as `Cover` takes them
    read: Callable[[], Triangles]
    is_tile: bool = False  # then its borders stay as they are
    locked: Array | None = None  # the places of vertices that must stay
    digest: str = ""  # once it stands for the arrays and the facts

    @classmethod
    def of(cls, mesh: Triangles, opacities: tuple[float, ...], is_tile: bool = False) -> "Source":
        """For triangles that have been read already."""
        arrays = {name: each.values for name, each in mesh.attributes.items()}
        layout = [(name, each.domain, each.data_type, each.is_read) for name, each in mesh.attributes.items()]
        arrays |= {"position": mesh.positions, ".corner_vert": mesh.indices}
        return cls(arrays, ("tile" if is_tile else "whole", layout), opacities, lambda: mesh, is_tile)

    def locking(self, places: Array) -> "Source":
        return replace(self, arrays=self.arrays | {".locked": places}, locked=places)

    def hashed(self) -> "Source":
        """The same, without the memory of its arrays."""
        return replace(self, arrays={}, digest=self.digest or cache.key_of(self.facts, self.arrays))


class Ladder:
    def __init__(self, source: Source, tools: Tools, library: ctypes.CDLL | None, results: Cache) -> None:
        """Without meshoptimizer's `library`, Decimate collapses the edges."""
        self._source, self._tools, self._library, self._cache = source, tools, library, results
        opacities = source.opacities if min(source.opacities, default=1) < 1 else ()
        self._key = cache.key_of((meshopt.name_of(library), opacities, source.hashed().digest), {})
        known = self._saved = results.read_facts(self._key) or {}
        self._steps = {int(number): Step(**facts) for number, facts in known.items()}
        self._meshes: dict[int, Triangles] = {}

    def chain(self, in_halves: bool = False) -> list[Level]:
        """Each level has about a quarter or a half of the triangles of the one before, but for a tile's."""
        is_tile = self._source.is_tile
        numbers = list(takewhile(self._exists, _TILE_STEPS if is_tile else range(2, 64, 2)))
        halves = list(filter(self._exists, self._halves(numbers))) if in_halves and not is_tile else []
        self._measure(sorted(numbers + halves))
        self._save()
        levels = {number: self._level(number) for number in sorted(numbers + halves)}
        # One that is no better than the next would only raise the error of that.
        return [
            each
            for n, each in levels.items()
            if n not in halves or (each.error <= levels[n + 1].error and each.in_solid <= levels[n + 1].in_solid)
        ]

    def cached_chain(self) -> list[Level] | None:
        """That in halves, if the cache has all of it. That needs neither the full mesh nor any tool."""
        quarters = list(takewhile(lambda n: n in self._steps and self._steps[n].triangles, range(2, 64, 2)))
        for number in (*quarters, *self._halves(quarters), 2 * len(quarters) + 2):
            if (step := self._steps.get(number)) is None:
                return None
            if step.triangles:
                if step.errors is None or (mesh := self._cache.read_mesh(f"{self._key}-{number}")) is None:
                    return None
                self._meshes[number] = mesh
        return self.chain(in_halves=True)

    def coarsest_within(self, limit: float) -> Level | None:
        """A step whose error is within the limit, while that of the next is unlikely to be. None for the full mesh."""
        number = 2
        while self._exists(number + 2) and self._guess(number) * 2 < limit:
            number += 2
        if not self._exists(number) or self._guess(number) > limit:
            number -= 1
        best, too_coarse = 0, 64
        while best < number < too_coarse:
            if not self._exists(number):
                error = 1.5 * limit + 1e-30
            else:
                # The estimate is too low, so a step that fails by it is not worth measuring.
                error = self._guess(number) if self._steps[number].estimate > limit else self._error(number)
            if error <= limit:
                # The error roughly doubles with each step.
                best = number
                number = min(number + int(math.log2(min(1.25 * limit / max(error, 1e-30), 8))), too_coarse - 1)
            else:
                too_coarse = number
                number = max(number - math.ceil(math.log2(min(error / max(limit, 1e-30), 64))), best + 1)
        self._save()
        return Level(best, self._mesh(best), self._error(best)) if best else None

    def estimate_near(self, limit: float) -> tuple[int, float] | None:
        """An even step whose error is near the limit, and what that is likely to be. It measures nothing."""
        found: list[float] = []
        while max(found, default=0) <= limit and self._exists(number := 2 * len(found) + 2):
            found.append(self._guess(number))
        self._save()
        if found[1:] and found[-1] > limit:
            return 2 * len(found) - 2, min(max(found[-2], found[-1] / 4), limit)
        return (2 * len(found), max(found[-1], limit / 2)) if found else None

    def first_error(self) -> float | None:
        """What the error of step 1 is likely to be. None if there is no such step."""
        found = self._guess(1) if self._exists(1) else None
        self._save()
        return found

    def at_most(self, number: int) -> tuple[int, Triangles | None]:
        """The coarsest step that there is up to this one, unmeasured. The full mesh is None."""
        number = next((each for each in range(number, 0, -1) if self._exists(each)), 0)
        self._save()
        return number, self._mesh(number) if number else None

    def _halves(self, quarters: list[int]) -> list[int]:
        """The steps between these. Those of foliage are slow to make."""
        return [] if any(self._steps[n].is_regrown for n in quarters) else [n - 1 for n in quarters]

    def _level(self, number: int) -> Level:
        """A tile is part of a large surface, so its errors are those of a render. A copy leaves its caches behind."""
        largest, rendered, in_solid = cast(list[float], self._steps[number].errors)
        return Level(
            number, replace(self._mesh(number)), rendered if self._source.is_tile else largest, rendered, in_solid
        )

    @cached_property
    def _full(self) -> Triangles:
        return self._source.read().welded()

    @cached_property
    def _meter(self) -> ErrorMeter:
        return ErrorMeter(self._full, self._tools)

    @cached_property
    def _cover(self) -> Cover:
        return Cover(self._full, self._tools, 32 if len(self._full) > _LIGHT else 16, self._source.opacities)

    @cached_property
    def _plant(self) -> foliage.Plant | None:
        return None if self._source.is_tile else foliage.as_plant(self._full)

    def _exists(self, number: int) -> bool:
        if number not in self._steps:
            above = _above(number)
            count = (self._steps[above].triangles if self._exists(above) else 0) if above else len(self._full)
            self._steps[number] = Step(0)
            if count > FEWEST_TRIANGLES and np.isfinite(self._full.positions).all() and self._full.area:
                self._make(number)
        return bool(self._steps[number].triangles)

    def _guess(self, number: int) -> float:
        """What the error is likely to be. It must not depend on what was measured before, or results would vary."""
        return _OVER_ESTIMATE * self._steps[number].estimate

    def _error(self, number: int) -> float:
        """In renders."""
        self._measure([number])
        return cast(list[float], self._steps[number].errors)[1]

    def _measure(self, numbers: list[int]) -> None:
        unmeasured = [number for number in numbers if self._steps[number].errors is None]
        if due := [number for number in unmeasured if self._steps[number].is_regrown]:
            for number, pair in zip(due, of_foliage(self._full, list(map(self._mesh, due)), self._tools), strict=True):
                self._steps[number].errors = [*pair, pair[0]]
        if due := [number for number in unmeasured if not self._steps[number].is_regrown]:
            for number, error in zip(due, self._meter.measure([self._mesh(number) for number in due]), strict=True):
                self._steps[number].errors = [error.largest, error.in_renders, error.in_solid]

    def _mesh(self, number: int) -> Triangles:
        if not number:
            return self._full
        if number not in self._meshes:
            if (known := self._cache.read_mesh(f"{self._key}-{number}")) is None:
                self._make(number)
            else:
                self._meshes[number] = known
        return self._meshes[number]

    def _save(self) -> None:
        facts = {str(number): asdict(step) for number, step in self._steps.items()}
        if facts != self._saved:
            self._cache.write_facts(self._key, facts)
            self._saved = facts

    def _make(self, number: int) -> None:
        above = self._mesh(_above(number))
        share = 0.5 ** (number - _above(number))
        mesh, step = self._simplified(above, round(len(above) * share))
        self._meshes[number] = mesh
        if 0 < step.triangles < max(share + _SHORTFALL, _WORTH_A_FOREST * step.is_regrown) * len(above):
            step.estimate = max(step.estimate, self._steps[_above(number)].estimate if _above(number) else 0)
            self._steps[number] = replace(step, errors=self._steps[number].errors)
            self._cache.write_mesh(f"{self._key}-{number}", mesh)

    def _simplified(self, above: Triangles, target: int) -> tuple[Triangles, Step]:
        """A mesh of about so many triangles. Its step has none if it has lost its cover."""
        if (plant := self._plant) and target < _FEWEST_FOR_A_LEAF * len(plant.leaves):
            return self._flattened(plant, target)
        mesh, estimate = self._collapse(above, target)
        # Decimate cannot collapse some leaves at all.
        if plant and len(mesh) > target + _SHORTFALL * len(above):
            return self._flattened(plant, target)
        kept = mesh.area / self._full.area
        # With nearly all of its area, it has its cover too.
        if plant and 0 < kept < 1 - _COVER_TOLERANCE and (shrunk := foliage.as_plant(mesh)):
            lost = (plant.leaves.areas.sum() / shrunk.leaves.areas.sum()).clip(1, 2)
            return self._regrown(replace(shrunk.leaves, areas=shrunk.leaves.areas * lost), shrunk.wood)
        is_suspect = kept < (1 - _COVER_TOLERANCE if plant else SUSPECT_AREA)
        keeps_cover = not is_suspect or (kept and len(mesh) > _WORTH_RAYS and self._keeps_cover(mesh))
        return mesh, Step(len(mesh) if keeps_cover else 0, estimate)

    def _flattened(self, plant: foliage.Plant, target: int) -> tuple[Triangles, Step]:
        wood, flat = self._wood(plant.wood, max(target // 4, FEWEST_TRIANGLES // 4)), plant.leaves.flattened
        # Where nearly all fit, none is dropped: a missing leaf is a far larger error than a flat one.
        share = (target - len(wood)) / len(flat.mesh)
        return self._regrown(flat if share > _NEARLY_ALL else flat.thinned(share), wood)

    def _collapse(self, mesh: Triangles, target: int) -> tuple[Triangles, float]:
        locked = self._source.locked
        if self._library:
            return meshopt.collapse(self._library, mesh, target, self._source.is_tile, locked)
        if locked is not None or self._source.is_tile:
            spare = mesh.border() if locked is None else np.flatnonzero(are_among(mesh.positions, locked))
            result = self._tools.decimate(mesh, target, spare, True)
            return result, self._meter.measure([result])[0].largest / _OVER_ESTIMATE if result.area else 0.0
        result, error = decimating.collapse(mesh, target, self._tools, self._meter, bool(self._plant))
        return result, error / _OVER_ESTIMATE

    def _keeps_cover(self, mesh: Triangles) -> bool:
        return abs(self._cover.share(mesh) - 1) <= _COVER_TOLERANCE

    def _wood(self, wood: Triangles, target: int) -> Triangles:
        if len(wood) <= target:
            return wood
        if self._library:
            return meshopt.collapse(self._library, wood, target)[0]
        return self._tools.decimate(wood, target, np.empty(0, np.int64))

    def _regrown(self, leaves: foliage.Leaves, wood: Triangles) -> tuple[Triangles, Step]:
        """The leaves grow until the cover is right."""
        factor = 1.0
        for _ in range(5):
            mesh = leaves.grown(factor).joined(wood) if len(wood) else leaves.grown(factor)
            covered = self._cover.share(mesh)
            if abs(covered - 1) < _COVER_TOLERANCE / 2 or not covered:
                break
            factor /= covered**0.9
        count = len(mesh) if abs(covered - 1) <= _COVER_TOLERANCE else 0
        return mesh, Step(count, math.sqrt(mesh.area / len(mesh)), is_regrown=True)


def _above(number: int) -> int:
    """The step that a step is made from."""
    return number - 1 if number % 2 else number - 2
