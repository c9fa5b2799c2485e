"""What simplifying needs of a search tree and of a fallback for meshoptimizer. `levels` provides them from Blender."""

from typing import Protocol

from ..core.arrays import Array
from .triangles import Triangles


class Tools(Protocol):
    def nearest(self, mesh: Triangles, points: Array) -> Array:
        """For each point, the nearest triangle."""

    def hits(self, mesh: Triangles, starts: Array, directions: Array) -> Array:
        """Which rays hit the mesh."""

    def decimate(self, mesh: Triangles, target: int, spare: Array, is_strict: bool = False) -> Triangles:
        """A mesh of about `target` triangles. The vertices in `spare` go last, or if it `is_strict`, stay."""
