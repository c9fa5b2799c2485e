"""All that the add-on remembers about the open file. What must outlive a crash is on record in the file instead."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import CameraContext
from ..core.boxes import Boxes
from ..levels.automatic import AutomaticLevels
from ..points import stream
from ..textures.smaller import SmallerImages
from .characters import Characters
from .features import Features
from .governor import Governor
from .inventory.reader import Inventory, key_of
from .inventory.versions import Input
from .level_search import LevelSearch
from .report import Report


@dataclass(frozen=True, eq=False)
class Outcome:
    """The latest update of a scene. It holds no Blender data, so it is safe to keep."""

    context: CameraContext
    boxes: Boxes
    report: Report
    seconds: float
    loading: bool  # loading was limited, and there is more to load
    has_written: bool  # Blender had something to evaluate
    images_version: int  # of the smaller images that it knew of
    finished_at: float = field(default_factory=time.monotonic)


@dataclass
class Pause:
    """A pause that ends by itself, unlike the setting. The scenes are restored, and are applied again afterwards."""

    scenes: set[int] = field(default_factory=set)  # session uids
    scatters: set[int] = field(default_factory=set)  # the scenes whose instance modifiers are switched off too
    blocks: list[object] = field(default_factory=list)  # a token for each `with` block that is open
    for_interface: bool = False  # a menu, a dialog or an operator still needs it
    awaits_pointer: bool = False  # a menu may be open: only an event that gets past it says that it has closed

    @property
    def is_on(self) -> bool:
        return bool(self.blocks) or self.for_interface


@dataclass
class Turn:
    """The present turn of Blender's loop, while Live looks ahead."""

    started: float = 0.0  # or 0 if that is not known
    own_seconds: float = 0.0
    load: tuple[int, int] | None = None  # of the frame that it has drawn
    rest_at: float = 0.0  # a rest begins no sooner. A slow frame is none
    awaits_frame: bool = False  # an update in motion has not been drawn yet


class State:
    def __init__(self) -> None:
        # For `events`, which checks its handlers and follows what is applied.
        self.before_work: Callable[[], None] = lambda: None
        self.after_work: Callable[[], None] = lambda: None
        self.levels, self.smaller_images = AutomaticLevels(), SmallerImages()
        self.reset()

    def reset(self) -> None:
        """Start afresh, as for another file."""
        self.outcomes: dict[int, Outcome] = {}  # of the scenes that are applied now, by session uid
        self.inventory: Inventory | None = None  # only the latest is kept
        self.features = Features()
        self.levels.stop()
        self.levels, self.level_search = AutomaticLevels(), LevelSearch()
        self.smaller_images.close()
        self.pause, self.governor, self.characters, self.turn = Pause(), Governor(), Characters(), Turn()
        self.is_live, self.problem = False, ""  # why Live is waiting, or has stopped
        self.has_failed = False  # on the render's thread, where nothing can be done about it
        self.has_changed = False  # since Live's last update
        self.target: tuple[int, str] | None = None  # its scene and view layer
        self.views: dict[object, object] = {}  # how each editor was drawn, as far as an update depends on it
        self.modes: object = None  # of the viewports, as the instance modifiers were last told
        self.alert_until, self.menu_may_be_open = 0.0, False  # for so long Live looks ahead
        self.reach: CameraContext | None = None  # where a click or a gesture may pick
        self.working = False  # whether one of our own updates is under way
        self.resuming = ExitStack()  # what is to be done after a save
        # The scenes and view layers that are ready for the frame being rendered, and all that a render has changed.
        self.ready_to_render: set[tuple[int, str]] = set()
        self.changed_by_render: set[int] = set()
        self.baked: dict[int, list[str]] = {}  # where the last bake's memory goes, by scene
        self.rendered: dict[int, str] = {}  # one line about the last render, by scene
        self.verified: dict[int, dict[str, Any]] = {}  # the last result of the Verify button, by scene
        self.picked = ""  # the survey coordinates of the last point that was clicked
        self.snapping_for: object = None  # the views and points for which covered points were marked
        stream.trim(0)

    def forget_scene(self) -> None:
        """Have the next update read it afresh."""
        self.inventory = None
        self.level_search.stop()

    def forget(self) -> None:
        """Drop every reference to Blender's data: undo and loading invalidate them all."""
        self.forget_scene()
        self.levels.chains.forget()
        for feature in self.features:
            feature.forget()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Mark the operators and updates within this block as ours, and not a script's."""
        was_working, self.working = self.working, True
        try:
            if not was_working:
                self.before_work()
            yield
        finally:
            self.working = was_working
            if not was_working:
                self.after_work()

    @property
    def is_in_use(self) -> bool:
        """Whether objects are held back, or will be again."""
        return bool(self.outcomes or self.pause.scenes or self.is_live)

    def applied_scenes(self) -> list[Scene]:
        return [scene for scene in bpy.data.scenes if scene.session_uid in self.outcomes]

    def inventory_of(self, view_layer: ViewLayer, defer_measuring: bool = False) -> Inventory:
        """The view layer's inventory, brought up to date."""
        if self.inventory is None or self.inventory.key != key_of(view_layer):
            self.inventory = Inventory(view_layer, self.levels.chains)
        inventory = self.inventory
        view_layer.update()
        inventory.refresh(view_layer, defer_measuring)
        return inventory

    def note_update(self, depsgraph: Depsgraph, new_frame: bool) -> bool:
        """Take down what the depsgraph reports. Returns False if our own writes caused it."""
        return self.inventory is None or self.inventory.note_update(depsgraph, new_frame)

    def read_again(self, what: Input = Input.EVERYTHING) -> None:
        """Have the next update read this input again, for a change that the depsgraph does not report."""
        if self.inventory:
            self.inventory.versions.touch(what)


state = State()
