"""The culled objects that are quicker to draw than to hold back, while the view may move at any moment.

Bringing back one that has no stand-in has Blender rebuild its relations, and send its mesh to the card again.
"""

import numpy as np

from ..blender.measure import TRIANGLES
from ..core import OUTSIDE
from ..core.arrays import Array
from .detail import Detail
from .governor import TO_RESUME
from .sighting import Sighting
from .situation import Situation

# Measured from 800 to 40,000 objects. It is Blender's own work, so no card changes it.
_REBUILD_SECONDS_PER_OBJECT = 5e-5


def choose(now: Situation, seen: Sighting, detail: Detail) -> Array:
    """A mask of the objects."""
    visibility, objects = now.inventory.visibility, slice(len(detail.allowed))
    culled = seen.culled[objects] & now.inventory.table.is_still & ~detail.allowed & visibility.shown & detail.many
    # A card skips the triangles of what is off screen by itself, so only those behind walls can repay a rebuild.
    occluded = culled & (seen.states[objects] != OUTSIDE)
    saving = now.governor.times.of_more(0, int(occluded @ now.inventory.measures.counts[:, TRIANGLES]))
    cost = _REBUILD_SECONDS_PER_OBJECT * np.count_nonzero(visibility.shown)
    are_held = (occluded & (visibility.hidden | visibility.disabled)).any()
    return culled & ~(occluded & (saving > cost * (1 if are_held else TO_RESUME)))
