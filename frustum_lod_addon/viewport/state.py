"""All that the add-on remembers about the open file. What must outlive a crash is on record in the file instead."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import bpy
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import CameraContext
from ..core.boxes import Boxes
from ..points import stream
from .features import FEATURES, Feature
from .inventory.reader import Inventory, key_of
from .report import Report

AnyFeature = TypeVar("AnyFeature", bound=Feature)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The latest update of a scene. It holds no Blender data, so it is safe to keep."""

    context: CameraContext
    boxes: Boxes
    report: Report
    seconds: float
    pending: bool  # measuring was deferred
    loading: bool  # loading was limited, and there is more to load


class State:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as for another file."""
        self.outcomes: dict[int, Outcome] = {}  # of the scenes that are applied now, by session uid
        self.inventory: Inventory | None = None  # only the latest is kept
        self.features: list[Feature] = [kind() for kind in FEATURES]
        self.last_active: dict[int, int] = {}  # the session uid of each scene's active object
        self.after_saving: list[Callable[[], None]] = []
        # The scenes and view layers that are ready for the frame being rendered, and all that a render has changed.
        self.ready_to_render: set[tuple[int, str]] = set()
        self.changed_by_render: set[int] = set()
        stream.trim(0)

    def forget(self) -> None:
        """Drop every reference to Blender's data: undo and loading invalidate them all."""
        self.inventory = None
        for feature in self.features:
            feature.forget()

    def feature(self, kind: type[AnyFeature]) -> AnyFeature:
        return next(feature for feature in self.features if isinstance(feature, kind))

    def applied_scenes(self) -> list[Scene]:
        return [scene for scene in bpy.data.scenes if scene.session_uid in self.outcomes]

    def inventory_of(self, view_layer: ViewLayer, defer_measuring: bool = False) -> Inventory:
        """The view layer's inventory, brought up to date."""
        if self.inventory is None or self.inventory.key != key_of(view_layer):
            self.inventory = Inventory(view_layer)
        inventory = self.inventory
        view_layer.update()
        inventory.refresh(view_layer, defer_measuring)
        return inventory

    def note_update(self, depsgraph: Depsgraph, new_frame: bool) -> bool:
        """Take down what the depsgraph reports. Returns False if our own writes caused it."""
        return self.inventory is None or self.inventory.note_update(depsgraph, new_frame)

    def objects_changed(self) -> None:
        """Have the next update read every object again, for a change that the depsgraph does not report."""
        if self.inventory:
            self.inventory.note_objects_changed()

    def visibility_changed(self) -> None:
        """Have the next update read what is shown and selected, for a change that the depsgraph does not report."""
        if self.inventory:
            self.inventory.note_visibility_changed()


state = State()
