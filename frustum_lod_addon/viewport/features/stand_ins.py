"""Stand-ins: objects and their parts drawn as instances, so that a change of view costs one array write."""

from collections.abc import Callable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene, ViewLayer

from ...blender import viewports
from ...blender.settings import settings_of
from ...core.arrays import Array
from . import instancers
from .base import Feature, Update
from .instancers import Instancers
from .object_stand_ins import ObjectStandIns
from .part_stand_ins import PartStandIns


class StandIns(Feature):
    def __init__(self) -> None:
        self._by_scene: dict[int, SceneStandIns] = {}  # by session uid

    def present(self, update: Update) -> None:
        scene, uid, detail = update.scene, update.scene.session_uid, update.report.detail
        if not (detail.members.any() or detail.separable.any()):
            if self._by_scene.pop(uid, None):
                instancers.remove([scene])
            return
        if uid not in self._by_scene or not self._by_scene[uid].suits(scene):
            self._by_scene[uid] = SceneStandIns(scene)
        self._by_scene[uid].show(update)

    def give_back(self, view_layer: ViewLayer, changed: set[int]) -> list[int]:
        scene = viewports.scene_of(view_layer)
        own = self._by_scene.get(scene.session_uid)
        return own.withdraw(changed).tolist() if own and own.suits(scene) else []

    def restore(self, scenes: Sequence[Scene]) -> None:
        instancers.remove(scenes)
        for scene in scenes:
            self._by_scene.pop(scene.session_uid, None)

    def suspend(self, blend: str) -> Callable[[], None]:
        """The update that follows a save makes them again."""
        self.restore(list(bpy.data.scenes))
        return lambda: None

    def forget(self) -> None:
        self._by_scene.clear()


class SceneStandIns:
    """Each kind is made when it is first needed."""

    def __init__(self, scene: Scene) -> None:
        instancers.remove([scene])
        self._is_tinted = settings_of(scene).tint_levels
        self._instancers: list[Instancers] = []
        self._kinds: dict[Any, ObjectStandIns | PartStandIns] = {}

    def suits(self, scene: Scene) -> bool:
        return self._is_tinted == settings_of(scene).tint_levels and all(each.is_intact() for each in self._instancers)

    def show(self, update: Update) -> None:
        detail = update.report.detail
        for kind, wanted in ((ObjectStandIns, detail.members), (PartStandIns, detail.separable)):
            if kind not in self._kinds and wanted.any():
                self._instancers.append(Instancers(update.scene))
                self._kinds[kind] = kind(self._instancers[-1], self._is_tinted)
        for each in self._kinds.values():
            each.show(update)

    def withdraw(self, changed: set[int]) -> Array:
        return np.concatenate([each.withdraw(changed) for each in self._kinds.values()])
