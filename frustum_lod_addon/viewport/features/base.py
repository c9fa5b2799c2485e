"""What every viewport feature has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bpy.types import Scene, ViewLayer

from ...core import CameraContext
from ..inventory.reader import Inventory
from ..report import Report


@dataclass
class Update:
    """One update of one scene, as it is handed to each feature."""

    scene: Scene
    view_layer: ViewLayer
    inventory: Inventory
    context: CameraContext
    report: Report
    defer_measuring: bool
    limit_loading: bool
    loading: bool = False  # a feature sets it if it has more to load


class Feature:
    def present(self, update: Update) -> None:
        """Make the viewport show what the report says, writing only what differs from last time."""
        raise NotImplementedError

    def give_back(self, view_layer: ViewLayer, changed: set[int]) -> list[int]:
        """Stop standing in for what depends on these objects. Both they and the result are session uids."""
        return []

    def restore(self, scenes: Sequence[Scene]) -> None:
        """Undo `present` for these scenes. It must work from the records in the file alone."""

    def suspend(self, blend: str) -> Callable[[], None]:
        """Make every scene fit to be saved to this path, without evaluating any. Returns the function that resumes."""
        return lambda: None

    def forget(self) -> None:
        """Drop every reference to Blender's data, and change none of it."""
