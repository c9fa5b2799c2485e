"""The objects of a view layer as arrays, refreshed only for what has changed.

An object that we have disabled is never left with stale values: as soon as it changes, it is enabled again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Flag, auto
from itertools import compress
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object, ViewLayer

from ...blender import hiding, tags, viewports
from ...core.arrays import Array
from . import appearance, facts, object_table, visibility
from .changes import Changes
from .measures import Measures
from .object_table import ObjectTable
from .placements import Placements
from .visibility import Visibility


def key_of(view_layer: ViewLayer) -> tuple[int, str]:
    """What identifies a view layer, even after an undo."""
    return view_layer.id_data.session_uid, view_layer.name


class Check(Flag):
    """The ways in which a disabled object can change without the depsgraph naming it."""

    NOTHING = 0
    TRANSFORMS = auto()
    MESHES = auto()
    STRUCTURE = auto()
    EYES = auto()
    APPEARANCE = auto()  # names, colours and display settings


class Inventory:
    """Only its own methods change it. Others read its arrays, and tell it what they did through `note_...`."""

    table: ObjectTable
    visibility: Visibility
    placements: Placements

    def __init__(self, view_layer: ViewLayer) -> None:
        self.key = key_of(view_layer)
        self.measures = Measures()
        self._changes = Changes(everything=True)
        self._due = Check.NOTHING
        self._enabled: set[int] = set()  # the session uids of objects that have changed while they were disabled
        self._muted = False
        self._flags_written = False  # whether someone may have disabled an object that we had disabled already
        self._has_moved = False  # the depsgraph reports some changes of display settings as moves
        self._regrouped = False  # whether any collection may have other members than at the last refresh
        self._appearance: appearance.Appearance | None = None
        self.style_clock = 0  # rises whenever rows may have got other materials or levels

    @property
    def pending(self) -> bool:
        """Whether a refresh has deferred some measuring."""
        return bool(self._due & ~Check.APPEARANCE) or self.measures.pending

    @property
    def may_be_renamed(self) -> Array:
        """The rows whose names have not been read since something changed."""
        dormant = self.visibility.disabled | ~self.visibility.enabled
        return dormant if Check.APPEARANCE in self._due else np.zeros_like(dormant)

    def refresh(self, view_layer: ViewLayer, defer_measuring: bool = False) -> None:
        """Read what has changed. An object whose measuring is deferred counts as visible."""
        changes, self._changes = self._changes, Changes()
        try:
            self._read(view_layer, changes, defer_measuring)
        except BaseException:
            self._changes.everything = True
            raise

    def enable_changed(self, view_layer: ViewLayer, thorough: bool) -> None:
        """Call from a handler, so that Blender evaluates the changed objects before anyone can read them.

        Unless `thorough`, it looks only if nothing that the depsgraph lists explains the update.
        """
        changes = self._changes
        if changes.everything or not self.visibility.disabled.any() or not (thorough or changes.unexplained):
            return
        if changes.structure:
            self._renew(view_layer, changes, defer=False)
        self._note_due(changes)
        self._check_dormant(view_layer, changes)

    def appearance(self, view_layer: ViewLayer) -> appearance.Appearance:
        """The colours and display settings. They are read on demand, since only stand-ins need them."""
        if self._appearance is None:
            self._appearance = appearance.read(view_layer, self.table)
        return self._appearance

    def holds_back(self, objects: Iterable[Object]) -> bool:
        if self._changes.everything:
            return True
        held = self.visibility.disabled | self.visibility.hidden
        return bool(held[self.table.among([obj.session_uid for obj in objects])].any())

    def note_update(self, depsgraph: Depsgraph, new_frame: bool) -> bool:
        """Take down what the depsgraph reports. Returns False if our own writes caused it."""
        if not self._muted and self.key == key_of(depsgraph.view_layer):
            self._changes.note(depsgraph, new_frame)
        relinked = depsgraph.id_type_updated("COLLECTION") or depsgraph.id_type_updated("SCENE")
        if not self._changes.everything and (relinked or self._changes.unreported):
            self.table.forget_order()
        return not self._muted

    def note_objects_changed(self) -> None:
        self._changes.everything = True

    def note_visibility_changed(self) -> None:
        self._changes.visibility = True

    def note_rest(self) -> None:
        """There is time for the slowest check: the display settings of every disabled object."""
        self._changes.unexplained = True

    def note_tags(self, written: Array) -> None:
        np.copyto(self.table.tags, written, where=self.table.tags != tags.FOREIGN)

    def note_part_levels(self, parts: Array, levels: Array) -> None:
        self.measures.parts.tags[parts] = levels

    def note_brought_back(self, uids: list[int]) -> None:
        if not self._changes.everything:
            stay_away = ~self.table.among(uids)
            self.note_held_back(self.visibility.disabled & stay_away, self.visibility.hidden & stay_away)

    def note_held_back(self, disabled: Array, hidden: Array) -> None:
        seen = self.visibility
        seen.monitor_off, seen.eye_closed = (
            seen.monitor_off ^ seen.disabled ^ disabled,
            seen.eye_closed ^ seen.hidden ^ hidden,
        )
        self.table.disabled_by_us, seen.disabled, seen.hidden = disabled, disabled, hidden

    @contextmanager
    def own_writes(self, view_layer: ViewLayer) -> Iterator[None]:
        """Ignore the depsgraph's reports of what is changed within this block."""
        was_muted, self._muted = self._muted, True
        try:
            yield
            view_layer.update()
        finally:
            self._muted = was_muted

    def _read(self, view_layer: ViewLayer, changes: Changes, defer: bool) -> None:
        if changes.everything or changes.structure or changes.materials:
            changes.everything |= self.measures.follow_materials()
        if changes.structure or (Check.STRUCTURE in self._due and not defer):
            changes.everything = changes.everything or not self.visibility.disabled.any()
            if not changes.everything:
                self._renew(view_layer, changes, defer)
        if changes.everything:
            self._read_everything(view_layer)
        else:
            self._read_visibility(view_layer, changes, defer)
        self._note_due(changes)
        self._follow_sources(view_layer, changes, defer)
        self._read_listed(view_layer, changes)
        self._enable(self.visibility.disabled & self.visibility.watchers)
        if changes.everything or changes.unexplained or not defer or self._has_moved_disabled(changes):
            self._check_dormant(view_layer, changes)
        if self._enabled:
            # Blender evaluates them as the block ends.
            with self.own_writes(view_layer):
                enabled, self._enabled = self._enabled, set()
            self._read_listed(view_layer, Changes(moved=enabled))
        if self._has_moved and not defer:
            self._appearance, self._has_moved = None, False
        if (changes.everything or not defer) and self.measures.pending:
            chains_before = self.measures.chains.rows.copy()
            with self.own_writes(view_layer):
                self.measures.take(view_layer, self.table, self.visibility, self.placements)
            self._restyle(chains_before != self.measures.chains.rows)
        self.measures.parts.follow(self.placements)
        if not defer:
            self.settled[:] = self.known[:] = True

    def _follow_sources(self, view_layer: ViewLayer, changes: Changes, defer: bool) -> None:
        """Have what places an object that has changed measured again."""
        doubt_all = self._regrouped or (changes.unreported and (changes.new_frame or not defer))
        self._regrouped = False
        if len(rows := self.measures.follow_sources(view_layer, self.table, changes, doubt_all)):
            self.measures.forget(self.table, self.table.among(self.table.uids[rows]))
            self.placements.bounds[rows] = np.nan
            self.placements.place(rows)

    def _read_everything(self, view_layer: ViewLayer) -> None:
        table = self.table = ObjectTable.of(view_layer)
        self.visibility = visibility.read(view_layer, table)
        self.names = table.names(view_layer)
        count = len(self.names)
        self.settled: Array = np.ones(count, bool)  # it has not changed since the last rest, so it may be disabled
        self.known: Array = np.ones(count, bool)  # it has been measured once, so it may be held back
        self.style_clock += 1
        self.styled_at: Array = np.full(count, self.style_clock)
        self.measures.reset(table)
        self._appearance, self._regrouped = None, True
        self.placements = Placements(count)
        self.placements.read(view_layer, table, np.arange(count))
        self.placements.bounds[~self.visibility.enabled] = np.nan
        self.placements.place(np.arange(count))
        self._due = Check.TRANSFORMS | Check.MESHES
        self._enable(self.visibility.disabled & ~table.can_disable)

    def _renew(self, view_layer: ViewLayer, changes: Changes, defer: bool) -> None:
        """Follow a change of structure, reading the objects that we disabled only where they have changed."""
        old, disabled = self.table, self.visibility.disabled
        stay, added = old.turnover(view_layer)
        changes.structure, self._regrouped = False, True
        if not self.measures.chains.is_current():
            changes.everything = True
        explained = bool(added) or not stay.all()
        self._flags_written |= changes.collections and not explained
        # A deleted parent moves its children, and a new object may instance or read the disabled ones.
        quick = defer and explained and not (old.with_descendants(~stay) & stay).any()
        quick = quick and not any(obj.modifiers or obj.is_instancer or obj.constraints for obj in added)
        reread, elsewhere = stay & ~disabled, old.needed_elsewhere
        if quick:
            self._due |= Check.STRUCTURE
        else:
            rows = stay & disabled
            reread[rows] = facts.no_longer_plain(old.objects_where(rows), old.facts[rows])
            hiding.unkey(old.objects_where(reread & disabled), self._flags_written or changes.collections)
            elsewhere = facts.needed_elsewhere(viewports.scene_of(view_layer))
            self._due &= ~Check.STRUCTURE
        table = self.table = old.renewed(stay, reread, added, elsewhere)

        def carry(values: Array, fill: Any) -> Array:
            return object_table.carried(values, stay, len(added), fill)

        self.settled, self.styled_at = carry(self.settled, False), carry(self.styled_at, 0)
        self.known = carry(self.known, False)
        self.placements.carry(stay, len(added))
        names = self.names if stay.all() else list(compress(self.names, stay.tolist()))
        self.names = names + [obj.name for obj in added]
        self._appearance = self._appearance.carried(stay, len(added)) if quick and self._appearance else None
        was_edited = table.uids[carry(self.visibility.edited, False)]
        if quick:
            self.visibility = visibility.carry(self.visibility, view_layer, table, stay, len(added))
        else:
            self.visibility = visibility.read(view_layer, table)
        changes.visibility = False

        reread = carry(reread, True)
        different = (carry(old.meshes, 0) != table.meshes) | (carry(old.collections, 0) != table.collections)
        changes.reshaped.update(table.uids[different].tolist(), was_edited.tolist())
        changes.moved.update(table.uids[reread & ~(table.scatters & (table.collections == 0))].tolist())
        self.measures.carry(table, stay, len(added), None if quick else reread)
        self._restyle(reread | (not quick))
        self._enable(self.visibility.disabled & (reread | ~table.can_disable))

    def _read_visibility(self, view_layer: ViewLayer, changes: Changes, defer: bool) -> None:
        if changes.new_frame and self.table.animated.any():
            flags = self.table.read(view_layer, "hide_viewport", bool)
            changes.visibility |= not np.array_equal(flags, self.visibility.monitor_off)
        if changes.visibility or (Check.EYES in self._due and not defer):
            before = self.visibility
            self.visibility = visibility.read(view_layer, self.table, before.eye_closed if defer else None)
            self._due = self._due | Check.EYES if defer else self._due & ~Check.EYES
            # Blender lists the instances of a scatter only while it is shown.
            back = (self.visibility.enabled & ~before.enabled) | (
                self.visibility.shown & ~before.shown & self.table.scatters
            )
            changes.reshaped.update(self.table.uids[before.edited | back].tolist())

    def _has_moved_disabled(self, changes: Changes) -> bool:
        """Whether an object that has moved has descendants that we disabled."""
        table = self.table
        if not (changes.moved and table.depths.any()):
            return False
        return bool((table.with_descendants(table.among(list(changes.moved))) & self.visibility.disabled).any())

    def _note_due(self, changes: Changes) -> None:
        if changes.any_object:
            self._due |= Check.TRANSFORMS | Check.APPEARANCE
        if changes.any_mesh:
            self._due |= Check.MESHES
        changes.any_object = changes.any_mesh = False

    def _restyle(self, rows: Array) -> None:
        self.style_clock += 1
        self.styled_at[rows] = self.style_clock

    def _read_listed(self, view_layer: ViewLayer, changes: Changes) -> None:
        table, placements = self.table, self.placements
        listed = table.rows_of([*changes.moved, *changes.reshaped, *changes.touched])
        listed = listed[listed >= 0]
        if any(table.objects[row].name != self.names[row] for row in listed.tolist()):
            # Reports share the list, so it is replaced, never changed.
            self.names = table.names(view_layer)
        # Mostly it is the camera alone.
        if not (table.has_geometry[listed].any() or (table.parents[listed] >= 0).any() or changes.unreported):
            return
        moved, reshaped, touched = (
            table.among(list(each)) for each in (changes.moved, changes.reshaped, changes.touched)
        )
        dormant = self.visibility.disabled | ~self.visibility.enabled
        touched &= table.has_geometry
        if touched.any() and Check.STRUCTURE not in self._due:
            self._appearance = None
        self._has_moved |= bool((moved & table.has_geometry).any()) and not changes.new_frame
        self.measures.follow_modifiers(table, touched)
        if changes.unreported:
            also_moved, also_reshaped = placements.differences(
                view_layer, table, ~dormant & table.has_geometry & ~table.is_line
            )
            moved, reshaped = moved | also_moved, reshaped | also_reshaped

        # Legacy instances follow their source's transform too, and the depsgraph calls that a move.
        rows = np.flatnonzero(moved | reshaped)
        owners = np.union1d(rows, table.parents[rows])
        # An instancer is only said to be touched when what it instances has changed.
        sources = [*changes.moved, *changes.reshaped] if changes.touched else []
        if (table.rows_of(sources) < 0).any() or np.isin(sources, table.needed_elsewhere).any():
            owners = np.union1d(owners, np.flatnonzero(touched))
        for row in owners[(owners >= 0) & table.scatters[owners] & (table.collections[owners] == 0)].tolist():
            reshaped[row] |= _scatters_objects(table.objects[row])
        drawn = table.has_geometry & ~table.is_line
        rows, stale = np.flatnonzero((moved | reshaped) & ~dormant & drawn), reshaped & drawn
        if len(rows):
            placements.read(view_layer, table, rows)
        if stale.any():
            self.measures.forget(table, stale)
            self._restyle(stale)
            placements.bounds[stale & table.scatters] = np.nan
        placements.place(rows)

    def _check_dormant(self, view_layer: ViewLayer, changes: Changes) -> None:
        """Look for the changes that the depsgraph has not named."""
        table, placements, due = self.table, self.placements, self._due
        self._due &= ~(Check.TRANSFORMS | Check.MESHES)
        dormant = self.visibility.disabled | ~self.visibility.enabled
        # In Edit Mode the change is accounted for, and there is one at every step.
        if Check.MESHES in due and not self.visibility.edited.any():
            self.measures.doubt_meshes(table, dormant)
        if not dormant.any():
            return
        changed = np.zeros(len(dormant), bool)
        if Check.TRANSFORMS in due:
            changed |= placements.follow_stored_transforms(view_layer, table, dormant)
        if Check.APPEARANCE in due and changes.unexplained:
            self._appearance, self._due = None, self._due & ~Check.APPEARANCE
            self.names = table.names(view_layer)
        if Check.MESHES in due:
            changed |= placements.follow_meshes(table, dormant & table.plain)
        placements.place(np.flatnonzero(changed))
        self._enable(placements.stale(view_layer, table, changed & self.visibility.disabled))

    def _enable(self, rows: Array) -> None:
        if rows.any():
            hiding.set_disabled([], self.table.objects_where(rows))
            self.note_held_back(self.visibility.disabled & ~rows, self.visibility.hidden)
            self.settled[rows] = False
            self._enabled.update(self.table.uids[rows].tolist())


def _scatters_objects(obj: Object) -> bool:
    return obj.instance_type != "NONE" or bool(obj.particle_systems)
