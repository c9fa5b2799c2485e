"""The stand-ins of scatters."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene, ViewLayer

from ...blender import marks, measure, viewports
from ...blender.measure import TRIANGLES
from ...blender.relations import Relations
from ...blender.scratch import Scratch
from ...jobs.progress import run_to_end
from ...levels.chains import Catalogue
from ...levels.tasks import Planner
from ...scatters import counter, library, ownership, reading, stand_ins
from ...scatters.prototype_levels import PrototypeLevels
from ...scatters.reading import Scatter
from ...scatters.stand_ins import Limits
from ..report import Report
from ..situation import Situation
from .base import WithOwnObjects


@dataclass
class StandIn:
    obj: Any
    read_as: tuple[Any, ...] = ()  # while this is the same, the scatter need not be read again
    made_of: object = None  # and while this is, its nodes need not be built again
    shown: object = None
    frame: int = 0  # on which it was read


class Scatters(WithOwnObjects):
    """A scene's stand-ins go by the session uids of their originals."""

    _by_scene: dict[int, dict[int, StandIn]]

    def __init__(self) -> None:
        super().__init__(stand_ins.remove)
        self.triangles: dict[int, int] = {}

    def present(self, now: Situation, report: Report) -> None:
        table, detail = now.inventory.table, report.detail
        rows = {int(table.uids[row]): row for row in np.flatnonzero(detail.allowed & detail.is_scatter).tolist()}
        if not (rows or self._by_scene.get(now.scene.session_uid)):
            return
        own = self._intact(now.scene, len(now.context.frusta))
        # One that stayed would count as a user of its original, which the user may be about to delete.
        if gone := [own.pop(uid).obj for uid in own.keys() - rows.keys()]:
            stand_ins.delete(gone)
        drawn = {uid: row for uid, row in rows.items() if detail.is_stood_in_for[row]}
        due = [
            row
            for uid, row in drawn.items()
            if uid not in own or not (now.in_motion or own[uid].read_as == _read_as(now, row))
        ]
        if due:
            self._renew(now, own, due)
        settings, view = now.settings, stand_ins.describe(now.context, now.settings.margin, now.settings.sides_only)
        limits = Limits(
            detail.pixel_error,
            settings.off_screen_factor,
            now.modes.shadows,
            settings.max_distance,
            settings.min_pixels,
        )
        shown = limits, [values.tobytes() for values in view.values()]
        for uid, each in own.items():
            if each.shown != (wanted := shown if uid in drawn else False):
                each.shown = wanted
                stand_ins.show(each.obj, view, limits._replace(is_drawn=uid in drawn))
            if not now.in_motion or table.facts["animated"][rows[uid]]:
                stand_ins.follow_look(each.obj, table.objects[rows[uid]])
        now.view_layer.update()
        self.count(now, report)

    def count(self, now: Situation, report: Report) -> None:
        """Put into the report what the stand-ins draw: only their nodes know."""
        table, own = now.inventory.table, self._by_scene.get(now.scene.session_uid, {})
        for row in np.flatnonzero(report.detail.is_scatter & report.shown).tolist():
            uid, is_drawn = int(table.uids[row]), report.detail.is_stood_in_for[row]
            if is_drawn and uid in own and (counts := counter.read(own[uid].obj)):
                surface = measure.counts_of(table.objects[row].evaluated_get(now.view_layer.depsgraph).data)[TRIANGLES]
                report.counts[row, TRIANGLES] = surface + counts.triangles_full
                report.drawn_counts[row, TRIANGLES] = self.triangles[uid] = surface + counts.triangles_drawn
                report.instances["full"] += counts.instances_full
                report.instances["drawn"] += counts.instances_drawn
            elif known := now.inventory.measure_of(row):
                report.instances["full"] += known.node_instances
                report.instances["drawn"] += known.node_instances * bool(report.levels[row] >= 0)

    def give_back(self, view_layer: ViewLayer, changed: set[int]) -> list[int]:
        """A handler must not delete objects, so their stand-ins are only emptied."""
        own = self._by_scene.get(viewports.scene_of(view_layer).session_uid, {})
        gone = [uid for uid in changed & own.keys() if own[uid].shown and marks.exists(own[uid].obj)]
        for uid in gone:
            own[uid].shown = False
            stand_ins.show(own[uid].obj, {}, Limits(0, 0, False, 0, 0, is_drawn=False))
        return gone

    def _intact(self, scene: Scene, eyes: int) -> dict[int, StandIn]:
        """The user may have deleted, moved or hidden one of our objects."""
        own, top = self._by_scene.get(scene.session_uid), scene.collection.objects
        objects = [each.obj for each in (own or {}).values()]
        if own is None or not all(
            marks.exists(obj) and top.get(obj.name) == obj and obj.visible_get() and len(obj.data.vertices) == eyes
            for obj in objects
        ):
            stand_ins.remove([scene])
            own = self._by_scene[scene.session_uid] = {}
        return own

    def _renew(self, now: Situation, own: dict[int, StandIn], rows: list[int]) -> None:
        objects, replaced = [now.inventory.table.objects[row] for row in rows], []
        with closing(Scratch()) as scratch:
            scatters = reading.read(objects, now.view_layer, Relations(), scratch)
            for row, scatter in zip(rows, scatters, strict=True):
                old = own.get(scatter.obj.session_uid)
                levels = PrototypeLevels(scatter, now.view_layer.depsgraph, scratch, {})
                # What changes with the frame, as a swaying tree does, would need new levels on each.
                if not old or old.frame == now.scene.frame_current:
                    planner = Planner(now.view_layer.depsgraph, now.inventory.finder.catalogue, scratch, {})
                    run_to_end(planner.plan(levels.holders, for_nodes=True))
                    run_to_end(now.levels.ask_for(planner))
                is_newer = now.inventory.finder.has_new_chains
                found = levels.chains_in(Catalogue(now.levels.chains) if is_newer else now.inventory.finder.catalogue)
                found = found if now.modes.attributes else {mesh: each.for_solid() for mesh, each in found.items()}
                made_of = _outline(scatter), [(chain.key, chain.errors, chain.measured) for chain in found.values()]
                if not old or old.made_of != made_of:
                    replaced += [old.obj] if old else []
                    built = library.build(scatter.prototypes, found)
                    old = StandIn(stand_ins.make(scatter, built, now.scene, len(now.context.frusta)), made_of=made_of)
                old.read_as, old.frame = _read_as(now, row), now.scene.frame_current
                own[scatter.obj.session_uid] = old
        bpy.data.batch_remove(replaced)
        ownership.sweep()


def _read_as(now: Situation, row: int) -> tuple[Any, ...]:
    return (
        now.inventory.measure_of(row),
        now.levels.chains.version,
        now.inventory.finder.needs_version,
        now.modes.attributes,
    )


def _outline(scatter: Scatter) -> list[Any]:
    return [
        (
            each.key.tobytes(),
            leaf.path,
            leaf.matrix.tobytes(),
            [b and b.session_uid for b in (leaf.source, *leaf.materials)],
        )
        for each in scatter.prototypes
        for leaf in each.leaves
    ]
