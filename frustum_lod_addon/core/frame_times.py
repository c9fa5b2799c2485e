"""How long a frame takes on this machine, learned from the frames that are seen."""

from collections import deque

import numpy as np

# The seconds of an empty frame, of an object and of a triangle in view, until frames say otherwise. An object
# costs the same either way, since that is Blender's own work.
ON_A_CARD, IN_SOFTWARE = (4e-3, 5e-6, 2e-9), (0.2, 5e-6, 5e-7)
# How far a frame's time strays, and how far those guesses may be off, as shares.
_NOISE, _DOUBT = 0.2, 1.0
_FRAMES, _LEAST_FACTOR = 64, 0.05


class FrameTimes:
    def __init__(self, guess: tuple[float, float, float]) -> None:
        self._guess = self._rates = np.array(guess)
        self._frames: deque[tuple[float, ...]] = deque(maxlen=_FRAMES)

    @property
    def count(self) -> int:
        return len(self._frames)

    def note(self, seconds: float, objects: int, triangles: int) -> None:
        """Least squares of the relative errors, so a frame that something else has held up counts for little."""
        self._frames.append((1 / seconds, objects / seconds, triangles / seconds))
        rows = np.r_[np.array(self._frames) * self._guess / _NOISE, np.identity(3) / _DOUBT]
        wanted = np.r_[np.full(self.count, 1 / _NOISE), np.full(3, 1 / _DOUBT)]
        self._rates = self._guess * np.linalg.lstsq(rows, wanted, rcond=None)[0].clip(min=_LEAST_FACTOR)

    def of_frame(self, objects: int, triangles: int) -> float:
        return float(self._rates[0]) + self.of_more(objects, triangles)

    def of_more(self, objects: int, triangles: int) -> float:
        return float(self._rates[1:] @ (objects, triangles))
