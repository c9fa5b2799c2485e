"""What an update does to a scene. Being in `FEATURES` is all that a feature needs to be presented and reset."""

from .base import Feature
from .clipped_lines import ClippedLines
from .cloud_points import CloudPoints
from .hidden_originals import HiddenOriginals
from .less_subdivision import LessSubdivision
from .level_tags import LevelTags
from .scatters import Scatters
from .stand_ins import StandIns

FEATURES: tuple[type[Feature], ...] = (
    LevelTags,
    LessSubdivision,
    StandIns,
    HiddenOriginals,
    Scatters,
    ClippedLines,
    CloudPoints,
)

__all__ = [
    "FEATURES",
    "ClippedLines",
    "CloudPoints",
    "Feature",
    "HiddenOriginals",
    "LessSubdivision",
    "Scatters",
    "StandIns",
]
