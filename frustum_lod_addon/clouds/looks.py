"""A cloud's settings, as the filter and the style that `points` takes."""

from typing import Any

import numpy as np
from bpy.types import Mesh, Object

from ..blender import marks, measure
from ..points.filters import Filter
from ..points.styling import Style
from ..points.survey import Survey
from . import record


def settings_of(mesh: Mesh) -> Any:
    return marks.settings_on(mesh).frustum_lod_cloud


def filter_of(mesh: Mesh, obj: Object | None) -> Filter:
    """`obj` shows the mesh, and so gives the crop box its place among the points."""
    settings = settings_of(mesh)
    hidden = tuple(item.number for item in settings.classes if not item.show)
    if not (obj and (crop := settings.crop)):
        return Filter(hidden)
    low, high = np.outer((-1, 1), [crop.empty_display_size] * 3) if crop.type == "EMPTY" else measure.own_bounds(crop)
    box = np.diag([*(high - low) / 2, 1])
    box[:3, 3] = (high + low) / 2
    # Moving the cloud with its box then leaves the filter, and all that was loaded through it, as it is.
    is_child = crop.parent == obj and crop.parent_type == "OBJECT" and not crop.constraints
    place = crop.matrix_parent_inverse @ crop.matrix_basis if is_child else crop.matrix_world
    own = np.identity(4) if is_child else obj.matrix_world
    matrix = np.linalg.pinv(np.array(place) @ box) @ np.array(own) @ record.to_object(mesh)
    return Filter(hidden, tuple(matrix.ravel().tolist()))


def style_of(mesh: Mesh, opened: Survey) -> Style:
    settings = settings_of(mesh)
    colour_by = "HEIGHT" if settings.colour_by == "RGB" and not opened.has_colour else settings.colour_by
    if colour_by == "INTENSITY":
        chosen, usual = settings.intensity_range, opened.intensities
    else:
        chosen, usual = settings.height_range, opened.usual_bounds[:, 2]
    low, high = map(float, chosen if any(chosen) else usual)
    return Style(colour_by, settings.point_size, (low, high))
