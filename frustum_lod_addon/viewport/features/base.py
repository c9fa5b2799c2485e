"""What every viewport feature has."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Scene, ViewLayer

from ..report import Report
from ..situation import Situation


class Feature:
    def present(self, now: Situation, report: Report) -> None:
        """Make the viewport show what the report says, writing only what differs from last time."""
        raise NotImplementedError

    def give_back(self, view_layer: ViewLayer, changed: set[int]) -> list[int]:
        """Stop standing in for what depends on these objects. Both they and the result are session uids."""
        return []

    def restore(self, scenes: Sequence[Scene]) -> None:
        """Undo `present` for these scenes. It must work from the records in the file alone."""

    def suspend(self, blend: str, resuming: ExitStack) -> None:
        """Make every scene fit to be saved to this path, without evaluating any.

        An update follows the save. What that would be slow to do again goes on `resuming`.
        """

    def forget(self) -> None:
        """Drop every reference to Blender's data, and change none of it."""


class WithOwnObjects(Feature):
    """One that adds objects to scenes. They are deleted for a save.

    It is no `Generic`: the cache of `typing` would keep bpy alive too long, and the 4.2 module then crashes at exit.
    """

    def __init__(self, remove: Callable[[Sequence[Scene]], None]) -> None:
        self._remove = remove
        self._by_scene: dict[int, Any] = {}  # by session uid

    def restore(self, scenes: Sequence[Scene]) -> None:
        self._remove(scenes)
        for scene in scenes:
            self._by_scene.pop(scene.session_uid, None)

    def suspend(self, blend: str, resuming: ExitStack) -> None:
        self.restore(list(bpy.data.scenes))

    def forget(self) -> None:
        self._by_scene.clear()
