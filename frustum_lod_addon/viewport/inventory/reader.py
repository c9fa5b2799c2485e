"""The objects of a view layer as arrays, refreshed only for what has changed.

An object that we have disabled is never left with stale values: as soon as it changes, it is enabled again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material, Object, ViewLayer

from ...blender import hiding, tags, viewports
from ...blender.measure import Measure
from ...core.arrays import Array
from ...levels.cached import CachedChains
from . import facts, own_looks
from .appearance import Appearance
from .changes import Changes, inputs_of
from .images import Images
from .measures import Measurer, Measures, Objects
from .object_table import ObjectTable
from .occluders import NONE, Occluders
from .parts import ViewportParts
from .placements import Placements
from .versions import Input, Versions, derived
from .visibility import Visibility

_LOOKS = (Input.LAYOUTS, Input.FACTS, Input.LOOKS, Input.GEOMETRY)


def key_of(view_layer: ViewLayer) -> tuple[int, str]:
    """What identifies a view layer, even after an undo."""
    return view_layer.id_data.session_uid, view_layer.name


class Inventory(Objects):
    """Only its own methods change it. Others read its arrays, and tell it what they did through `note_...`."""

    def __init__(self, view_layer: ViewLayer, cached: CachedChains) -> None:
        self.key, self.versions = key_of(view_layer), Versions()
        self._measurer, self._changes = Measurer(self, cached), Changes()
        self.finder = self._measurer.finder
        self._enabled: set[int] = set()  # the session uids of objects that have changed while they were disabled
        self._is_muted, self._frame = False, viewports.scene_of(view_layer).frame_current
        self._images: Any = None
        self.edited_materials: set[int] = set()  # session uids, until whoever has copied them takes them out
        self.own_updates = 0  # how often Blender has evaluated our writes
        self._were_flags_written = False  # whether someone may have disabled an object that we had disabled already

    @derived(Input.TABLE, Input.LAYOUTS)
    def parts(self) -> ViewportParts:
        return ViewportParts(self.table, self._measurer.layouts)

    def appearance(self, view_layer: ViewLayer) -> Appearance:
        """It is read on demand, since only stand-ins and walls need it."""
        if self.versions.is_new("appearance", Input.FACTS, Input.LOOKS):
            self._appearance.read(view_layer, self.table)
        return self._appearance

    @derived(Input.TABLE, at_rest=(*_LOOKS, Input.MATERIALS))
    def own_looks(self, view_layer: ViewLayer) -> tuple[Array, Array]:
        return own_looks.read(view_layer, self.table, self._measurer.layouts)

    @derived(Input.TABLE, at_rest=_LOOKS)
    def own_looks_in_solid(self, *, attributes: bool, shadows: bool) -> Array:
        return own_looks.in_solid(self.table, self._measurer.layouts, attributes, shadows)

    @derived(Input.TABLE, Input.LAYOUTS, at_rest=(Input.FACTS, Input.MATERIALS, Input.IMAGES, Input.GEOMETRY))
    def images(self, view_layer: ViewLayer, *, by_plain_uvs: bool) -> Images:
        self._images = Images(self, self.parts(), view_layer.depsgraph, by_plain_uvs, self._images)
        return self._images

    def measure_of(self, row: int) -> Measure | None:
        """That of a scatter. It is the same object for as long as the scatter does not change."""
        return self._measurer.contents.measures.get(int(self.table.contents[row]))

    @derived(Input.TABLE, Input.LAYOUTS, Input.SOURCES, Input.MATERIALS, Input.UNNAMED_GEOMETRY, Input.WALLS)
    def _occluders(self) -> Occluders:
        return Occluders(self.parts(), self.finder.catalogue)

    def occluders(self) -> Occluders:
        known, changed_at = self._occluders(), self.measures.changed_at
        if (known.of_shapes[: len(changed_at)][changed_at > known.version] > NONE).any():
            self.versions.touch(Input.WALLS)
        return self._occluders()

    @property
    def may_be_renamed(self) -> Array:
        """The rows whose names have not been read since something changed."""
        dormant = self.visibility.dormant
        return dormant if self.versions.has_changed("dormant looks", Input.SOME_OBJECT) else np.zeros_like(dormant)

    @property
    def _is_outdated(self) -> bool:
        return self.versions.has_changed("table", Input.EVERYTHING)

    def refresh(self, view_layer: ViewLayer, in_motion: bool = False) -> None:
        """Read what has changed. While things move, what is slow waits, and an unmeasured object counts as visible."""
        changes, self._changes, self.versions.in_motion = self._changes, Changes(), in_motion
        try:
            self._read(view_layer, changes, in_motion)
        except BaseException:
            self.versions.touch(Input.EVERYTHING)
            raise

    def enable_changed(self, view_layer: ViewLayer, thorough: bool) -> None:
        """Call from a handler, so that Blender evaluates the changed objects before anyone can read them.

        Unless `thorough`, it looks only if nothing that the depsgraph lists explains the update.
        """
        if not self._is_outdated and self.visibility.disabled.any() and (thorough or self._changes.is_unexplained):
            self._follow_structure(view_layer, self._changes, in_motion=False)
            self._follow_dormant(view_layer, self._changes)

    def holds_back(self, objects: Iterable[Object]) -> bool:
        if self._is_outdated:
            return True
        held = self.visibility.disabled | self.visibility.hidden | self.visibility.boxed
        return bool(held[self.table.among([obj.session_uid for obj in objects])].any())

    def note_update(self, depsgraph: Depsgraph, new_frame: bool) -> bool:
        """Take down what the depsgraph reports. Returns False if our own writes caused it."""
        inputs = inputs_of(depsgraph)
        if not self._is_muted and self.key == key_of(depsgraph.view_layer):
            self._changes.note(depsgraph, new_frame)
            self.versions.touch(*inputs)
            if Input.MATERIALS in inputs and not new_frame:
                listed = (each.id for each in depsgraph.updates)
                self.edited_materials.update(each.original.session_uid for each in listed if isinstance(each, Material))
        self.own_updates += self._is_muted
        if Input.ORDER in inputs or self._changes.is_incomplete:
            self.versions.touch(Input.ORDER)
        return not self._is_muted

    def note_rest(self) -> None:
        """There is time for the slowest check: the display settings of every disabled object."""
        self._changes.is_unexplained = True

    def note_tags(self, written: Array) -> None:
        np.copyto(self.table.tags, written, where=self.table.tags != tags.FOREIGN)

    def note_brought_back(self, uids: list[int]) -> None:
        if not self._is_outdated:
            seen, stay_away = self.visibility, ~self.table.among(uids)
            self.note_held_back(seen.disabled & stay_away, seen.hidden & stay_away, seen.boxed & stay_away)

    def note_held_back(self, disabled: Array, hidden: Array, boxed: Array) -> None:
        seen = self.visibility
        seen.monitor_off ^= seen.disabled ^ disabled
        seen.eye_closed ^= seen.hidden ^ hidden
        self.table.disabled_by_us, seen.disabled, seen.hidden, seen.boxed = disabled, disabled, hidden, boxed

    @contextmanager
    def own_writes(self, view_layer: ViewLayer) -> Iterator[None]:
        """Ignore the depsgraph's reports of what is changed within this block."""
        was_muted, self._is_muted = self._is_muted, True
        try:
            yield
            view_layer.update()
        finally:
            self._is_muted = was_muted

    def _read(self, view_layer: ViewLayer, changes: Changes, in_motion: bool) -> None:
        self._measurer.follow_materials()
        if not (in_motion or self._is_outdated) and self.finder.has_new_chains:
            self.versions.touch(Input.EVERYTHING)
        may_have_lost = self.versions.is_new("pieces", Input.STRUCTURE) and in_motion and not self._is_outdated
        if may_have_lost and self._measurer.layouts.has_lost_any():
            self.versions.touch(Input.EVERYTHING)
        self._follow_structure(view_layer, changes, in_motion)
        if self.versions.is_new("table", Input.EVERYTHING):
            self._read_everything(view_layer)
            in_motion = False
        self._follow_visibility(view_layer, changes, in_motion)
        self._measurer.follow_sources(view_layer, changes, in_motion)
        self._follow_listed(view_layer, changes)
        self._enable(self.visibility.disabled & (self.visibility.represents_collection | ~self.table.can_disable))
        if changes.is_unexplained or not in_motion or self._has_moved_disabled(changes):
            self._follow_dormant(view_layer, changes)
        if self._enabled:
            # Blender evaluates them as the block ends.
            with self.own_writes(view_layer):
                enabled, self._enabled = self._enabled, set()
            self._follow_listed(view_layer, Changes(moved=enabled))
        if not in_motion:
            with self.own_writes(view_layer):
                self._measurer.measure(view_layer)
            # The depsgraph reports some changes of display settings as moves.
            if self.versions.is_new("moved looks", Input.PLACES):
                self.versions.touch(Input.LOOKS)
        self.parts().follow(self.placements, self.measures)
        self._frame = viewports.scene_of(view_layer).frame_current

    def _read_everything(self, view_layer: ViewLayer) -> None:
        table = self.table = ObjectTable.of(view_layer, self.versions)
        count = len(table.uids)
        self.visibility, self.placements, self.measures = Visibility(count), Placements(count), Measures(count)
        self._appearance = Appearance(count)
        self.visibility.read(view_layer, table, all_eyes=True)
        self.placements.read(view_layer, table, np.arange(count))
        self.placements.bounds[~self.visibility.enabled] = np.nan
        self._measurer.contents.drop(self._measurer.contents.measures.keys() - table.contents.tolist())
        self.finder.read_catalogue(viewports.scene_of(view_layer))
        self.versions.touch(Input.TABLE, Input.FACTS, Input.SOURCES)
        self.versions.see("members", "disabled facts", "visibility", "eyes")

    def _follow_structure(self, view_layer: ViewLayer, changes: Changes, in_motion: bool) -> None:
        """Follow objects that come and go, reading those that we disabled only where they have changed."""
        versions = self.versions
        if self._is_outdated or not versions.is_new("members" if in_motion else "disabled facts", Input.STRUCTURE):
            return
        old, disabled = self.table, self.visibility.disabled
        # Scrubbing past posed stand-ins looks like a change of structure. If it was one, the next rest finds out.
        if in_motion and self._frame != viewports.scene_of(view_layer).frame_current and not disabled.any():
            stay, added = old.turnover(view_layer)
            if stay.all() and not added and self.finder.is_current():
                return
        if not (disabled.any() and self.finder.is_current()):
            versions.touch(Input.EVERYTHING)
        if not disabled.any():
            return
        stay, added = old.turnover(view_layer)
        is_explained = bool(added) or not stay.all()
        self._were_flags_written |= changes.has_scene_collection and not is_explained
        # A deleted parent moves its children, and a new object may instance or read the disabled ones.
        is_harmless = is_explained and not (old.with_descendants(~stay) & stay).any()
        is_harmless &= not any(obj.modifiers or obj.is_instancer or obj.constraints for obj in added)
        reread, in_use = stay & ~disabled, old.needed_elsewhere
        can_wait = in_motion and is_harmless
        if not can_wait:
            rows, in_use = stay & disabled, facts.needed_elsewhere(viewports.scene_of(view_layer))
            reread[rows] = facts.no_longer_still(old.objects_where(rows), old.facts[rows])
            hiding.unkey(old.objects_where(reread & disabled), self._were_flags_written or changes.has_scene_collection)
            versions.see("members", "disabled facts")
            versions.touch(Input.FACTS)
        table = self.table = old.renewed(stay, reread, added, in_use)
        self.visibility, self.placements = self.visibility.renewed(stay, table), self.placements.renewed(stay, table)
        self.measures, self._appearance = self.measures.renewed(stay, table), self._appearance.renewed(stay, table)
        versions.touch(Input.TABLE)
        new = np.ones(len(added), bool)
        reread, kept = np.r_[reread[stay], new], slice(len(table.uids) - len(added))
        is_other = (old.meshes[stay] != table.meshes[kept]) | (old.collections[stay] != table.collections[kept])
        changes.reshaped.update(table.uids[np.r_[is_other, new]].tolist())
        changes.moved.update(table.uids[reread & ~(table.scatters & (table.collections == 0))].tolist())
        self.measures.is_due |= reread & (not can_wait)
        self._follow_visibility(view_layer, changes, can_wait)
        self._enable(self.visibility.disabled & (reread | ~table.can_disable))

    def _follow_visibility(self, view_layer: ViewLayer, changes: Changes, in_motion: bool) -> None:
        table, seen = self.table, self.visibility
        may_be_keyed = changes.is_new_frame and table.animated.any()
        if may_be_keyed and not np.array_equal(table.read(view_layer, "hide_viewport", bool), seen.monitor_off):
            self.versions.touch(Input.VISIBILITY)
        if self.versions.is_new("visibility" if in_motion else "eyes", Input.TABLE, Input.VISIBILITY):
            self.versions.see("visibility")
            enabled, shown, edited = seen.enabled, seen.shown, seen.edited
            seen.read(view_layer, table, all_eyes=not in_motion)
            # Blender lists the instances of a scatter only while it is shown.
            is_back = (seen.enabled & ~enabled) | (seen.shown & ~shown & table.scatters)
            changes.reshaped.update(table.uids[edited | is_back].tolist())

    def _follow_listed(self, view_layer: ViewLayer, changes: Changes) -> None:
        table, listed = self.table, self.table.rows_of([*changes.moved, *changes.reshaped, *changes.touched])
        listed, names = listed[listed >= 0], table.names(view_layer)
        if any(table.objects[row].name != names[row] for row in listed.tolist()):
            self.versions.touch(Input.LOOKS)
        # Mostly it is the camera alone.
        if not (table.has_geometry[listed].any() or (table.parents[listed] >= 0).any() or changes.is_incomplete):
            return
        moved, reshaped, touched = (table.among(list(c)) for c in (changes.moved, changes.reshaped, changes.touched))
        if (touched := touched & table.has_geometry).any():
            # A change of structure touches all that Blender evaluates, and their looks are then read at the next rest.
            if not self.versions.has_changed("disabled facts", Input.STRUCTURE):
                self.versions.touch(Input.LOOKS)
            # Switching a modifier on for renders alone has nothing evaluated again.
            self._measurer.check_renders(touched)
        is_read = table.is_measurable & ~self.visibility.dormant
        if changes.is_incomplete:
            also_moved, also_reshaped = self.placements.differences(view_layer, table, is_read)
            moved, reshaped = moved | also_moved, reshaped | also_reshaped
        reshaped |= _instancers_of(moved | reshaped, touched, table, changes)
        if (rows := (moved | reshaped) & is_read).any():
            self.placements.read(view_layer, table, np.flatnonzero(rows))
            self.placements.note_moved(table, rows)
        self._measurer.forget(reshaped & table.is_measurable)

    def _has_moved_disabled(self, changes: Changes) -> bool:
        """Whether an object that has moved has descendants that we disabled."""
        table = self.table
        if not (changes.moved and table.depths.any()):
            return False
        return bool((table.with_descendants(table.among(list(changes.moved))) & self.visibility.disabled).any())

    def _follow_dormant(self, view_layer: ViewLayer, changes: Changes) -> None:
        """Look for the changes that the depsgraph has not named."""
        table, placements, versions, dormant = self.table, self.placements, self.versions, self.visibility.dormant
        may_have_moved = versions.is_new("dormant places", Input.EVERYTHING, Input.SOME_OBJECT)
        may_be_reshaped = versions.is_new("dormant meshes", Input.EVERYTHING, Input.SOME_MESH)
        # In Edit Mode the change is accounted for, and there is one at every step.
        if may_be_reshaped and not self.visibility.edited.any():
            self.finder.forget_fingerprints(np.unique(table.meshes).tolist())
            self.measures.is_due |= dormant & table.is_still_mesh
            if dormant.any():
                versions.touch(Input.UNNAMED_GEOMETRY)
        if not dormant.any():
            return
        changed = np.zeros(len(dormant), bool)
        if may_have_moved:
            changed |= placements.follow_stored_transforms(view_layer, table, dormant)
        if may_be_reshaped:
            changed |= placements.follow_meshes(table, dormant & table.is_still_mesh)
        if changes.is_unexplained and versions.is_new("dormant looks", Input.SOME_OBJECT):
            versions.touch(Input.LOOKS)
        placements.note_moved(table, changed)
        self._enable(placements.stale(view_layer, table, changed & self.visibility.disabled))

    def _enable(self, rows: Array) -> None:
        if rows.any():
            hiding.set_disabled([], self.table.objects_where(rows))
            self.note_held_back(self.visibility.disabled & ~rows, self.visibility.hidden, self.visibility.boxed)
            self.measures.is_settled[rows] = False
            self._enabled.update(self.table.uids[rows].tolist())


def _instancers_of(changed: Array, touched: Array, table: ObjectTable, changes: Changes) -> Array:
    """Instances without nodes follow their source's transform too, and the depsgraph calls that a move."""
    found, parents = changed.copy(), table.parents[changed]
    found[parents[parents >= 0]] = True
    # An instancer is only said to be touched when what it instances has changed.
    sources = [*changes.moved, *changes.reshaped] if changes.touched else []
    if (table.rows_of(sources) < 0).any() or np.isin(sources, table.needed_elsewhere).any():
        found |= touched
    found &= table.scatters & (table.collections == 0)
    found[found] = [obj.instance_type != "NONE" or bool(obj.particle_systems) for obj in table.objects_where(found)]
    return found
