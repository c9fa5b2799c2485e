"""The passes of a bake, in the order in which they run."""

from .base import Pass, Summary
from .cloud_points import CloudPoints
from .deforming_meshes import DeformingMeshes
from .frame_range import FrameRange
from .line_keys import LineKeys
from .meshes import Meshes
from .subdivision import Subdivision
from .textures import Textures
from .unused_data import UnusedData

PASSES: tuple[type[Pass], ...] = (
    CloudPoints,
    Meshes,
    Subdivision,
    DeformingMeshes,
    Textures,
    LineKeys,
    UnusedData,
    FrameRange,
)

__all__ = ["PASSES", "Pass", "Summary"]
