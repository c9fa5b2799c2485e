"""What an update has decided."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..blender import bulk
from ..blender.measure import POINTS, TRIANGLES
from ..clouds import streaming
from ..core import OUTSIDE
from ..core.arrays import Array
from ..core.frustum import STATE_NAMES
from ..core.levels import CULLED
from ..levels.reasons import Reason
from ..simplify.ladder import FEWEST_TRIANGLES
from .detail import Detail
from .governor import Load
from .situation import Kept

_COSTLIEST = 10
_NONE = 127


# These objects are never culled, but they do get levels.
_WITH_LEVELS = (Kept.UNKNOWN_BOUNDS, Kept.RENDER_ONLY)


class Heavy(NamedTuple):
    uid: int
    name: str
    triangles: int
    why: str


@dataclass(frozen=True, repr=False)
class Report:
    """Use `to_dict()` or `str()`. The fields are arrays with a row for each object, and are not public."""

    uids: Array
    known_names: list[str]
    may_be_renamed: Array
    listed: Array
    shown: Array  # what Blender would draw without us
    hidden_by_user: Array  # by its eye
    states: Array
    levels: Array
    pixels: Array
    occluded: Array
    has_all_levels: bool  # they are automatic, and none is being made
    needs_each_frame: bool  # a picture that is drawn before the next update may be wrong
    counts: Array  # (n, 2): triangles and points
    drawn_counts: Array  # the same, at the chosen detail
    instances: dict[str, int]  # of the scatters that have our modifier or a stand-in: `full` and `drawn`
    textures: dict[str, int]  # the bytes in `full` and `drawn`, while stand-ins show smaller images
    kept: dict[Kept, Array]
    notes: list[str]
    clouds: streaming.Plan
    detail: Detail

    @cached_property
    def names(self) -> list[str]:
        """Reading every name costs as much as an update, so the doubtful ones are read only when asked for."""
        if not self.may_be_renamed.any():
            return self.known_names
        now = dict(zip(bulk.uids(bpy.data.objects).tolist(), bpy.data.objects.keys(), strict=True))
        rows = zip(self.uids.tolist(), self.known_names, self.may_be_renamed.tolist(), strict=True)
        return [now.get(uid, name) if in_doubt else name for uid, name, in_doubt in rows]

    def totals(self) -> dict[str, dict[str, int]]:
        drawn = self.shown & (self.levels != CULLED)
        full_counts, drawn_counts = self.shown @ self.counts, drawn @ self.drawn_counts
        return {
            "object_count": {"full": int(self.shown.sum()), "drawn": int(drawn.sum())},
            "instances": dict(self.instances),
            "triangles": {"full": int(full_counts[TRIANGLES]), "drawn": int(drawn_counts[TRIANGLES])},
            "points": {"full": int(full_counts[POINTS]), "drawn": int(drawn_counts[POINTS])},
        }

    @property
    def is_held_back(self) -> Array:
        """Which originals are out of the viewport, culled or stood in for."""
        return (self.levels == CULLED) | self.detail.is_stood_in_for

    @property
    def held_back(self) -> int:
        return int(np.count_nonzero(self.is_held_back))

    @cached_property
    def load(self) -> Load:
        in_view, full, drawn = self.states != OUTSIDE, self.counts[:, TRIANGLES], self.drawn_counts[:, TRIANGLES]
        pairs = (self.shown & (self.levels != CULLED), drawn), (self.shown, full)
        ours, theirs = ((int(np.count_nonzero(rows)), int((rows & in_view) @ counts)) for rows, counts in pairs)
        leaves_any = bool(np.any(self.kept.get(Kept.LIGHT, False)))
        return Load(ours, theirs, leaves_any, full, self.shown, in_view, self.is_held_back, self.detail.has_levels)

    def full_detail(self) -> dict[int, Reason]:
        """By row: why an object is drawn without levels."""
        in_parts = self.detail.has_pieces | self.detail.is_scatter
        held = {row: why for why, mask in self.detail.held_at_full.items() for row in np.flatnonzero(mask).tolist()}
        own = {row: why for row, why in enumerate(self.detail.reasons) if why and not in_parts[row]}
        return {row: why for row, why in (held | own).items() if self.listed[row]}

    @cached_property
    def drawn_levels(self) -> Array:
        """The level that is drawn, which for an object that is drawn part by part is the finest of those."""
        detail, finest = self.detail, np.full(len(self.levels), _NONE, np.int8)
        np.minimum.at(finest, detail.owners[detail.stand_ins], detail.levels[detail.stand_ins])
        finest[detail.is_scatter & detail.is_stood_in_for] = 0
        return np.where(self.is_held_back, np.where(finest == _NONE, CULLED, finest), 0)

    @cached_property
    def heaviest(self) -> list[Heavy]:
        """The objects that draw the most triangles at full detail, each with why."""
        detail, is_whole = self.detail, self.shown & (self.drawn_levels == 0) & ~self.kept[Kept.CULLS_ITSELF]
        full = detail.stand_ins[detail.levels[detail.stand_ins] == 0]
        stood_in = np.bincount(detail.owners[full], detail.triangles[full], len(is_whole))
        triangles = np.where(detail.is_stood_in_for, stood_in, self.drawn_counts[:, TRIANGLES]) * is_whole
        rows = np.flatnonzero(triangles > FEWEST_TRIANGLES)
        rows = rows[np.argsort(-triangles[rows], kind="stable")[:_COSTLIEST]].tolist()
        return [Heavy(int(self.uids[row]), self.names[row], int(triangles[row]), self._why_whole(row)) for row in rows]

    def _why_whole(self, row: int) -> str:
        detail, count = self.detail, len(self.levels)
        held = next((why for why, mask in detail.held_at_full.items() if mask[row]), None)
        if why := held or (not detail.has_pieces[row] and detail.reasons[row]):
            return why.value
        if not self.listed[row]:
            return Reason.OUT_OF_SCOPE.value
        if kept := next((why for why, mask in self.kept.items() if mask[row] and why not in _WITH_LEVELS), None):
            return kept.value
        if len(own := count + np.flatnonzero(((detail.owners == row) & (detail.levels == 0))[count:])):
            heaviest = np.bincount(detail.shapes[own] - count, detail.triangles[own]).argmax()
            return (detail.piece_reasons[heaviest] or Reason.NEEDED).value
        if detail.has_levels[row] or detail.is_scatter[row]:
            return Reason.NEEDED.value
        return (Reason.NO_SIMPLER if self.has_all_levels else Reason.NO_LEVELS).value

    def costliest(self) -> list[dict[str, Any]]:
        """The drawn objects with the most triangles for each pixel of their size squared."""
        rows = np.flatnonzero(
            self.shown & (self.levels != CULLED) & (self.drawn_counts[:, TRIANGLES] > 0) & (self.pixels > 0)
        )
        triangles, pixels = self.drawn_counts[rows, TRIANGLES], self.pixels[rows]
        return [
            {"name": self.names[rows[index]], "triangles": int(triangles[index]), "pixels": float(pixels[index])}
            for index in np.argsort(-triangles / np.maximum(pixels, 1) ** 2, kind="stable")[:_COSTLIEST]
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        states, levels, drawn = self.states.tolist(), self.levels.tolist(), self.drawn_levels.tolist()
        pixels = np.nan_to_num(self.pixels, posinf=0).tolist()
        entries = {
            row: {
                "state": STATE_NAMES[states[row]],
                "level": levels[row],
                "drawn_level": drawn[row],
                "pixels": pixels[row],
            }
            for row in np.flatnonzero(self.listed).tolist()
        }
        for row in np.flatnonzero(self.occluded).tolist():
            entries[row]["occluded"] = True
        for reason, mask in self.kept.items():
            for row in np.flatnonzero(mask & self.listed).tolist():
                entries[row].setdefault("kept", reason.value)
        for row, why in self.full_detail().items():
            entries[row]["full_detail"] = why.value
        objects: dict[str, Any] = {}
        for row, entry in entries.items():
            # Objects from different libraries can share a name.
            name = self.names[row]
            objects[f"{name} [{row}]" if name in objects else name] = entry
        return {
            "objects": objects,
            **self.totals(),
            "pixel_error": self.detail.pixel_error,
            "costliest": self.costliest(),
            "heaviest": [{"name": each.name, "triangles": each.triangles, "why": each.why} for each in self.heaviest],
            "notes": list(self.notes),
        }

    def summary(self) -> list[str]:
        labels = {"object_count": "Objects", "instances": "Instances", "triangles": "Triangles", "points": "Points"}
        return [
            f"{labels[key]}: {total['drawn']:,} of {total['full']:,}"
            for key, total in self.totals().items()
            if total["full"] or key == "object_count"
        ]

    def __str__(self) -> str:
        levels, numbers = np.unique(self.drawn_levels[self.shown], return_counts=True)
        rows = [
            f"  {'culled' if level == CULLED else f'level {level}':<9}{number:>9,}"
            for level, number in zip(levels.tolist(), numbers.tolist(), strict=True)
        ]
        if self.occluded.any():
            rows.append(f"  of those culled, behind walls: {np.count_nonzero(self.occluded):,}")
        for reason, mask in self.kept.items():
            if number := int((mask & self.listed).sum()):
                rows.append(f"  never culled, {reason.value}: {number:,}")
        rows += [f"  at full detail, {why.value}: {n:,}" for why, n in Counter(self.full_detail().values()).items()]
        objects, *geometry = self.summary()
        if costliest := self.costliest()[:5]:
            geometry.append("Most triangles for their size:")
            geometry += [
                f"  {each['name']}: {each['triangles']:,} across {each['pixels']:,.0f} px" for each in costliest
            ]
        return "\n".join([objects, *rows, *geometry, *self.notes])

    def __repr__(self) -> str:
        return f"<Report {'; '.join(self.summary())}>"
