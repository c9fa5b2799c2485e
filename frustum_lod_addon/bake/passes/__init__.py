"""What a bake does whatever the probes show."""

from .base import Pass, Summary
from .cloud_points import CloudPoints
from .emptied_objects import EmptiedObjects
from .line_keys import LineKeys
from .unused_data import UnusedData

# These make the picture that the changes are held to.
FIRST: tuple[type[Pass], ...] = (CloudPoints, EmptiedObjects, LineKeys)
LAST: tuple[type[Pass], ...] = (UnusedData,)

__all__ = ["FIRST", "LAST", "Pass", "Summary"]
