"""Bring point files, and points that are already in a scene, in as streamed clouds."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene

from ..blender import arguments, attributes, bulk, lock_interface, marks, origin, stored, user_folders, versions
from ..blender.settings import stamp_format
from ..core import InputError, palette
from ..jobs import workspace
from ..points import copc, indexes, remote, styling, survey, tasks
from ..points.options import Options
from . import display, online, placement, record, streaming

_AS_THEY_SAY = Options()


class Indexing:
    """The COPC files that stream some point files. Another process finds or makes them, in the system `beside`."""

    def __init__(
        self,
        paths: Sequence[Any],
        options: Options = _AS_THEY_SAY,
        beside: str = "",
        is_map: bool = False,
    ) -> None:
        online.follow()
        self.given: list[Any] = arguments.places(paths)
        self.sources, self.options = indexes.sources_among(self.given), options
        request = {
            "paths": list(map(remote.text_of, self.sources)),
            "options": vars(options),
            "cache": str(cache_folder()),
        }
        self.job = tasks.start("prepare", **request, beside=beside, is_map=is_map)

    @classmethod
    def for_scene(cls, scene: Scene, paths: Sequence[Any], options: Options) -> "Indexing":
        return cls(paths, options, placement.scene_system(scene), origin.is_georeferenced(scene))

    def result(self) -> tuple[list[Any], record.System]:
        """Wait for the files."""
        found = self.job.result()
        return list(map(remote.place_of, found["paths"])), record.System(**found["system"])


def cache_folder() -> Path:
    return user_folders.of("indexes")


def add(scene: Scene, index: Indexing) -> Any:
    (paths, system), found = index.result(), index.job.result()
    stamp_format(scene)
    opened, (across, up) = survey.of(*paths), found["metres"]
    # BlenderGIS works in the unit of its system.
    is_mapped = origin.is_georeferenced(scene) and index.options.unit == "AUTO"
    units = np.array([across, across, up]) / (across if is_mapped else 1)
    zero, is_apart = placement.origin_for(scene, opened.anchor * units, system.is_on_earth, found["lines_up"])
    scale = origin.map_scale(scene)
    # Whole numbers are exact in float32, and the anchor takes up the rest. A cloud around the origin stays on it.
    location = np.round((opened.anchor * units - zero) / scale).astype(np.float32)
    if np.abs(location).max() * scale <= np.ptp(opened.usual_bounds * units, axis=0).max():
        location[:] = 0
    anchor = (location.astype(np.float64) * scale + zero) / units
    obj = _new_cloud(scene, _name_of(index), paths, anchor, units / scale, system)
    obj.location, obj.data[marks.CLOUD]["options"] = location, json.dumps(vars(index.options))
    origin.store(obj, zero)
    if is_apart:
        origin.set_apart(obj)
    (bpy.context.collection if bpy.context.scene == scene else scene.collection).objects.link(obj)
    return obj


def _name_of(index: Indexing) -> str:
    if isinstance(url := index.given[0], remote.Url):
        folder = url.beside("").address.partition("?")[0].rstrip("/").rpartition("/")[2]
        name = folder if url.name == "ept.json" else url.name
        return name.removesuffix(".laz").removesuffix(".copc")
    if len(index.given) == 1 and index.given[0].is_dir():
        return index.given[0].resolve().name
    names = [source.name.removesuffix(source.suffix).removesuffix(".copc") for source in index.sources]
    return os.path.commonprefix(names).rstrip(" _-.") or index.sources[0].parent.name  # noqa: RUF071


def relocating(mesh: Mesh, paths: Sequence[Any]) -> Indexing:
    """Read these files as the cloud's own were read."""
    system = record.system_of(mesh)
    options = Options(**json.loads(mesh[marks.CLOUD].get("options", "{}")))
    are_indexes = all(isinstance(each, Path) and copc.is_copc(each) for each in arguments.places(paths))
    beside = system.wkt if system else ""
    return Indexing(paths, _AS_THEY_SAY if are_indexes else options, beside, is_map=True)


def locate(mesh: Mesh, index: Indexing) -> None:
    record.point_to(mesh, index.result()[0])
    streaming.show_previews([mesh])


def check_convertible(obj: Object) -> None:
    if marks.is_cloud(obj):
        raise InputError(f'"{obj.name}" is a streamed cloud already')
    is_bare = obj.type == "POINTCLOUD" or (obj.type == "MESH" and not obj.data.edges)
    if not (is_bare and len(bulk.positions(obj.data))):
        raise InputError(f'"{obj.name}" is not a point cloud, or a mesh of vertices alone')
    if not (stored.is_local(obj) and obj.users_scene):
        raise InputError(f'"{obj.name}" is linked from a library, or is in no scene')


def write_out(obj: Object) -> Indexing:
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
    return Indexing([path], Options(unit="METRES"))


def replace(original: Any, index: Indexing) -> Any:
    """A streamed cloud in the original's place. The original stays, disabled in viewports and renders."""
    paths, system = index.result()
    obj = _new_cloud(original.users_scene[0], f"{original.name} Streamed", paths, np.zeros(3), np.ones(3), system)
    obj.parent, obj.matrix_parent_inverse = original.parent, original.matrix_parent_inverse
    obj.matrix_basis = original.matrix_basis
    for collection in original.users_collection:
        collection.objects.link(obj)
    original.hide_viewport = original.hide_render = True
    return obj


def _new_cloud(scene: Scene, name: str, paths: list[Any], anchor: Any, units: Any, system: record.System) -> Any:
    stamp_format(scene)
    opened = survey.of(*paths)
    mesh: Any = bpy.data.meshes.new(name)
    record.create(mesh, paths, anchor, units, system)
    mesh.frustum_lod_cloud.colour_by = styling.default_colouring(opened)
    mesh.frustum_lod_cloud.height_range = opened.usual_bounds[:, 2].tolist()
    mesh.frustum_lod_cloud.intensity_range = opened.intensities.tolist()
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
            if kind == "BYTE_COLOR":
                colours = bulk.read(attribute.data, "color_srgb", np.float32, 4)
            else:
                linear = bulk.read(attribute.data, "color", np.float32, 4)
                colours = palette.to_srgb(versions.in_working_space(linear, back=True))
            columns |= zip(("red", "green", "blue"), colours.T, strict=False)
        elif kind == "FLOAT_VECTOR" and name in ("normal", "normals"):
            columns |= zip(("nx", "ny", "nz"), attributes.read(attribute).T, strict=True)
        elif kind in ("FLOAT", "INT") and name in ("intensity", "classification"):
            columns[name] = attributes.read(attribute)
    return np.rec.fromarrays(list(columns.values()), dtype=[(name, "<f4") for name in columns])
