"""Write what a filter keeps of a survey, at full density, a node at a time."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..core import InputError
from ..core.arrays import Array
from ..jobs import workspace
from ..jobs.progress import Progress
from . import reference, survey
from .filters import WITHHELD, Filter
from .indexing import frames, systems
from .nodes import NodeFile
from .readers import las
from .remote import Place
from .source import AXES, COLOURS, LABEL
from .survey import Survey

Batches = Iterator[tuple[Array, Array]]  # LAS records, and their survey coordinates
_WRITER = "Frustum LOD"
_PLY_TYPES = {"<f8": "double", "<f4": "float", "<u2": "ushort", "u1": "uchar"}


class WayBack:
    """From an index's coordinates to those that its source had."""

    def __init__(self, system: str, converted_from: str) -> None:
        self.wkt = converted_from or system
        self._frame, self.original = systems.parse(system), systems.parse(converted_from)

    def of(self, places: Array) -> Array:
        return frames.convert(places.T, self._frame, self.original).T if self._frame and self.original else places


def write(paths: Sequence[Place], shown: Filter, way_back: WayBack, target: Path, progress: Progress) -> int:
    """Returns the number of points."""
    whole = survey.of(*paths)
    if target.exists() and any(isinstance(each, Path) and target.samefile(each) for each in paths):
        raise InputError(f"{target}: is the file that the cloud streams, so choose another name")
    if target.exists() and any(_may_be_made_from(file, target) for file in whole.files):
        raise InputError(f"{target}: may be a file that the cloud was made from, so choose another name")
    batches = _batches(whole, shown, way_back, progress)
    with workspace.beside(target) as folder:
        write_file = _write_ply if target.suffix.lower() == ".ply" else _write_las
        if not (count := write_file(folder / target.name, whole, way_back, batches)):
            raise InputError("The crop and the shown classes leave no points, so nothing was written")
        (folder / target.name).replace(target)
    return count


def _may_be_made_from(index: NodeFile, path: Path) -> bool:
    """An index names only its first source. Any others lay beside that before it was made."""
    if not (isinstance(index.path, Path) and (first := index.made_from.get("first"))):
        return False
    with path.open("rb") as file:
        is_export = _WRITER.encode() in file.read(128)
    is_among = index.path.name.startswith(f"{first}+") and index.path.parent.samefile(path.parent) and not is_export
    return (path.name == first or is_among) and path.stat().st_mtime <= index.path.stat().st_mtime


def _batches(whole: Survey, shown: Filter, way_back: WayBack, progress: Progress) -> Batches:
    rows = np.flatnonzero(shown.reaches(whole.tree.bounds))
    for done, (row, records) in enumerate(whole.read(rows)):
        progress(done / len(rows), "Exporting points")
        places = whole.file_of(row).places(records)
        if len(kept := np.flatnonzero(shown.keeps(records, places))):
            yield records.view(f"V{records.itemsize}")[kept].view(records.dtype), way_back.of(places[kept])


def _write_las(path: Path, whole: Survey, way_back: WayBack, batches: Batches) -> int:
    first = whole.files[0]
    own = las.of_nodes(first)
    header = laspy.LasHeader(version="1.4", point_format=own.point_format)
    header.global_encoding.gps_time_type = own.global_encoding.gps_time_type
    header.global_encoding.wkt, header.generating_software = True, _WRITER
    header.scales, header.offsets = _lattice(whole, way_back)
    records = {reference.WKT: way_back.wkt.encode() + b"\0"} if way_back.wkt else first.header.reference.records
    header.vlrs.extend(laspy.VLR(reference.USER_ID, number, "", data) for number, data in records.items())
    count = 0
    with laspy.open(path, "w", header=header) as writer:
        for points, places in batches:
            for axis, steps in zip(AXES, np.rint((places - header.offsets) / header.scales).T, strict=True):
                points[axis] = steps
            writer.write_points(laspy.PackedPointRecord(points.view(own.point_format.dtype()), header.point_format))
            count += len(points)
    return count


def _lattice(whole: Survey, way_back: WayBack) -> tuple[Array, Array]:
    """Scales and offsets. Those of the files are kept where they can be, so that no point moves."""
    scales, base = np.min([file.header.scales for file in whole.files], axis=0), whole.files[0].header.offsets
    corners = way_back.of(whole.bounds[np.indices((2, 2, 2)).reshape(3, -1).T, np.arange(3)])
    if way_back.original and way_back.original.crs is not None:
        scales, base = np.array([1e-9, 1e-9, scales[2]]) if way_back.original.crs.is_geographic else scales, np.zeros(3)
    if (np.abs(corners - base) / scales < 2**31).all():
        return scales, base
    needed = 10.0 ** np.ceil(np.log10(np.maximum(np.ptp(corners, axis=0) / (2**32 - 1024), 1e-12)))
    scales = np.where(np.ptp(corners, axis=0) / scales < 2**32 - 4, scales, needed)
    return scales, base + np.rint(((corners.min(axis=0) + corners.max(axis=0)) / 2 - base) / scales) * scales


def _write_ply(path: Path, whole: Survey, way_back: WayBack, batches: Batches) -> int:
    kinds = [(axis, "<f8") for axis in "xyz"] + [(name, "u1") for name in COLOURS if whole.has_colour]
    normals = dict(zip(("nx", "ny", "nz"), whole.normals, strict=False))
    kinds += [*((name, "<f4") for name in normals), ("intensity", "<u2"), ("classification", "u1")]
    kinds += [(LABEL, "<f8")] * all((LABEL, "<f8") in file.header.kind.descr for file in whole.files)

    def header(count: int) -> bytes:
        # The count is written last, into the same room.
        lines = [
            "ply",
            "format binary_little_endian 1.0",
            f"element vertex {count}",
            f"comment {_WRITER}" + " " * (20 - len(str(count))),
        ]
        # Some readers refuse a line of over 1,024 characters.
        lines += [f"comment crs {each}" for each in re.findall(r".{1,900}(?:,|$)", " ".join(way_back.wkt.split()))]
        lines += [f"property {_PLY_TYPES[code]} {name}" for name, code in kinds]
        return "\n".join([*lines, "end_header\n"]).encode()

    count = 0
    with path.open("wb") as file:
        file.write(header(count))
        for points, places in batches:
            fields: dict[str, Any] = dict(zip("xyz", places.T, strict=True))
            fields |= {name: points[normals.get(name, name)] for name, _ in kinds[3:]}
            if whole.brightest > 255:
                fields |= {name: points[name] >> 8 for name in COLOURS}
            table = np.rec.fromarrays(list(fields.values()), dtype=kinds)
            # PLY cannot mark a point as withheld.
            table = table[points["classification_flags"] & WITHHELD == 0]
            file.write(table.tobytes())
            count += len(table)
        file.seek(0)
        file.write(header(count))
    return count
