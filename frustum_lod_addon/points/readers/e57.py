"""E57, through pye57's binding of libE57Format. Its `E57` class reads whole scans, and can delete a bad file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import ScanHeader, libe57

from ...core import InputError
from ...core.arrays import Array
from ..reference import Reference
from ..source import AXES, BATCH, COLOURS, NORMALS, Source, batch_of, too_few

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOURS = ("colorRed", "colorGreen", "colorBlue")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")


def read(path: Path) -> Source:
    file = libe57.ImageFile(str(path), "r")
    root = file.root()
    system = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
    return Source(_batches(file), Reference(name=system))


def _batches(file: Any) -> Iterator[tuple[Array, float]]:
    try:
        scans = [ScanHeader(node) for node in file.root()["data3D"]]
        total, done = sum(scan.point_count for scan in scans), 0
        for scan in (scan for scan in scans if scan.point_count):
            for values, count in _raw_batches(file, scan):
                done += count
                yield _posed(scan, values), done / total
        if done < total:
            raise too_few(total, done)
    finally:
        file.close()


def _raw_batches(file: Any, scan: Any) -> Iterator[tuple[dict[str, Array], int]]:
    system = "cartesian" if set(_CARTESIAN) <= set(scan.point_fields) else "spherical"
    if system == "spherical" and not set(_SPHERICAL) <= set(scan.point_fields):
        raise InputError("has a scan with neither Cartesian nor spherical coordinates")
    wanted = [*(_CARTESIAN if system == "cartesian" else _SPHERICAL), *_COLOURS, *_NORMALS]
    wanted += ["intensity", f"{system}InvalidState"]
    capacity = min(BATCH, scan.point_count)
    arrays = {name: np.empty(capacity) for name in wanted if name in scan.point_fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(file, name, array, capacity, True, True))
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            valid = arrays.get(f"{system}InvalidState", np.zeros(count))[:count] == 0
            yield {name: array[:count][valid] for name, array in arrays.items()}, count
    finally:
        reader.close()


def _posed(scan: Any, values: dict[str, Array]) -> Array:
    if _CARTESIAN[0] in values:
        local = np.array([values[name] for name in _CARTESIAN])
    else:
        reach, azimuth, elevation = (values[name] for name in _SPHERICAL)
        level = np.cos(elevation)
        local = reach * np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    rotation, translation = _pose(scan.node)
    fields = dict(zip(AXES, rotation @ local + translation[:, None], strict=True))
    if set(_NORMALS) <= set(values):
        fields |= zip(NORMALS, rotation @ np.array([values[name] for name in _NORMALS]), strict=True)
    if set(_COLOURS) <= set(values):
        fields |= {ours: _colour(scan.node, values, theirs) for ours, theirs in zip(COLOURS, _COLOURS, strict=True)}
    if "intensity" in values:
        fields["intensity"] = values["intensity"].astype(np.float32)
    return batch_of(fields)


def _colour(scan: Any, values: dict[str, Array], name: str) -> Array:
    """Writers often state the wrong one of the usual ranges, so those are told by the values, later."""
    colour, path = values[name].astype(np.float32), f"colorLimits/{name}Maximum"
    limit = scan["colorLimits"][f"{name}Maximum"] if scan.isDefined("colorLimits") and scan.isDefined(path) else None
    top = _number(limit) if limit is not None else 0
    return colour * np.float32(255 / top) if 1 < top < 65535 else colour


def _number(node: Any) -> float:
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()


def _pose(scan: Any) -> tuple[Array, Array]:
    """By name: pye57 takes the parts in the order that the file lists them."""

    def parts(group: str, names: str, default: list[float]) -> Array:
        if not (scan.isDefined("pose") and scan["pose"].isDefined(group)):
            return np.array(default)
        return np.array([_number(scan["pose"][group][name]) for name in names], np.float64)

    quaternion = parts("rotation", "wxyz", [1, 0, 0, 0])
    w, x, y, z = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.identity(3) + 2 * w * cross + 2 * cross @ cross, parts("translation", "xyz", [0, 0, 0])
