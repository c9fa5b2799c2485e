"""The bake of one chunk while it is being decided: the open source, its changes, and the step that each is at."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import files, versions
from ..blender.settings import stamp_format
from ..blender.undoable import put
from ..core import levels
from ..core.arrays import Array, padded
from ..jobs.progress import Progress, silent
from ..levels.reasons import Reason, in_words
from ..levels.workers import Workers
from ..textures import streamed
from ..textures.copies import bytes_of
from ..textures.helpers import Helpers
from . import sky_table
from .changes import deforming_meshes, hair, images, instances, meshes, subdivision
from .changes.base import Change
from .image_demand import Whole
from .memory import SEGMENT, Memory
from .mesh_groups import MeshGroups
from .open_copy import OpenCopy
from .passes import FIRST, Summary, UnusedData
from .study import Study

_NOT_STREAMED = (
    "Cycles streamed these images from .tx files, and the bake has smaller copies with none: {}. "
    "A copy loads whole, which may take more memory. Set Always Keep on an image to go on streaming it"
)


class Draft:
    def __init__(self, study: Study, warnings: list[str]) -> None:
        self.study, self._groups = study, MeshGroups(study)
        self._summary = Summary({}, Memory(), self._groups.removed, warnings)
        self._first, self._unused = [kind(study, self._summary) for kind in FIRST], UnusedData(study, self._summary)
        self._reasons, whole = self._groups.full_detail, dict[Any, Whole]()
        found = [
            *meshes.find(study, self._groups),
            *subdivision.find(study, self._groups.ungrouped),
            *hair.find(study, self._reasons),
            *deforming_meshes.find(study, self._reasons),
            *instances.find(study),
            *images.find(study, whole),
        ]
        self.changes: list[Change] = [c for c in found if c.kind == "textures" or c.name not in self._groups.removed]
        self._image_reasons = {image.name_full: why for image, why in whole.items()}
        self.names = [obj.name_full for obj in study.shot.objects]
        for image in whole:
            self._summary.memory.note_image(image.name_full, size := bytes_of(image), size)
        self._groups.note_whole(self._summary.memory)
        for (row, system), strands in study.shot.hair.items():
            name = hair.name_of(study.shot.objects[row], system)
            self._summary.memory.note("hair", name, strands.count * strands.segments, SEGMENT)
        for each in (each for each in self.changes if isinstance(each, subdivision.DicingChange)):
            self._summary.memory.note(each.kind, each.name, int(each.counts[0]), each.unit)
        self._sky = sky_table.images_of(study.scene)
        self._shown: dict[Any, ExitStack] = {}

    def measure(self, limits: Sequence[float], progress: Progress) -> None:
        """Fill in the ladders, and drop the changes that have no steps. Each is likely to be allowed its limit."""
        due = dict(zip(self.changes, limits, strict=True))
        orders = {each: partial(each.order_to_measure, due[each]) for each in self._images()}
        self._each(due, lambda change: change.measure, orders, "Measuring", progress)
        for change in self._images():
            why = Whole.NEEDED if change.is_readable else Whole.NOT_ONE_FILE
            self._image_reasons |= dict.fromkeys(change.images, why)
            self._summary.memory.note_image(change.name, int(change.counts[0]), int(change.counts[0]))
        self.changes = [each for each in self.changes if len(each.counts) > 1 or isinstance(each, meshes.TileChange)]

    def make(self, steps: Sequence[int], progress: Progress) -> list[Change]:
        """Returns the changes that have another step now."""
        due = {each: int(step) for each, step in zip(self.changes, steps, strict=True) if each.step != step}
        orders = {each: partial(each.order_to_make, due[each]) for each in self._images() if due.get(each)}
        self._each(due, lambda change: change.make, orders, "Simplifying", progress)
        for whole in {each.whole for each in due if isinstance(each, meshes.TileChange)}:
            whole.join()
        return list(due)

    @cached_property
    def probed(self) -> OpenCopy:
        """The open source, made ready for `show`. It is spoilt for saving from here on."""
        return self._prepared(self.study.scene, self.changes)

    def show(self, steps: Sequence[int], progress: Progress) -> list[int]:
        """Put these steps into the open file. Returns the steps that were reached."""
        self._show(self.make(steps, progress))
        return [each.step for each in self.changes]

    def show_made(self) -> Any:
        """Put the steps that were last made into the open file. Returns its scene."""
        self._show([each for each in self.changes if each.is_applied or _owner_of(each) in self._shown])
        return self.probed.scene

    def make_room(self) -> None:
        """For a render of the source. The ladders must be measured."""
        self._groups.put_results_away()

    @contextmanager
    def without_viewport_modifiers(self) -> Iterator[None]:
        """Blender evaluates them even with no window. Those that a bake may apply hold no simulation to spoil."""
        changes = (each for each in self.changes if isinstance(each, meshes.MeshChange))
        # Each tile of a mesh names the same objects.
        objects = dict.fromkeys(obj for each in changes for obj in each.blocks(self.probed))
        with ExitStack() as undo:
            for modifier in (each for obj in objects for each in obj.modifiers):
                put(undo, modifier, show_viewport=False)
            bpy.context.evaluated_depsgraph_get()
            yield

    def stream(self) -> list[Change]:
        """Put the large images into Cycles' texture cache, at the steps that were last made. Returns those."""
        return [each for each in self._images() if streamed.can_be_used(self.study.scene) and each.stream()]

    @contextmanager
    def showing_streamed(self) -> Iterator[bool]:
        """Gives whether there is anything to stream."""
        self._show(found := self.stream())
        yield bool(found)
        self._each({each: each.step for each in found}, lambda change: change.make, {}, "", silent)
        self._show(found)

    def write_shown(self, path: Path) -> None:
        """A file that takes as much memory to render as a bake of the steps that are shown."""
        with ExitStack() as undo:
            self._unused.empty_objects(self.probed, undo)
            sky_table.fit(self.probed.scene, self._sky, self._texels(), undo)
            versions.write_scene(self.probed.scene, path, path_remap="ABSOLUTE")

    def carry_out(self, source: files.Source, path: Path, is_tidy: bool) -> Any:
        """Open the source, and make it ready to be saved to this path with the steps that were last made."""
        made = [each for each in self.changes if each.is_applied]
        copy = self._prepared(source.open(), made)
        stamp_format(copy.scene)
        for owner in dict.fromkeys(map(_owner_of, made)):
            owner.apply(copy, ExitStack())
        for change in made:
            change.finish(copy)
        sky_table.fit(copy.scene, self._sky, self._texels(), ExitStack())
        self._unused.apply(copy, is_tidy)
        copy.disk_caches.copy(copy.objects, source.home, path)
        return copy.scene

    def objects_of(self, change: Change) -> list[str]:
        return sorted({self.names[row] for row in self.study.object_rows[change.rows] if row < len(self.names)})

    def sizes(self) -> Array:
        """The bytes of each change at each step. It is infinite beyond the last."""
        return padded([each.counts * each.unit for each in self.changes], np.inf)

    def bytes_at(self, steps: Array) -> float:
        """Of the whole scene, with these steps."""
        own = (each.counts[: n + 1][-1] * each.unit for each, n in zip(self.changes, steps, strict=True))
        return self.bytes_untouched() + sum(own)

    def bytes_made(self) -> float:
        return self.bytes_at(np.array([each.step for each in self.changes]))

    def bytes_untouched(self) -> float:
        return self.bytes_whole() - sum(each.counts[0] * each.unit for each in self.changes)

    def bytes_whole(self) -> int:
        return sum(each["full"] for each in self._summary.memory.by_kind().values())

    def largest(self) -> list[tuple[int, str, str]]:
        """The bytes and name of what takes the most at the steps that were last made, and why it is no smaller."""
        _, objects, images = self.summary([0] * len(self.changes), None)
        return self._summary.memory.largest(objects, images, "it is at its coarsest")

    def summary(self, guesses: list[int], measured: Any) -> tuple[dict[str, Any], dict[str, str], dict[str, str]]:
        """The file's entry in the public summary, and why objects and images were left whole."""
        entry, memory, textures = self._summary.entry, self._summary.memory, Counter(count=0, full=0, baked=0)
        by_object = {name: levels.CULLED if name in self._groups.removed else 0 for name in self._groups.names}
        simplified: set[str] = set()
        for change in self.changes:
            if change.step and change.kind != "instances":
                memory.note_saving(change.kind, change.name, int(change.counts[0] - change.counts[change.step]))
            if change.step and isinstance(change, images.ImageChange):
                textures.update(count=1, full=round(change.texels[0]), baked=round(change.texels[change.step]))
                self._image_reasons = {n: why for n, why in self._image_reasons.items() if n not in change.images}
            elif change.step and change.kind != "instances":
                simplified.update(names := self.objects_of(change))
                if isinstance(change, meshes.MeshChange):
                    level = 1 if isinstance(change, meshes.TileChange) else (change.step + 1) // 2
                    by_object |= dict.fromkeys(names, level)
        # What has less subdivision needs no reason for having no level.
        explained = simplified | {each.name for each in self.changes if each.kind == "subdivision"}
        objects = in_words({n: why for n, why in self._reasons.items() if n not in explained or why is Reason.NO_TILES})
        pictures = {name: why.value for name, why in self._image_reasons.items()}
        entry["levels"] = {str(level): count for level, count in sorted(Counter(by_object.values()).items())}
        entry |= {"simplified": sorted(simplified), "textures": dict(textures), "triangles": memory.triangles()}
        back = (each for each, guess in zip(self.changes, guesses, strict=True) if each.step < guess)
        entry["stepped_back"] = list(dict.fromkeys(each.name for each in back))
        made = {each.name: each for each in self.changes if each.is_applied}
        entry["changes"] = [{"name": n, "kind": c.kind, "objects": self.objects_of(c)} for n, c in made.items()]
        entry["streamed"] = [name for name, each in made.items() if getattr(each, "is_streamed", False)]
        if whole := [n for n, each in made.items() if getattr(each, "was_streamed", 0) and n not in entry["streamed"]]:
            self._summary.warnings.append(_NOT_STREAMED.format(", ".join(whole)))
        entry["instances"] = {key: self.study.shot.instances[key] for key in ("count", "triangles")}
        tried = dict.fromkeys((each.name for each in self.changes), Reason.NEEDED.value)
        if measured:
            memory.note_streamed(entry["streamed"], measured["baked"])
        entry |= memory.figures(tried | objects, pictures, measured)
        return entry, objects, pictures

    def _show(self, changes: list[Change]) -> None:
        for owner in dict.fromkeys(map(_owner_of, changes)):
            (undo := self._shown.setdefault(owner, ExitStack())).close()
            if getattr(owner, "is_applied", True):
                owner.apply(self.probed, undo)

    def _texels(self) -> dict[str, float]:
        return {name: each.texels[each.step] for each in self._images() for name in each.images}

    def _images(self) -> list[images.ImageChange]:
        return [each for each in self.changes if isinstance(each, images.ImageChange)]

    def _each(
        self, values: dict[Change, Any], work: Callable[[Change], Any], orders: Any, doing: str, progress: Progress
    ) -> None:
        """`orders` has the work that helpers can do."""
        if values:
            with closing(Workers()) as workers, closing(Helpers(orders, len(self._images()))) as helpers:
                done = workers.run(values, lambda change: partial(work(change), values[change], workers))
                for number, (change, _) in enumerate(filter(None, done), 1):
                    helpers.note_done(change, change.counts[0])
                    progress(number / len(values), f"{doing} {change.name}")

    def _prepared(self, scene: Any, changes: list[Change]) -> OpenCopy:
        copy = OpenCopy(scene)
        instances.show_originals(scene)
        for each in self._first:
            each.apply(copy)
        copy.make_local([block for change in changes for block in change.blocks(copy)])
        return copy


def _owner_of(change: Change) -> Any:
    """What applies the change. The tiles of a mesh are applied together."""
    return change.whole if isinstance(change, meshes.TileChange) else change
