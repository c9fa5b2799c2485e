"""Bring point files, and points that are already in a scene, in as streamed clouds."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene

from ..blender import attributes, bulk, lock_interface, marks, origin, stored
from ..blender.settings import stamp_format
from ..core import InputError
from ..jobs import workspace
from ..jobs.progress import Progress, silent
from ..points import indexing, readers, reference, stream, styling
from . import display, record, streaming

UNITS = {"AUTO": None, "METRES": 1.0, "FEET": reference.FOOT, "US_FEET": reference.US_FOOT}


class Indexing:
    """The index of some files. Another process makes it, if they have none."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self.sources = indexing.sources_among([Path(bpy.path.abspath(os.fspath(path))) for path in paths])
        self.path, ready = indexing.place_for(self.sources, cache_folder())
        self.job = None if ready else indexing.start(self.sources, self.path)

    def result(self, progress: Progress = silent) -> Path:
        """Wait for the index, check that a scene can hold it, and return its path."""
        if self.job:
            self.job.result(progress)
        system = stream.of(self.path).file.reference
        with readers.blaming(self.sources[0]):
            system.require_lengths()
        return self.path


def cache_folder() -> Path:
    return Path(bpy.utils.user_resource("DATAFILES", path="frustum_lod_indexes"))


def check_unit(unit: str) -> None:
    if unit not in UNITS:
        raise InputError(f"The unit must be one of {', '.join(UNITS)}, not {unit!r}")


def add(scene: Scene, index: Indexing, unit: str) -> Any:
    path = index.result()
    stamp_format(scene)
    opened = stream.of(path)
    across, up = (1.0, 1.0) if origin.is_georeferenced(scene) else opened.file.reference.metres
    units = np.array([across, across, up]) if UNITS[unit] is None else np.full(3, UNITS[unit])
    zero, scale = origin.settle(scene, opened.anchor * units), origin.map_scale(scene)
    # Whole numbers are exact in float32, and the anchor takes up the rest. A cloud around the origin stays on it.
    location = np.round((opened.anchor * units - zero) / scale).astype(np.float32)
    if np.abs(location).max() * scale <= np.ptp(opened.usual_bounds * units, axis=0).max():
        location[:] = 0
    names = [source.name.removesuffix(source.suffix).removesuffix(".copc") for source in index.sources]
    name = os.path.commonprefix(names).rstrip(" _-.") or index.sources[0].parent.name  # noqa: RUF071
    obj = _new_cloud(scene, name, path, (location.astype(np.float64) * scale + zero) / units, units / scale)
    obj.location = location
    (bpy.context.collection if bpy.context.scene == scene else scene.collection).objects.link(obj)
    return obj


def locate(mesh: Mesh, index: Indexing) -> None:
    record.point_to(mesh, index.result())
    streaming.show_previews([mesh])


def check_convertible(obj: Object) -> None:
    if marks.is_cloud(obj):
        raise InputError(f'"{obj.name}" is a streamed cloud already')
    is_bare = obj.type == "POINTCLOUD" or (obj.type == "MESH" and not obj.data.edges)
    if not (is_bare and len(bulk.positions(obj.data))):
        raise InputError(f'"{obj.name}" is not a point cloud, or a mesh of vertices alone')
    if not (stored.is_local(obj) and obj.users_scene):
        raise InputError(f'"{obj.name}" is linked from a library, or is in no scene')


def export(obj: Object) -> Indexing:
    """The object's points, as a file beside the .blend, or in the cache while that has no folder."""
    records = _records_of(obj.data)
    folder = Path(bpy.data.filepath).parent
    folder = folder if bpy.data.filepath and workspace.is_writable(folder) else cache_folder()
    path = folder / f"{bpy.path.clean_name(obj.name)}-{hashlib.sha256(records.data).hexdigest()[:8]}.ply"
    if not path.exists():
        properties = [f"property float {name}" for name in records.dtype.names or ()]
        header = [
            "ply",
            "format binary_little_endian 1.0",
            f"element vertex {len(records)}",
            *properties,
            "end_header\n",
        ]
        with workspace.beside(path) as scratch:
            with (scratch / "points").open("wb") as file:
                file.writelines(["\n".join(header).encode(), records.data])
            (scratch / "points").replace(path)
    return Indexing([path])


def replace(original: Any, index: Indexing) -> Any:
    """A streamed cloud in the original's place. The original stays, disabled in viewports and renders."""
    path = index.result()
    obj = _new_cloud(original.users_scene[0], f"{original.name} Streamed", path, np.zeros(3), np.ones(3))
    obj.parent, obj.matrix_parent_inverse = original.parent, original.matrix_parent_inverse
    obj.matrix_basis = original.matrix_basis
    for collection in original.users_collection:
        collection.objects.link(obj)
    original.hide_viewport = original.hide_render = True
    return obj


def _new_cloud(scene: Scene, name: str, path: Path, anchor: Any, units: Any) -> Any:
    stamp_format(scene)
    opened = stream.of(path)
    mesh: Any = bpy.data.meshes.new(name)
    record.create(mesh, path, anchor, units)
    mesh.frustum_lod_cloud.colour_by = styling.default_colouring(opened)
    for number in opened.classes.tolist():
        mesh.frustum_lod_cloud.classes.add().number = number
    obj = bpy.data.objects.new(name, mesh)
    display.set_up(obj)
    display.follow_material(obj)
    streaming.show_previews([mesh])
    lock_interface.require(scene)
    return obj


def _records_of(data: Any) -> Any:
    columns = dict(zip("xyz", bulk.positions(data).T, strict=True))
    for attribute in (each for each in data.attributes if each.domain == "POINT"):
        name, kind = attribute.name.lower().removeprefix("scalar_"), attribute.data_type
        if kind in ("FLOAT_COLOR", "BYTE_COLOR") and "red" not in columns:
            colours = bulk.read(attribute.data, "color_srgb", np.float32, 4).clip(0, 1)
            columns |= zip(("red", "green", "blue"), colours.T, strict=False)
        elif kind == "FLOAT_VECTOR" and name in ("normal", "normals"):
            columns |= zip(("nx", "ny", "nz"), attributes.read(attribute).T, strict=True)
        elif kind in ("FLOAT", "INT") and name in ("intensity", "classification"):
            columns[name] = attributes.read(attribute)
    return np.rec.fromarrays(list(columns.values()), dtype=[(name, "<f4") for name in columns])
