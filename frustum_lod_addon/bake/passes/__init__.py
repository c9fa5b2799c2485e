"""What a bake does whatever the probes show."""

from .base import Pass, Summary
from .cloud_points import CloudPoints
from .line_keys import LineKeys
from .removed_objects import RemovedObjects
from .unused_data import UnusedData

# These make the picture that the changes are held to.
FIRST: tuple[type[Pass], ...] = (CloudPoints, RemovedObjects, LineKeys)

__all__ = ["FIRST", "Pass", "Summary", "UnusedData"]
