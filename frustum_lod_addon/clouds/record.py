"""What a streamed cloud stores on its mesh: where its file is, and how the file's coordinates become the object's."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ..blender import bulk, marks, measure, stored
from ..core import InputError
from ..core.arrays import Array, transform
from ..points import survey
from ..points.remote import Place, Url, place_of, text_of
from . import online


@dataclass(frozen=True)
class System:
    """The reference system, as the indexing process has described it."""

    wkt: str = ""  # of the COPC files
    name: str = ""
    is_on_earth: bool = False
    converted_from: str = ""  # the WKT of the survey's own files, if those were reprojected
    survey_name: str = ""
    unit: str = ""  # of the survey's own files


def meshes() -> list[Any]:
    return [mesh for mesh in bpy.data.meshes if mesh.get(marks.CLOUD)]


def create(mesh: Mesh, paths: Sequence[Place], anchor: Array, units: Array, system: System) -> None:
    """`anchor` is the object's origin in the files' coordinates, and `units` the length of each axis's unit."""
    mesh[marks.CLOUD] = {"format": stored.FORMAT, "anchor": anchor.tolist(), "units": units.tolist(), "shown": ""}
    mesh[marks.CLOUD]["system"] = asdict(system)
    point_to(mesh, paths)


def point_to(mesh: Mesh, paths: Sequence[Any]) -> None:
    opened, first = survey.of(*paths), paths[0]
    bounds = transform(to_object(mesh), opened.bounds)
    mesh[marks.CLOUD].update({"path": text_of(first), "absolute": text_of(first), "shown": ""})
    ways = (text_of(path) if isinstance(path, Url) else _way_to(path, first.parent) or str(path) for path in paths[1:])
    mesh[marks.CLOUD]["tiles"] = json.dumps(list(ways))
    # A float, since whole numbers in a record have 32 bits.
    mesh[marks.CLOUD].update({"count": float(opened.count), "bounds": bounds.ravel().tolist()})


def system_of(mesh: Mesh) -> System | None:
    """None for a cloud of format 1."""
    found = mesh[marks.CLOUD].get("system")
    return System(**found.to_dict()) if found and mesh[marks.CLOUD]["format"] <= stored.FORMAT else None


def anchor_of(mesh: Mesh) -> Array:
    """The object's origin, in survey coordinates but the scene's unit."""
    return -to_object(mesh)[:3, 3]


def to_object(mesh: Mesh) -> Array:
    units, anchor = (np.array(mesh[marks.CLOUD][name]) for name in ("units", "anchor"))
    matrix = np.diag([*units, 1])
    matrix[:3, 3] = -anchor * units
    return matrix


def bounds(mesh: Mesh) -> Array:
    return np.reshape(mesh[marks.CLOUD]["bounds"], (2, 3))


def count(mesh: Mesh) -> int:
    return int(mesh[marks.CLOUD]["count"])


def paths_of(mesh: Mesh) -> list[Place]:
    """Where the COPC files are. The relative path follows a moved project, and the absolute one an appended cloud."""
    record = mesh[marks.CLOUD]
    if isinstance(place_of(record["absolute"]), Url):
        return list(map(place_of, [record["absolute"], *json.loads(record["tiles"])]))
    relative = Path(os.path.normpath(bpy.path.abspath(record["path"], library=mesh.library)))
    first = next((path for path in (relative, Path(record["absolute"])) if path.is_file()), relative)
    return [first, *(first.parent / name for name in json.loads(record.get("tiles", "[]")))]


def survey_of(mesh: Mesh, may_wait: bool = False) -> survey.Survey:
    """Unless it `may_wait` for a server, it raises `NotFetched` until that has answered."""
    if mesh[marks.CLOUD]["format"] > stored.FORMAT:
        raise InputError(f'Cloud "{mesh.name}" was saved by a newer Frustum LOD: update the extension')
    online.follow()
    return (survey.of if may_wait else survey.without_waiting)(*paths_of(mesh))


def store_path(mesh: Mesh, path: Place, blend: str) -> None:
    """Store the first file's path relative to the file `blend`. Blender does not remap paths in custom properties."""
    if mesh.library is None and isinstance(path, Path):
        mesh[marks.CLOUD]["path"] = mesh[marks.CLOUD]["absolute"] = str(path)
        if blend and (way := _way_to(path, Path(blend).parent)):
            mesh[marks.CLOUD]["path"] = f"//{way}"


def _way_to(path: Path, folder: Path) -> str | None:
    """None if it is on another drive or share."""
    with suppress(ValueError):
        return Path(os.path.relpath(path, folder)).as_posix()
    return None


def measure_whole(obj: Object) -> measure.Measure:
    """Measure the cloud's whole file, not what is loaded. A further modifier could move the points anywhere."""
    known = len(obj.modifiers) <= 1
    return measure.Measure(
        bounds(bulk.mesh_of(obj)) if known else measure.UNKNOWN, np.array([0, count(bulk.mesh_of(obj))])
    )
