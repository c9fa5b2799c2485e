"""What a pixel of a few samples would hold with more.

A few samples are often black or too bright, where a view transform is flat and would hide a change, such as a lost
glint. So they stand for one part of a pixel, and the light of its other parts is guessed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Array


def other_light(before: Sequence[Array], after: Sequence[Array], samples: int, white: float) -> Array:
    """Of two pictures, each by two seeds with so many samples. The guess errs dark: nothing would show on white."""
    means = ((own[0] + own[-1]) / 2 for own in (before, after))
    near = np.minimum(*((around(each, np.add) - each) / 8 for each in means))
    # Beside something bright, a dark pixel must go by its own samples. The neighbours count as one more.
    own = sum(np.minimum(a, b) + np.abs(b - a).clip(max=white) / 2 for a, b in zip(before, after, strict=True))
    return np.minimum(near, (samples * own + near.clip(max=white)) / (samples * len(before) + 1))


def around(values: Array, combine: Any) -> Array:
    """Each pixel, combined with its eight neighbours."""
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
