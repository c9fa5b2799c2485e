"""What a streamed cloud stores on its mesh: where its file is, and how the file's coordinates become the object's."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core import InputError
from ...core.arrays import Array, transform
from ...points import stream
from .. import stored

RECORD = "_frustum_lod_cloud"


def is_cloud(obj: Any) -> bool:
    return obj.type == "MESH" and RECORD in obj.data


def meshes() -> list[Any]:
    return [mesh for mesh in bpy.data.meshes if mesh.get(RECORD)]


def create(mesh: Any, path: Path, anchor: Array, units: Array) -> None:
    """`anchor` is the object's origin in the file's coordinates, and `units` the length of each axis's unit."""
    mesh[RECORD] = {"format": stored.FORMAT, "anchor": anchor.tolist(), "units": units.tolist(), "shown": ""}
    point_to(mesh, path)


def point_to(mesh: Any, path: Path) -> None:
    opened = stream.of(path)
    bounds = transform(to_object(mesh), opened.tree.bounds[0])
    mesh[RECORD].update({"path": str(path), "absolute": str(path), "shown": ""})
    # A float, since whole numbers in a record have 32 bits.
    mesh[RECORD].update({"count": float(opened.count), "bounds": bounds.ravel().tolist()})


def to_object(mesh: Any) -> Array:
    units, anchor = (np.array(mesh[RECORD][name]) for name in ("units", "anchor"))
    matrix = np.diag([*units, 1])
    matrix[:3, 3] = -anchor * units
    return matrix


def bounds(mesh: Any) -> Array:
    return np.reshape(mesh[RECORD]["bounds"], (2, 3))


def count(mesh: Any) -> int:
    return int(mesh[RECORD]["count"])


def path_of(mesh: Any) -> Path:
    """The relative path follows a project that has moved. The absolute one serves a cloud that was appended."""
    record = mesh[RECORD]
    relative = Path(os.path.normpath(bpy.path.abspath(record["path"], library=mesh.library)))
    return next((path for path in (relative, Path(record["absolute"])) if path.is_file()), relative)


def stream_of(mesh: Any) -> stream.Stream:
    if mesh[RECORD]["format"] > stored.FORMAT:
        raise InputError(f'Cloud "{mesh.name}" was saved by a newer Frustum LOD: update the extension')
    return stream.of(path_of(mesh))


def store_path(mesh: Any, path: Path, blend: str) -> None:
    """As the file `blend` should hold it. Blender does not remap paths in custom properties."""
    if mesh.library is None:
        mesh[RECORD]["path"] = mesh[RECORD]["absolute"] = str(path)
        if blend:
            with suppress(ValueError):  # on another drive
                mesh[RECORD]["path"] = "//" + Path(os.path.relpath(path, Path(blend).parent)).as_posix()
