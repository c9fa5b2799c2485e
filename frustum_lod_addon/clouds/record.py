"""What a streamed cloud stores on its mesh: where its file is, and how the file's coordinates become the object's."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ..blender import bulk, marks, measure, stored
from ..core import InputError
from ..core.arrays import Array, transform
from ..points import stream


def meshes() -> list[Any]:
    return [mesh for mesh in bpy.data.meshes if mesh.get(marks.CLOUD)]


def create(mesh: Mesh, path: Path, anchor: Array, units: Array) -> None:
    """`anchor` is the object's origin in the file's coordinates, and `units` the length of each axis's unit."""
    mesh[marks.CLOUD] = {"format": stored.FORMAT, "anchor": anchor.tolist(), "units": units.tolist(), "shown": ""}
    point_to(mesh, path)


def point_to(mesh: Mesh, path: Path) -> None:
    opened = stream.of(path)
    bounds = transform(to_object(mesh), opened.tree.bounds[0])
    mesh[marks.CLOUD].update({"path": str(path), "absolute": str(path), "shown": ""})
    # A float, since whole numbers in a record have 32 bits.
    mesh[marks.CLOUD].update({"count": float(opened.count), "bounds": bounds.ravel().tolist()})


def to_object(mesh: Mesh) -> Array:
    units, anchor = (np.array(mesh[marks.CLOUD][name]) for name in ("units", "anchor"))
    matrix = np.diag([*units, 1])
    matrix[:3, 3] = -anchor * units
    return matrix


def bounds(mesh: Mesh) -> Array:
    return np.reshape(mesh[marks.CLOUD]["bounds"], (2, 3))


def count(mesh: Mesh) -> int:
    return int(mesh[marks.CLOUD]["count"])


def path_of(mesh: Mesh) -> Path:
    """Where the index is. The relative path follows a moved project, and the absolute one an appended cloud."""
    record = mesh[marks.CLOUD]
    relative = Path(os.path.normpath(bpy.path.abspath(record["path"], library=mesh.library)))
    return next((path for path in (relative, Path(record["absolute"])) if path.is_file()), relative)


def stream_of(mesh: Mesh) -> stream.Stream:
    if mesh[marks.CLOUD]["format"] > stored.FORMAT:
        raise InputError(f'Cloud "{mesh.name}" was saved by a newer Frustum LOD: update the extension')
    return stream.of(path_of(mesh))


def store_path(mesh: Mesh, path: Path, blend: str) -> None:
    """Store the index's path relative to the file `blend`. Blender does not remap paths in custom properties."""
    if mesh.library is None:
        mesh[marks.CLOUD]["path"] = mesh[marks.CLOUD]["absolute"] = str(path)
        if blend:
            with suppress(ValueError):  # on another drive
                mesh[marks.CLOUD]["path"] = "//" + Path(os.path.relpath(path, Path(blend).parent)).as_posix()


def measure_whole(obj: Object) -> measure.Measure:
    """Measure the cloud's whole file, not what is loaded. A further modifier could move the points anywhere."""
    known = len(obj.modifiers) <= 1
    return measure.Measure(
        bounds(bulk.mesh_of(obj)) if known else measure.UNKNOWN, np.array([0, count(bulk.mesh_of(obj))])
    )
