"""Probes of the source. One that does not fit in memory is rendered a group of originals at a time."""

from collections import defaultdict

import numpy as np

from ..bake.draft import Draft
from ..core.arrays import Array
from ..jobs import memory

# Each costs a probe, and adds its noise.
_MOST_GROUPS = 32


def stages(draft: Draft, steps: Array, crashes: int) -> list[Array]:
    """Steps whose renders, less those of `steps` for all but one of them, add up to that of the source.

    Each crash has shown that half as much fits as was thought.
    """
    sizes, numbers = draft.sizes(), np.arange(len(steps))
    more = sizes - sizes[numbers, steps][:, None]
    extra = more[:, 0].clip(min=0)
    room = min(memory.available() - draft.bytes_whole() + extra.sum(), extra.sum()) / 2**crashes
    if room >= extra.sum():
        return [0 * steps]
    # What is on one object stays together, since a mesh and its images bear on one another.
    by_object, groups = defaultdict(list), [np.zeros(len(steps), bool)]
    for number in np.flatnonzero(steps):
        by_object[draft.changes[number].rows[:1].tobytes()].append(number)
    room = max(room, extra.sum() / _MOST_GROUPS)
    for own in by_object.values():
        for together in [own] if extra[own].sum() <= room else [[each] for each in own]:
            if groups[-1].any() and extra[groups[-1]].sum() + extra[together].sum() > room:
                groups.append(np.zeros(len(steps), bool))
            groups[-1][together] = True
    # One that does not fit even alone is as fine as it can be.
    finest = (more <= room).argmax(axis=1) if crashes else 0 * steps
    return [np.where(group, finest, steps) for group in groups]
