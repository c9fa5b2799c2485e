"""What is slow to find out about each object's geometry: its weight, its instances and its chain of levels."""

from functools import cache

import bpy
import numpy as np
from bpy.types import Depsgraph, ViewLayer

from ...blender import bulk, measure, render_only, viewports
from ...core.arrays import Array
from ...levels import eligibility
from ...levels.cached import CachedChains
from ...levels.characters import stack_of
from ...levels.reasons import Reason
from ...scatters import counter
from .chain_finder import ChainFinder
from .changes import Changes
from .characters import Character, CharacterReader, stored_triangles
from .contents import Contents
from .layouts import Layouts
from .object_table import Columns, ObjectTable
from .placements import Placements
from .versions import Input, Versions
from .visibility import Visibility

# A scatter's stand-in is evaluated at each change of view, which costs about as much as drawing so many triangles.
_WORTH_NODES, _TRIANGLES_PER_INSTANCE = 20_000, 200
_SCATTERING = ("MESH", "CURVE", "POINTCLOUD")


class Measures(Columns):
    def __init__(self, count: int) -> None:
        self.is_due: Array = np.ones(count, bool)
        self.changed_at: Array = np.zeros(count, np.int64)  # a version of GEOMETRY
        self.counts: Array = np.zeros((count, 2), np.int64)
        self.render_only: Array = np.zeros(count, bool)  # a render may show more of it than the viewport does
        self.is_scatter: Array = np.zeros(count, bool)  # its nodes give instances enough for a stand-in of its own
        self.is_character: Array = np.zeros(count, bool)  # it deforms, and can be made lighter
        self.characters: Array = np.full(count, None)
        self.chains: Array = np.full(count, -1)  # rows of the catalogue
        self.reasons: Array = np.full(count, None)  # why it has no chain
        self.is_known: Array = np.zeros(count, bool)  # it has been measured once, so it may be held back
        self.is_settled: Array = np.zeros(count, bool)  # it has not changed since the last rest, so it may be disabled


class Objects:
    """The table of objects, with all that has been read of its rows."""

    versions: Versions
    finder: ChainFinder
    table: ObjectTable
    visibility: Visibility
    placements: Placements
    measures: Measures


class Measurer:
    """It keeps what is known by mesh and by contents, which outlives the table."""

    def __init__(self, objects: Objects, cached: CachedChains) -> None:
        self._of, self._versions = objects, objects.versions
        self.finder, self.contents = ChainFinder(cached), Contents(set())
        self._characters = CharacterReader(self.finder, self._versions)

    def follow_materials(self) -> None:
        may_displace = self._versions.is_new("displacing", Input.EVERYTHING, Input.STRUCTURE, Input.MATERIALS)
        if may_displace and (displacing := render_only.displacing_materials()) != self.contents.displacing:
            self.contents = Contents(displacing)
            self._versions.touch(Input.EVERYTHING)

    def follow_sources(self, view_layer: ViewLayer, changes: Changes, in_motion: bool) -> None:
        """Forget the objects that place one that has changed."""
        if self.contents.watches(changes.touched | changes.moved):
            self._versions.touch(Input.SOURCES)
        doubt_all = self._versions.is_new("sources", Input.TABLE)
        doubt_all |= changes.is_incomplete and (changes.is_new_frame or not in_motion)
        if keys := self.contents.outdated(view_layer, self._of.table, changes, doubt_all):
            self._drop_contents(keys)
            self.forget(np.isin(self._of.table.contents, keys))

    def forget(self, rows: Array) -> None:
        """For objects whose geometry has changed."""
        table, measures, placements = self._of.table, self._of.measures, self._of.placements
        if not rows.any():
            return
        measures.is_due[rows], measures.chains[rows] = True, -1
        measures.changed_at[rows] = self._versions.touch(Input.GEOMETRY)
        self.finder.forget_fingerprints([*table.uids[rows].tolist(), *table.meshes[rows].tolist()])
        self._drop_contents(table.uids[rows & (table.collections == 0)].tolist())
        placements.bounds[rows & table.scatters] = np.nan
        placements.note_moved(table, rows & table.scatters)

    def check_renders(self, mask: Array) -> None:
        table, displacing = self._of.table, self.contents.displacing
        rows = mask & (table.collections == 0) & (bool(displacing) | ~table.is_still)
        self._of.measures.render_only[rows] = [render_only.has_more(o, displacing) for o in table.objects_where(rows)]

    def measure(self, view_layer: ViewLayer) -> None:
        """All that is due."""
        table, measures, finder, versions = self._of.table, self._of.measures, self.finder, self._versions
        scene = viewports.scene_of(view_layer)
        reads_more = versions.is_new("needs", Input.FACTS, Input.MATERIALS) and finder.read_materials(scene)
        # A disabled object may have got other materials.
        may_differ = versions.is_new("materials", Input.FACTS) and (finder.catalogue.chains or self.contents.displacing)
        if (due := (measures.is_due | bool(reads_more or may_differ)) & table.is_measurable).any():
            measures.reasons = measures.reasons.copy()  # reports share the old ones
            self._take_still_meshes(np.flatnonzero(due & table.is_still_mesh))
            measures.is_character[due] = False
            others = np.flatnonzero(due & ~table.is_still_mesh & self._of.visibility.enabled).tolist()
            rigid = [row for row in others if not self._take_character(row, view_layer)]
            self._take_others(np.array(rigid, int), view_layer)
            self._check_materials(np.flatnonzero(due & (measures.chains >= 0)), view_layer.depsgraph)
            self.check_renders(due)
            self._of.placements.note_moved(table, due & table.scatters)
            measures.changed_at[due] = versions.touch(Input.GEOMETRY)
            has_tiles = any(finder.catalogue.chains[n].tiles for n in np.unique(measures.chains[due]) if n >= 0)
            if has_tiles or table.collections[due].any() or table.emits[due].any():
                versions.touch(Input.SOURCES)
        measures.is_due[:], measures.is_known[:], measures.is_settled[:] = False, True, True
        if versions.is_new("layouts", Input.SOURCES, Input.FACTS, Input.MATERIALS):
            self.layouts = Layouts(table, measures.chains, self.contents, finder, view_layer.depsgraph)
            versions.touch(Input.LAYOUTS)

    def _take_still_meshes(self, rows: Array) -> None:
        """One object stands for all that share its mesh."""
        table, measures = self._of.table, self._of.measures
        _, first, inverse = np.unique(table.meshes[rows], return_index=True, return_inverse=True)
        objects = [table.objects[row] for row in rows[first].tolist()]
        measures.counts[rows] = np.array([measure.counts_of(obj.data) for obj in objects]).reshape(-1, 2)[inverse]
        if objects and self.finder.catalogue.chains:
            found = np.array([self.finder.find(obj, bulk.mesh_of(obj)) for obj in objects], object)
            measures.chains[rows], measures.reasons[rows] = found[inverse].T

    def _take_character(self, row: int, view_layer: ViewLayer) -> bool:
        """Returns whether it deforms."""
        table, measures, obj = self._of.table, self._of.measures, self._of.table.objects[row]
        if not table.meshes[row] or table.scatters[row] or not (stack := stack_of(obj, view_layer.id_data)):
            return False
        # What reads its mesh must find that as the user has subdivided it.
        is_read = stack.subdivisions and table.uids[row] in table.needed_elsewhere
        found = Reason.READ_BY_ANOTHER if is_read else self._characters.read(obj, stack)
        measures.is_character[row] = is_light = isinstance(found, Character)
        measures.characters[row], measures.reasons[row] = (found, None) if is_light else (None, found)
        measures.chains[row] = -1
        if stack.subdivisions:
            measures.counts[row] = stored_triangles(obj, stack), 0
        else:
            measures.counts[row] = measure.counts_of(obj.evaluated_get(view_layer.depsgraph).data)
        return True

    def _take_others(self, rows: Array, view_layer: ViewLayer) -> None:
        """The scatters among them get their bounds too."""
        table, measures, bounds = self._of.table, self._of.measures, self._of.placements.bounds
        # The modifier has counted these, and there may be millions of instances.
        counted = [row for row in rows[table.culls_itself[rows]].tolist() if counter.read(table.objects[row])]
        scatters = np.setdiff1d(rows[table.scatters[rows] & self._of.visibility.shown[rows]], counted).astype(np.int64)
        self.contents.read(view_layer, table, self._of.visibility, scatters, self.finder.is_automatic)
        found, placing = self.contents.measures, rows[table.collections[rows] != 0]
        keys, inverse = np.unique(table.contents[placing], return_inverse=True)
        shared = [found.get(key) or measure.Measure(measure.UNKNOWN, np.zeros(2)) for key in keys.tolist()]
        bounds[placing] = np.array([each.bounds for each in shared]).reshape(-1, 2, 3)[inverse]
        measures.counts[placing] = np.array([each.counts for each in shared]).reshape(-1, 2)[inverse]
        for row in rows[table.collections[rows] == 0].tolist():
            obj, known = table.objects[row], found.get(table.uids[row])
            data = obj.evaluated_get(view_layer.depsgraph).data
            measures.is_scatter[row] = self.finder.is_automatic and _is_worth_a_stand_in(table, row, known)
            if not table.scatters[row] or row in counted:
                measures.counts[row] = measure.counts_of(data)
            elif known:
                bounds[row], measures.counts[row] = known.bounds, known.counts
            else:
                bounds[row] = np.nan
            if obj.type == "MESH" and self.finder.catalogue.chains:
                may_have_instances = table.scatters[row] and (not known or known.has_instances)
                is_ruled_out = may_have_instances or eligibility.of_object(obj)
                measures.chains[row], measures.reasons[row] = self.finder.find(obj, data, is_ruled_out)

    def _check_materials(self, rows: Array, depsgraph: Depsgraph) -> None:
        """Set aside the chains that do not hold for what the materials read."""
        table, measures = self._of.table, self._of.measures
        verdict, has_materials = cache(self.finder.reason_against), bool(bpy.data.materials)
        for row, number in zip(rows.tolist(), measures.chains[rows].tolist(), strict=True):
            obj = table.objects[row] if table.is_still[row] else table.objects[row].evaluated_get(depsgraph)
            if why := verdict(number, obj.data, bulk.materials_of(obj) if has_materials else ()):
                measures.chains[row], measures.reasons[row] = -1, why

    def _drop_contents(self, keys: list[int]) -> None:
        for known in filter(None, map(self.contents.assemblies.get, keys)):
            self.finder.forget_fingerprints(known.depends_on)
            self._versions.touch(Input.SOURCES)
        self.contents.drop(keys)


def _is_worth_a_stand_in(table: ObjectTable, row: int, known: measure.Measure | None) -> bool:
    obj = table.objects[row]
    if not known or table.emits[row] or table.culls_itself[row] or table.is_cloud[row] or obj.type not in _SCATTERING:
        return False
    is_heavy = known.node_instances * _TRIANGLES_PER_INSTANCE + known.counts[measure.TRIANGLES] >= _WORTH_NODES
    return bool(known.node_instances and is_heavy) and not any(slot.link == "OBJECT" for slot in obj.material_slots)
