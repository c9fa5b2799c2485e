"""The colours of states and levels, as sRGB."""

import numpy as np

from .arrays import Array

STATES = np.array([(0.90, 0.25, 0.22), (0.98, 0.80, 0.20), (0.30, 0.85, 0.40)])
CULLED = (0.45, 0.45, 0.48)
LEVELS = np.array([(0.20, 0.50, 1.00), (0.10, 0.78, 0.75), (0.50, 0.85, 0.25), (0.98, 0.82, 0.20), (1.00, 0.48, 0.15)])


def of_levels(levels: Array) -> Array:
    return np.where(levels[:, None] < 0, CULLED, LEVELS[np.clip(levels, 0, len(LEVELS) - 1)])


def to_linear(colours: Array) -> Array:
    return np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)


def to_srgb(colours: Array) -> Array:
    colours = colours.clip(0, 1)
    return np.where(colours <= 0.0031308, colours * 12.92, 1.055 * colours ** (1 / 2.4) - 0.055)
