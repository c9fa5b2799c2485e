"""Projection matrices, as OpenGL's glFrustum and glOrtho define them."""

import numpy as np

from .arrays import Array
from .errors import InputError


def perspective(left: float, right: float, bottom: float, top: float, near: float, far: float) -> Array:
    """The sides are measured on the near plane, and need not be symmetric."""
    width, height, depth = _spans(left, right, bottom, top, near, far)
    if near <= 0:
        raise InputError(f"A perspective projection needs near > 0, not {near}")
    return np.array(
        [
            [2 * near / width, 0, (right + left) / width, 0],
            [0, 2 * near / height, (top + bottom) / height, 0],
            [0, 0, -(far + near) / depth, -2 * far * near / depth],
            [0, 0, -1, 0],
        ]
    )


def orthographic(left: float, right: float, bottom: float, top: float, near: float, far: float) -> Array:
    width, height, depth = _spans(left, right, bottom, top, near, far)
    return np.array(
        [
            [2 / width, 0, 0, -(right + left) / width],
            [0, 2 / height, 0, -(top + bottom) / height],
            [0, 0, -2 / depth, -(far + near) / depth],
            [0, 0, 0, 1],
        ]
    )


def _spans(left: float, right: float, bottom: float, top: float, near: float, far: float) -> list[float]:
    pairs = {"left < right": (left, right), "bottom < top": (bottom, top), "near < far": (near, far)}
    for rule, (low, high) in pairs.items():
        if not -np.inf < low < high < np.inf:
            raise InputError(f"A projection needs finite {rule}, not {low} and {high}")
    return [high - low for low, high in pairs.values()]
