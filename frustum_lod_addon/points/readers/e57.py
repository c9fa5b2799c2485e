"""E57, through pye57's binding of libE57Format. Its `E57` class reads whole scans, and can delete a bad file."""

from collections.abc import Generator, Iterator
from contextlib import closing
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
_GREY = 160  # for a scan with no colours among scans that have them


def read(path: Path) -> Source:
    file = libe57.ImageFile(str(path), "r")
    root = file.root()
    system = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
    return Source(_batches(file), Reference(name=system))


def _batches(file: Any) -> Iterator[tuple[Array, float]]:
    with closing(file):
        scans = [scan for scan in map(ScanHeader, file.root()["data3D"]) if scan.point_count]
        total, done = sum(scan.point_count for scan in scans), 0
        limits = [_limits(scan.node, "intensityLimits", "intensity") for scan in scans]
        has_colour = any(set(_COLOURS) <= set(scan.point_fields) for scan in scans)
        for scan, own in zip(scans, limits, strict=True):
            # Each scan has a scale of its own, which a range over all of them would lose.
            scale = own if len(set(limits) - {None}) > 1 else None
            brightest = _brightest(file, scan) if scans[1:] else None
            for values, count in _raw_batches(file, scan):
                done += count
                if scale and "intensity" in values:
                    values["intensity"] = (values["intensity"] - scale[0]) / (scale[1] - scale[0])
                yield _posed(scan, values, brightest, has_colour), done / total
        if done < total:
            raise too_few(total, done)


def _limits(scan: Any, group: str, name: str) -> tuple[float, float] | None:
    if not (scan.isDefined(group) and all(scan[group].isDefined(name + end) for end in ("Minimum", "Maximum"))):
        return None
    low, high = (_number(scan[group][name + end]) for end in ("Minimum", "Maximum"))
    return (low, high) if low < high else None


def _brightest(file: Any, scan: Any) -> float:
    """Of the colours in its first batch, which tell its range where the scans of a file differ in theirs."""
    if not set(_COLOURS) <= set(scan.point_fields):
        return 0
    with closing(_raw_batches(file, scan)) as batches:
        values = next(batches, ({}, 0))[0]
    return max(float(values[name].max(initial=0)) for name in _COLOURS) if values else 0


def _raw_batches(file: Any, scan: Any) -> Generator[tuple[dict[str, Array], int], None, None]:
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
    with closing(scan.points.reader(buffers)) as reader:
        while count := reader.read():
            valid = arrays.get(f"{system}InvalidState", np.zeros(count))[:count] == 0
            yield {name: array[:count][valid] for name, array in arrays.items()}, count


def _posed(scan: Any, values: dict[str, Array], brightest: float | None, has_colour: bool) -> Array:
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
        fields |= {
            ours: _colour(scan.node, values, theirs, brightest) for ours, theirs in zip(COLOURS, _COLOURS, strict=True)
        }
    elif has_colour:
        fields |= dict.fromkeys(COLOURS, np.full(local.shape[1], _GREY, np.float32))
    if "intensity" in values:
        fields["intensity"] = values["intensity"].astype(np.float32)
    return batch_of(fields)


def _colour(scan: Any, values: dict[str, Array], name: str, brightest: float | None) -> Array:
    """Writers often state the wrong one of the usual ranges, so those are told by the values."""
    colour, path = values[name].astype(np.float32), f"colorLimits/{name}Maximum"
    limit = scan["colorLimits"][f"{name}Maximum"] if scan.isDefined("colorLimits") and scan.isDefined(path) else None
    top = _number(limit) if limit is not None else 0
    if brightest is not None and not (1 < top < 65535 and brightest <= top):
        top = 1 if brightest <= 1 and top <= 1 else 255 if brightest <= 255 else 65535
        return colour * np.float32(255 / top)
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
