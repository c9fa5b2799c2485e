"""Objects that are about to come into view are drawn already.

Bringing back one object that has no stand-in has Blender rebuild its relations, which takes about twice as long as
drawing the whole scene's objects. So they come back in batches, and the frames in between need no write.
"""

import numpy as np

from ..blender.measure import TRIANGLES
from ..core import OUTSIDE, sight
from ..core.arrays import Array
from .detail import Detail
from .sighting import Sighting
from .situation import Situation

# The reserve may take as long to draw as this share of the scene's objects. That is near the least total for a turn of
# a degree or two a frame, and the total is flat around it.
_SHARE = 1 / 4
# It is chosen anew once the objects that have left the view have made it this many times as large.
_GROWTH = 2


def choose(now: Situation, seen: Sighting, detail: Detail) -> Array:
    """A mask of the culled objects that are drawn all the same."""
    visibility, objects = now.inventory.visibility, slice(len(detail.allowed))
    plain = now.inventory.table.is_still & ~detail.allowed & visibility.shown
    culled, held = plain & seen.culled[objects], visibility.hidden | visibility.disabled
    if not (detail.many and culled.any()):
        return np.zeros_like(plain)
    times = now.governor.times
    triangles = now.inventory.measures.counts[:, TRIANGLES] * (seen.states[objects] != OUTSIDE)
    seconds = times.of_more(1, 0) + times.of_more(0, 1) * triangles
    allowance = _SHARE * times.of_more(int(np.count_nonzero(visibility.shown)), 0)
    if not (plain & held & ~culled).any() and seconds[culled & ~held].sum() <= _GROWTH * allowance:
        return culled & ~held
    rows, found = np.flatnonzero(culled), np.zeros_like(plain)
    boxes = seen.parts.boxes
    in_view = boxes[np.flatnonzero(visibility.shown & ~seen.culled[objects] & (seen.states[objects] != OUTSIDE))]
    rows = rows[np.argsort(sight.turns_to(now.context, boxes[rows], in_view), kind="stable")]
    found[rows[np.cumsum(seconds[rows]) <= allowance]] = True
    return found
