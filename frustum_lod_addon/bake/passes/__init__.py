"""What a bake does whatever the probes show."""

from .base import Pass, Summary
from .cloud_points import CloudPoints
from .emptied_objects import EmptiedObjects
from .frame_range import FrameRange
from .line_keys import LineKeys
from .scatter_originals import ScatterOriginals
from .unused_data import UnusedData

# These make the picture that the changes are held to.
FIRST: tuple[type[Pass], ...] = (CloudPoints, EmptiedObjects, LineKeys, ScatterOriginals)
LAST: tuple[type[Pass], ...] = (UnusedData, FrameRange)

__all__ = ["FIRST", "LAST", "Pass", "Summary"]
