"""Find what an optimized scene draws without levels, and have those made."""

import time
from contextlib import closing
from typing import Any

import numpy as np
from bpy.types import ViewLayer

from ..blender.measure import TRIANGLES
from ..blender.scratch import Scratch
from ..jobs.progress import Steps, run_to_end
from ..levels import eligibility
from ..levels.automatic import AutomaticLevels
from ..levels.reasons import Reason
from ..levels.tasks import Planner
from ..simplify.ladder import FEWEST_TRIANGLES
from .inventory.reader import Inventory
from .inventory.versions import Input

# New levels would cure these.
_CURABLE = (None, Reason.NO_LEVELS, Reason.OUTDATED, Reason.READS_MORE)
_READER = "missing levels"


class LevelSearch:
    def __init__(self) -> None:
        self._steps: Steps | None = None
        self._last_new: dict[object, str] = {}  # the meshes that the last `finish` found new, by what shows them

    def finish(self, view_layer: ViewLayer, inventory: Inventory, levels: AutomaticLevels) -> None:
        """Make them now. A mesh that a script changes before every update waits until it holds still."""
        self.stop()
        objects, before, self._last_new = _lacking(inventory), self._last_new, {}
        is_waiting = False
        if objects or levels.count_due:
            with closing(Scratch()) as copies:
                planner = Planner(view_layer.depsgraph, inventory.finder.catalogue, copies, {})
                run_to_end(planner.plan(objects, with_characters=True))
                for task in (order.task for order in levels.due(planner)):
                    self._last_new[task.holders] = task.key
                    if before.get(task.holders, task.key) != task.key:
                        is_waiting = True
                        del planner.tasks[task.key]
                run_to_end(levels.make_now(planner))
        if not is_waiting:
            inventory.versions.see(_READER)

    def go_on(self, view_layer: ViewLayer, inventory: Inventory, levels: AutomaticLevels, seconds: float) -> bool:
        """Search for about so long, and return whether there is more. The scene must not change, or call `stop`."""
        self._steps = self._steps or _search(view_layer, inventory, levels)
        deadline = time.monotonic() + seconds
        for _ in self._steps:
            levels.put_aside()
            if time.monotonic() > deadline:
                return True
        self._steps = None
        return False

    def stop(self) -> None:
        if self._steps:
            self._steps.close()
        self._steps = None


def _search(view_layer: ViewLayer, inventory: Inventory, levels: AutomaticLevels) -> Steps:
    if objects := _lacking(inventory):
        with closing(Scratch()) as copies:
            planner = Planner(view_layer.depsgraph, inventory.finder.catalogue, copies, {})
            yield from planner.plan(objects, with_characters=True)
            yield from levels.ask_for(planner)
    inventory.versions.see(_READER)


def _lacking(inventory: Inventory) -> list[Any]:
    """The objects and the sources of parts that have no chain, and have been read since the last search."""
    table, measures, visibility = inventory.table, inventory.measures, inventory.visibility
    versions = inventory.versions
    if not versions.has_changed(_READER, Input.GEOMETRY, Input.LAYOUTS):
        return []
    rows = (measures.chains < 0) & (measures.counts[:, TRIANGLES] > FEWEST_TRIANGLES) & (table.meshes != 0)
    rows &= visibility.shown & visibility.in_scope & ~(visibility.edited | measures.is_scatter | table.culls_itself)
    rows &= measures.changed_at > versions.seen_at(_READER)
    found = [table.objects[row] for row in np.flatnonzero(rows).tolist() if measures.reasons[row] in _CURABLE]
    if versions.has_changed(_READER, Input.LAYOUTS):
        shapes = inventory.parts().layouts.shapes
        found += [each.source for each in shapes if each.triangles > FEWEST_TRIANGLES and each.reason in _CURABLE[1:]]
    found = [obj for obj in dict.fromkeys(found) if not eligibility.of_surface(obj)]
    posed = np.flatnonzero(rows & measures.is_character).tolist()
    return found + [table.objects[row] for row in posed if measures.characters[row].lacks_chain]
