"""Stand-ins: parts drawn as instances, so that a change of view costs one array write."""

from typing import Any

import numpy as np
from bpy.types import Scene, ViewLayer

from ...blender import viewports
from ...blender.settings import settings_of
from ...core.arrays import Array, lengths
from ..detail import Detail
from ..inventory.appearance import MAX_COLOURS
from ..inventory.parts import ViewportParts
from ..inventory.versions import Input
from ..report import Report
from ..situation import Situation
from . import instancers
from .base import WithOwnObjects
from .collision_shapes import CollisionShapes
from .instancers import Instancers
from .light_materials import LightMaterials
from .prototypes import Prototypes

_UNKNOWN = -2
# A new prototype has Blender rebuild its relations. So this many tiles around get theirs at once.
_NEIGHBOURS = 16
_MOST_EMPTIES = 64  # that differ in their look


class StandIns(WithOwnObjects):
    _by_scene: dict[int, "SceneStandIns"]

    def __init__(self) -> None:
        super().__init__(instancers.remove)

    def present(self, now: Situation, report: Report) -> None:
        scene, uid = now.scene, now.scene.session_uid
        if not (report.detail.allowed & ~report.detail.is_scatter).any():
            if self._by_scene.pop(uid, None):
                instancers.remove([scene])
            return
        if uid in self._by_scene or len(report.detail.stand_ins):
            if uid not in self._by_scene or not self._by_scene[uid].suits(scene):
                self._by_scene[uid] = SceneStandIns(scene)
            self._by_scene[uid].show(now, report)

    def give_back(self, view_layer: ViewLayer, changed: set[int]) -> list[int]:
        scene = viewports.scene_of(view_layer)
        own = self._by_scene.get(scene.session_uid)
        return own.withdraw(changed).tolist() if own and own.suits(scene) else []


class SceneStandIns:
    def __init__(self, scene: Scene) -> None:
        instancers.remove([scene])
        self._prototypes = Prototypes(settings_of(scene).tint_levels)
        self._instancers = Instancers(scene, self._prototypes.collection)
        self._materials = LightMaterials()
        # What was last shown
        self._parts: Any = None
        self._shapes = CollisionShapes(scene, self._prototypes)
        self._groups: Any = None
        self._detail: Any = None
        self._version = self._made = 0
        self._selected: set[int] = set()  # session uids
        self._with_slots: Any = None

    def suits(self, scene: Scene) -> bool:
        """The user may have deleted, moved or hidden one of our data-blocks."""
        try:
            is_intact = all(each.is_intact() for each in (self._instancers, self._shapes.instancers, self._prototypes))
        except ReferenceError:
            return False
        return is_intact and self._prototypes.is_tinted == settings_of(scene).tint_levels

    def show(self, now: Situation, report: Report) -> None:
        inventory, detail, parts = now.inventory, report.detail, now.inventory.parts()
        self._follow_members(now, detail, parts)
        if self._version < inventory.versions.latest(Input.GEOMETRY):
            self._numbers[np.flatnonzero(inventory.measures.changed_at > self._version)] = _UNKNOWN
        parts.levels[detail.indices[parts.object_count :]] = detail.levels[parts.object_count :]
        drawn, levels = detail.indices[detail.stand_ins], detail.levels[detail.stand_ins]
        is_posed = (drawn < parts.object_count) & inventory.measures.is_character[parts.owners[drawn]]
        posed = self._of_characters(now, drawn[is_posed], levels[is_posed])
        rigid, levels = drawn[~is_posed], levels[~is_posed]
        self._make_prototypes(now, rigid, levels)
        self._drawn: Array = np.full(len(parts.owners), -1, np.int32)  # the number of each part's prototype
        self._drawn[rigid], self._drawn[drawn[is_posed]] = self._numbers[parts.shapes[rigid], levels], posed
        drawn = np.concatenate([drawn, self._draw_axes(now, detail)])
        self._shapes.show(now, detail)
        is_new, self._made = self._made != self._prototypes.made, self._prototypes.made
        if (now.images or self._materials.shown) and self._materials.follow(now, detail, is_new):
            self._prototypes.show_materials(self._materials.shown)
            self._materials.sweep()
        report.textures.update(self._materials.bytes if now.images else {})
        self._version, self._held_back = inventory.versions.now, detail.is_stood_in_for
        moved_at = inventory.placements.changed_at[parts.owners[drawn]]
        self._instancers.place(parts.matrices, drawn, moved_at, self._version)
        self._instancers.draw(self._drawn)

    def withdraw(self, changed: set[int]) -> Array:
        """Stop drawing these objects, and those that place them. Returns the session uids of those that were drawn."""
        table, layouts = self._parts.table, self._parts.layouts
        stale = [key for key, sources in layouts.depends_on.items() if not sources.isdisjoint(changed)]
        gone = self._held_back & (table.among(list(changed)) | np.isin(table.contents, stale))
        if gone.any():
            self._held_back, self._drawn = self._held_back & ~gone, np.where(gone[self._parts.owners], -1, self._drawn)
            self._instancers.draw(self._drawn)
        return table.uids[gone]

    def _follow_members(self, now: Situation, detail: Detail, parts: ViewportParts) -> None:
        """Keep prototypes for the parts that may be drawn, and a vertex for each that ever may be."""
        looks, is_new = now.inventory.appearance(now.view_layer), parts is not self._parts
        selected = set(parts.table.uids[detail.allowed & now.inventory.visibility.selected].tolist())
        just_selected, self._selected = parts.table.among(list(selected - self._selected)), selected
        with_slots = now.images and now.images.of_shapes.tobytes()
        if is_new or just_selected.any() or not np.array_equal(detail.allowed, self._detail.allowed):
            in_use = (detail.allowed & ~just_selected)[parts.owners]
            is_renumbered = self._prototypes.keep_only(np.r_[parts.sources[in_use], parts.meshes[in_use], 0])
            level_count = now.inventory.finder.catalogue.errors.shape[1] + 1
            numbers = np.full((parts.shape_count, level_count), _UNKNOWN, np.int32)
            # Objects come and go with no change to what the others show.
            if self._parts and self._parts.layouts is parts.layouts and not is_renumbered:
                rows = np.flatnonzero((before := self._parts.table.rows_of(parts.table.uids)) >= 0)
                numbers[rows] = self._numbers[before[rows]]
            self._numbers: Array = numbers  # of the prototypes, by shape and level
        if with_slots != self._with_slots:
            self._numbers[:, 0], self._with_slots = _UNKNOWN, with_slots
        if is_new or looks.groups is not self._groups or not np.array_equal(detail.as_whole, self._detail.as_whole):
            # What is animated has instancers of its own, so that a frame does not write the places of the rest.
            groups = 2 * looks.groups + ~parts.table.has_stored_transform
            groups = np.where(looks.groups < MAX_COLOURS, groups, -1)[parts.owners]
            groups[np.flatnonzero(~detail.as_whole & (parts.table.collections == 0))] = -1
            self._instancers.set_members(groups, parts.owners, looks.colours, is_new)
        self._parts, self._groups, self._detail = parts, looks.groups, detail

    def _draw_axes(self, now: Situation, detail: Detail) -> Array:
        """A hidden collection instance no longer shows its empty. Returns the rows of those."""
        table, visibility = now.inventory.table, now.inventory.visibility
        rows = np.flatnonzero(detail.is_stood_in_for & (table.collections != 0) & ~visibility.selected)
        if not len(rows):
            return rows
        _, first, kinds = np.unique(now.inventory.appearance(now.view_layer).axes[rows], True, True)
        empties = [table.objects[row] for row in rows[first[:_MOST_EMPTIES]].tolist()]
        numbers = [self._prototypes.of_empty(each.empty_display_type, each.empty_display_size) for each in empties]
        self._drawn[rows] = np.take([*numbers, -1], kinds, mode="clip")
        return rows

    def _of_characters(self, now: Situation, rows: Array, levels: Array) -> list[int]:
        """The numbers of their prototypes. At rest, those that are no longer drawn may go."""
        inventory, prototypes = now.inventory, self._prototypes

        def number_of(row: int, level: int) -> int:
            obj, character = inventory.table.objects[row], inventory.measures.characters[row]
            beyond = level - character.stack.subdivisions
            follower = now.characters.levels_of[obj.session_uid].followers[beyond - 1] if beyond > 0 else None
            has_images = bool(now.images and now.images.of_shapes[row])
            return prototypes.of_character(obj, character, level, follower, has_images)

        found = list(map(number_of, rows.tolist(), levels.tolist()))
        if not now.in_motion and now.characters.levels_of and prototypes.keep_followers(set(found)):
            self._numbers[:] = _UNKNOWN
            return list(map(number_of, rows.tolist(), levels.tolist()))
        return found

    def _make_prototypes(self, now: Situation, drawn: Array, levels: Array) -> None:
        parts, shapes = self._parts, self._parts.shapes[drawn]
        if not len(new := np.flatnonzero(self._numbers[shapes, levels] == _UNKNOWN)):
            return
        new = new[np.unique(shapes[new] * self._numbers.shape[1] + levels[new], return_index=True)[1]]
        # Thousands of objects may show the same.
        looks = list(zip(parts.looks_of(drawn[new]), levels[new].tolist(), strict=True))
        distinct = dict(zip(looks, drawn[new].tolist(), strict=True))
        numbers = {look: self._number_of(now, part, look[1]) for look, part in distinct.items()}
        self._numbers[shapes[new], levels[new]] = [numbers[look] for look in looks]
        for index in new[parts.is_tile[drawn[new]]]:
            for tile in _tiles_near(parts, drawn[index]):
                self._numbers[parts.shapes[tile], levels[index]] = self._number_of(now, tile, int(levels[index]))

    def _number_of(self, now: Situation, part: int, level: int) -> int:
        shape = self._parts.shape_of(part, now.view_layer.depsgraph)
        own = now.inventory.finder.catalogue.chains[shape.chain].levels if level else ()
        if level > len(own):
            return _UNKNOWN
        has_images = bool(now.images and now.images.of_shapes[self._parts.shapes[part]])
        drawn = own[level - 1] if level else shape.tile or shape
        return self._prototypes.number_of(shape, level, drawn.mesh, has_images)


def _tiles_near(parts: ViewportParts, part: int) -> list[int]:
    """The nearest tiles of the same owner."""
    tiles = np.flatnonzero((parts.owners == parts.owners[part]) & parts.is_tile)
    distances = lengths(parts.boxes.centres[tiles] - parts.boxes.centres[part])
    return tiles[np.argsort(distances)[:_NEIGHBOURS]].tolist()
