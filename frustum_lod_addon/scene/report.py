"""What an update found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.frustum import STATE_NAMES
from ..core.levels import CULLED
from .clouds.streaming import Plan


@dataclass(frozen=True, repr=False)
class Report:
    """Use `to_dict()` or `str()`. The fields are arrays with a row for each object, and are not public."""

    names: list[str]
    listed: Array
    shown: Array  # what Blender would draw without us
    states: Array
    levels: Array
    pixels: Array
    counts: Array  # (n, 2): triangles and points
    drawn_counts: Array  # the same, at the chosen detail
    kept: dict[str, Array]  # by reason: objects that are never culled
    notes: list[str]
    clouds: Plan

    def totals(self) -> dict[str, dict[str, int]]:
        drawn = self.shown & (self.levels != CULLED)
        full_counts, drawn_counts = self.shown @ self.counts, drawn @ self.drawn_counts
        return {
            "object_count": {"full": int(self.shown.sum()), "drawn": int(drawn.sum())},
            "triangles": {"full": int(full_counts[0]), "drawn": int(drawn_counts[0])},
            "points": {"full": int(full_counts[1]), "drawn": int(drawn_counts[1])},
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        states, levels = self.states.tolist(), self.levels.tolist()
        pixels = np.nan_to_num(self.pixels, posinf=0).tolist()
        entries = {
            row: {"state": STATE_NAMES[states[row]], "level": levels[row], "pixels": pixels[row]}
            for row in np.flatnonzero(self.listed).tolist()
        }
        for reason, mask in self.kept.items():
            for row in np.flatnonzero(mask & self.listed).tolist():
                entries[row].setdefault("kept", reason)
        objects: dict[str, Any] = {}
        for row, entry in entries.items():
            # Objects from different libraries can share a name.
            name = self.names[row]
            objects[f"{name} [{row}]" if name in objects else name] = entry
        return {"objects": objects, **self.totals(), "notes": list(self.notes)}

    def summary(self) -> list[str]:
        labels = {"object_count": "Objects", "triangles": "Triangles", "points": "Points"}
        return [
            f"{labels[key]}: {total['drawn']:,} of {total['full']:,}"
            for key, total in self.totals().items()
            if total["full"] or key == "object_count"
        ]

    def __str__(self) -> str:
        levels, numbers = np.unique(self.levels[self.shown], return_counts=True)
        rows = [
            f"  {'culled' if level == CULLED else f'level {level}':<9}{number:>9,}"
            for level, number in zip(levels.tolist(), numbers.tolist(), strict=True)
        ]
        for reason, mask in self.kept.items():
            if number := int((mask & self.listed).sum()):
                rows.append(f"  never culled, {reason}: {number:,}")
        objects, *geometry = self.summary()
        return "\n".join([objects, *rows, *geometry, *self.notes])

    def __repr__(self) -> str:
        return f"<Report {'; '.join(self.summary())}>"
