"""The legend of a cloud that is coloured by height or intensity."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import blf
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..clouds import looks, record
from ..core import InputError
from ..points.styling import RAMPS

_WIDTH, _HEIGHT = 12, 110


def draw(context: Any, clouds: Sequence[Any], left: float, bottom: float) -> None:
    """For the active cloud, or else the first."""
    if cloud := context.object if context.object in clouds else next(iter(clouds), None):
        with suppress(InputError):
            style = looks.style_of(cloud.data, record.survey_of(cloud.data))
            if style.colour_by in RAMPS:
                _draw(style.colour_by, style.span, left, bottom, context.preferences.system.ui_scale)


def _draw(colour_by: str, span: tuple[float, float], left: float, bottom: float, scale: float) -> None:
    stops, right, top = RAMPS[colour_by], left + _WIDTH * scale, bottom + _HEIGHT * scale
    corners = [(x, y) for y in np.linspace(bottom, top, len(stops)).tolist() for x in (left, right)]
    colours = [(*stop, 1) for stop in stops for _ in range(2)]
    shader = gpu.shader.from_builtin("SMOOTH_COLOR")
    batch_for_shader(shader, "TRI_STRIP", {"pos": corners, "color": colours}).draw(shader)
    for share in (0, 0.5, 1):
        blf.position(0, right + 6 * scale, bottom + share * (_HEIGHT - 9) * scale, 0)
        blf.draw(0, f"{np.interp(share, (0, 1), span):,.{2 * (colour_by == 'HEIGHT')}f}")
    blf.position(0, left, top + 7 * scale, 0)
    blf.draw(0, colour_by.title())
