"""From loaded points to the attributes that Blender draws."""

from dataclasses import dataclass

import numpy as np

from ..core import palette
from ..core.arrays import Array, transform
from .patches import Points
from .survey import Survey

_TO_LINEAR = palette.to_linear(np.arange(256) / 255).astype(np.float32)
_HEIGHTS = [(0.16, 0.22, 0.55), (0.10, 0.55, 0.62), (0.35, 0.72, 0.35), (0.92, 0.82, 0.30), (0.90, 0.42, 0.22)]
# The classes of the ASPRS standard.
CLASSES = {
    0: ("Never Classified", (0.60, 0.60, 0.60)),
    1: ("Unclassified", (0.72, 0.72, 0.72)),
    2: ("Ground", (0.62, 0.47, 0.30)),
    3: ("Low Vegetation", (0.60, 0.80, 0.35)),
    4: ("Medium Vegetation", (0.30, 0.68, 0.28)),
    5: ("High Vegetation", (0.10, 0.45, 0.18)),
    6: ("Building", (0.88, 0.35, 0.25)),
    7: ("Low Noise", (0.90, 0.20, 0.85)),
    9: ("Water", (0.20, 0.45, 0.90)),
    10: ("Rail", (0.45, 0.30, 0.55)),
    11: ("Road", (0.30, 0.30, 0.33)),
    13: ("Guard Wire", (0.95, 0.85, 0.30)),
    14: ("Conductor Wire", (0.98, 0.70, 0.15)),
    15: ("Tower", (0.80, 0.55, 0.15)),
    17: ("Bridge Deck", (0.55, 0.60, 0.80)),
    18: ("High Noise", (0.70, 0.15, 0.90)),
}


RAMPS = {"HEIGHT": _HEIGHTS, "INTENSITY": [(0.15, 0.15, 0.15), (0.95, 0.95, 0.95)]}


@dataclass(frozen=True)
class Style:
    colour_by: str
    size: float
    span: tuple[float, float]  # the heights or intensities at the two ends of a ramp


def default_colouring(survey: Survey) -> str:
    if survey.has_colour:
        return "RGB"
    if (survey.classes > 1).sum() > 1:
        return "CLASS"
    return "INTENSITY" if np.ptp(survey.intensities) else "HEIGHT"


def attributes(survey: Survey, points: Points, to_object: Array, style: Style) -> Points:
    """`to_object` scales and shifts the file's coordinates."""
    positions = np.empty_like(points["position"])
    for axis, shift in enumerate(transform(to_object, survey.anchor).astype(np.float32)):
        positions[:, axis] = points["position"][:, axis] * np.float32(to_object[axis, axis]) + shift
    found = {
        "position": positions,
        "radius": points["spacing"] * np.float32(style.size * to_object[0, 0]),
        # Cycles keeps the name "color" for volumes.
        "Color": _colours(survey, points, style),
        "intensity": points["intensity"].astype(np.float32),
        "classification": points["classification"].astype(np.int32),
    }
    return found | ({"normal": points["normal"]} if "normal" in points else {})


def _colours(survey: Survey, points: Points, style: Style) -> Array:
    if style.colour_by == "RGB":
        return _TO_LINEAR.take(points["colour"])
    if style.colour_by == "CLASS":
        table = np.random.default_rng(0).uniform(0.25, 0.95, (256, 3))
        table[list(CLASSES)] = [colour for _, colour in CLASSES.values()]
        rows = points["classification"]
    else:
        values, zero = (
            (points["intensity"], 0) if style.colour_by == "INTENSITY" else (points["position"][:, 2], survey.anchor[2])
        )
        table, rows = _ramp(RAMPS[style.colour_by]), _steps(values, style.span[0] - zero, style.span[1] - zero)
    return np.c_[palette.to_linear(table), np.ones(256)].astype(np.float32).take(rows, axis=0)


def _ramp(stops: list[tuple[float, float, float]]) -> Array:
    places = np.linspace(0, len(stops) - 1, 256)
    return np.stack([np.interp(places, range(len(stops)), channel) for channel in np.array(stops).T], axis=1)


def _steps(values: Array, low: float, high: float) -> Array:
    if high == low:
        return np.full(len(values), 128, np.uint8)
    return np.clip((values - np.float32(low)) * np.float32(255 / (high - low)), 0, 255).astype(np.uint8)
