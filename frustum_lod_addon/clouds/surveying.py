"""From a cloud in a scene back to its survey: the coordinates of a point, and an export."""

from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import bulk, marks
from ..core import InputError
from ..core.arrays import Array, transform
from ..jobs.processes import Job
from ..points import remote, tasks
from . import looks, record

EXPORT_SUFFIXES = (".laz", ".las", ".ply")
_DECIMALS_OF_DEGREES = 9


def start_export(obj: Object, target: Path) -> Job:
    """Its result is the number of points."""
    if not marks.is_cloud(obj):
        raise InputError(f'"{obj.name}" is not a streamed cloud')
    if target.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{target}: the name of an export must end in {', '.join(EXPORT_SUFFIXES)}")
    mesh = bulk.mesh_of(obj)
    paths = [remote.text_of(file.path) for file in record.survey_of(mesh, may_wait=True).files]
    shown = vars(looks.filter_of(mesh, obj))
    return tasks.start("export", paths=paths, target=str(target.absolute()), **shown, **_systems(obj))


def coordinates_of(obj: Object, position: Array) -> str:
    """Of a point in the object's space, as the survey's own files have them."""
    mesh = bulk.mesh_of(obj)
    place = transform(np.linalg.inv(record.to_object(mesh)), position.astype(np.float64))
    scales = record.survey_of(mesh).files[0].header.scales
    decimals = np.ceil(-np.log10(scales) - 1e-9).clip(2, 4).astype(int).tolist()
    if (system := record.system_of(mesh)) and system.converted_from:
        place = tasks.start("convert", place=place.tolist(), **_systems(obj)).result()
        decimals[:2] = [_DECIMALS_OF_DEGREES] * 2 if system.unit.startswith("degree") else decimals[:2]
    return ", ".join(f"{value:.{places}f}" for value, places in zip(place, decimals, strict=True))


def _systems(obj: Object) -> dict[str, Any]:
    system = record.system_of(bulk.mesh_of(obj)) or record.System()
    return {"system": system.wkt, "converted_from": system.converted_from}
