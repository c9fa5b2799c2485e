"""The stand-ins of parts: members of collection instances, particles and tiles."""

from typing import Any, cast

import numpy as np

from ...core.arrays import Array, lengths
from ...levels import chains
from ..inventory.parts import Parts
from ..inventory.shapes import Kind, Shape
from .base import Update
from .instancers import Instancers

_UNKNOWN = -2
# A new prototype has Blender rebuild its relations. So this many tiles around get theirs at once.
_NEIGHBOURS = 16


class PartStandIns:
    """The instancers have a vertex for each part of the table."""

    def __init__(self, instancers: Instancers, is_tinted: bool) -> None:
        self._instancers, self._is_tinted = instancers, is_tinted
        self._parts = self._appearance = self._separable = cast(Any, None)
        self._numbers: Array = np.empty((0, 0), np.int32)  # of the prototype of each shape and level
        self._drawn: Array = np.empty(0, np.int32)  # that of each part
        self._groups = self._colours = self._owners = self._contents = cast(Any, self._drawn)
        self._placed_at = -1
        self._is_apart: Array = np.empty(0, bool)  # whether each part's owner is held back for it

    def show(self, update: Update) -> None:
        inventory, detail = update.inventory, update.report.detail
        parts = inventory.measures.parts
        self._follow_table(update, parts)
        if self._placed_at != parts.clock:
            self._instancers.place(parts.matrices)
            self._placed_at = parts.clock

        seen = detail.parts
        inventory.note_part_levels(seen.indices, seen.levels)
        drawn = np.flatnonzero(detail.separated[seen.owners] & (seen.levels >= 0))
        shapes, levels = seen.shapes[drawn], seen.levels[drawn]
        catalogue, wanted = inventory.measures.chains.catalogue, np.zeros(self._numbers.shape, bool)
        wanted[shapes, levels] = True
        for index in np.flatnonzero(parts.is_tile[shapes] & (self._numbers[shapes, levels] == _UNKNOWN)).tolist():
            near = _tiles_near(parts, seen.indices[drawn[index]])
            has_level = [len(catalogue.chains[chain].meshes) >= levels[index] for chain in parts.chains[near]]
            wanted[near[has_level], levels[index]] = True
        for number, level in np.argwhere(wanted & (self._numbers == _UNKNOWN)).tolist():
            self._numbers[number, level] = self._number_of(parts.shapes[number], level, catalogue)
        self._drawn = np.full(len(parts.owners), -1, np.int32)
        self._drawn[seen.indices[drawn]] = self._numbers[shapes, levels]
        self._instancers.draw(self._drawn)
        self._is_apart = np.append(detail.separated, False)[parts.owners]

    def withdraw(self, changed: set[int]) -> Array:
        """Stop drawing the parts of these objects, and of those that place them. Returns the owners' session uids."""
        if self._parts is None:
            return self._owners
        stale = [key for key, sources in self._parts.depends_on.items() if not sources.isdisjoint(changed)]
        gone = (np.isin(self._owners, list(changed)) | np.isin(self._contents, stale)) & self._is_apart
        if gone.any():
            self._drawn, self._is_apart = np.where(gone, -1, self._drawn), self._is_apart & ~gone
            self._instancers.draw(self._drawn)
        return np.unique(self._owners[gone])

    def _follow_table(self, update: Update, parts: Parts) -> None:
        table, looks = update.inventory.table, update.inventory.appearance(update.view_layer)
        separable, is_new = update.report.detail.separable, parts is not self._parts
        if is_new or not np.array_equal(separable, self._separable):
            in_use = parts.sources[parts.numbers[parts.of(separable)]]
            if self._instancers.prototypes.keep_only(np.unique(in_use)) or is_new:
                depth = update.inventory.measures.chains.catalogue.errors.shape[1] + 1
                self._numbers = np.full((len(parts.shapes), depth), _UNKNOWN, np.int32)
        if is_new:
            self._owners, self._contents = (np.append(each, 0)[parts.owners] for each in (table.uids, table.contents))
        if is_new or looks is not self._appearance:
            # A part whose owner is gone, or has a rare colour, is never drawn.
            groups = np.append(np.where(looks.groups < len(looks.colours), looks.groups, 0), 0)[parts.owners]
            if is_new or not (np.array_equal(groups, self._groups) and np.array_equal(looks.colours, self._colours)):
                self._instancers.set_members(groups, looks.colours)
                self._groups, self._colours, self._placed_at = groups, looks.colours, -1
        self._parts, self._appearance, self._separable = parts, looks, separable

    def _number_of(self, shape: Shape, level: int, catalogue: chains.Catalogue) -> int:
        prototypes = self._instancers.prototypes
        if not level and shape.mesh is None:
            return prototypes.number_of_link(shape.source, as_instance=shape.kind is Kind.OBJECT)
        mesh = catalogue.chains[shape.chain].meshes[level - 1] if level else shape.mesh
        look = prototypes.look_of(mesh, level, shape.source, shape.materials, self._is_tinted)
        return prototypes.number_of(mesh, look, shape.source.session_uid)


def _tiles_near(parts: Parts, part: int) -> Array:
    """The shapes of the nearest tiles of the same owner."""
    tiles = np.flatnonzero((parts.owners == parts.owners[part]) & parts.is_tile[parts.numbers])
    distances = lengths(parts.boxes.centres[tiles] - parts.boxes.centres[part])
    return parts.numbers[tiles[np.argsort(distances)[:_NEIGHBOURS]]]
