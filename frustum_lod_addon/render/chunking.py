"""Choose the length of chunks. Each is probed by itself, so more of them must save much memory."""

import math
from typing import Any

from ..bake.draft import Draft
from ..jobs.progress import silent
from . import first_guess

_SHORTEST = 24
# Halving the chunks must leave no more than this share of the heaviest's memory, and save so many bytes.
_WORTH_SHARE, _WORTH_BYTES = 0.75, 32 << 20


def may_pay(scene: Any, frames: range) -> bool:
    return len(frames) >= 2 * _SHORTEST and not scene.render.is_movie_format


def best_length(draft: Draft) -> int | None:
    """By the first guess for the whole shot. None for one file."""
    first_guess.measure(draft, silent)
    count = len(draft.study.shot.frames)

    def heaviest(length: int) -> float:
        spans = (slice(start, start + length) for start in range(0, count, length))
        return max(draft.bytes_at(first_guess.for_frames(draft, span)) for span in spans)

    best, least, length = None, heaviest(count), count
    while (length := math.ceil(length / 2)) >= _SHORTEST:
        if (size := heaviest(length)) < min(_WORTH_SHARE * least, least - _WORTH_BYTES):
            best, least = length, size
    return best
