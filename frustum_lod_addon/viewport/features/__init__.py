"""What an update does to a scene. Being in `Features` is all that a feature needs to be presented and reset."""

from collections.abc import Iterator

from .base import Feature
from .clipped_lines import ClippedLines
from .cloud_points import CloudPoints
from .hidden_originals import HiddenOriginals
from .less_subdivision import LessSubdivision
from .level_tags import LevelTags
from .scatters import Scatters
from .stand_ins import StandIns


class Features:
    """They are presented in this order."""

    def __init__(self) -> None:
        self.tags = LevelTags()
        self.subdivision = LessSubdivision()
        self.stand_ins = StandIns()
        self.originals = HiddenOriginals()
        self.scatters = Scatters()
        self.lines = ClippedLines()
        self.clouds = CloudPoints()

    def __iter__(self) -> Iterator[Feature]:
        return iter(vars(self).values())
