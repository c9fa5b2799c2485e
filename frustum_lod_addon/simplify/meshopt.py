"""Collapse edges with meshoptimizer. It keeps a subset of the vertices, and frees Python's lock while it works."""

import ctypes
import math
from collections.abc import Iterable
from contextlib import suppress
from ctypes.util import find_library
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from . import channels
from .channels import Channel, Kind
from .triangles import Triangles, are_among, distinct_rows, dot, gradients

_FILE_NAMES = ("libmeshoptimizer.so", "libmeshoptimizer.dylib", "meshoptimizer.dll")
_KEEP_BORDERS, _ABSOLUTE_ERROR, _ACROSS_SEAMS = 1, 4, 32  # its options
_LOCK, _KEEP_SEAM = 1, 2  # its flags for a vertex
_MOST_ATTRIBUTES, _MOST_COLUMNS = 16, 64  # the library's limits
_MOST_CANDIDATES = 8
# How much a unit of change counts, against a move by the size of a triangle.
_WEIGHTS = {Kind.DIRECTION: 0.1, Kind.SHADE: 1.0, Kind.LABEL: 0.0}
# A result with this many times the triangles that were asked for is taken to be held up by seams.
_STUCK = 1.5
# Earlier versions give up all seams or none, so they may leave this share of the triangles too many.
_STUCK_SHARE = 0.25


def load(folders: Iterable[Path]) -> ctypes.CDLL | None:
    """The library from one of these folders, or else the system's. None if there is none that is new enough."""
    paths = [str(path) for folder in folders for name in _FILE_NAMES if (path := folder / name).is_file()]
    for found in paths or filter(None, [find_library("meshoptimizer")]):
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(found)
            # Older versions lack this, and have other arguments and options for the function that we use.
            _ = library.meshopt_generateProvokingIndexBuffer
            pointer, size = ctypes.c_void_p, ctypes.c_size_t
            library.meshopt_simplifyWithAttributes.argtypes = [
                *(pointer, pointer, size),  # the result, and the indices
                *(pointer, size, size),  # the positions
                *(pointer, size, pointer, size, pointer),  # the attributes, their weights, and the locks
                *(size, ctypes.c_float, ctypes.c_uint, pointer),  # the targets, the options, and the error reached
            ]
            library.meshopt_generateVertexRemap.argtypes = [pointer, pointer, size, pointer, size, size]
            library.meshopt_simplifyWithAttributes.restype = library.meshopt_generateVertexRemap.restype = size
            return library
    return None


def name_of(library: ctypes.CDLL | None) -> str:
    """Versions give different results, and the library does not tell its own."""
    return "none" if library is None else "0.25 or later" if _weighs_seams(library) else "before 0.25"


def _weighs_seams(library: ctypes.CDLL) -> bool:
    """Whether it can weigh a seam or a sharp edge against the shape. Earlier versions keep every one."""
    return hasattr(library, "meshopt_simplifyWithUpdate")


def collapse(
    library: ctypes.CDLL, mesh: Triangles, target: int, keeps_borders: bool = False, locked: Array | None = None
) -> tuple[Triangles, float]:
    """A mesh of about `target` triangles, and the library's estimate of its error, which is too low to rely on."""
    found = channels.of(mesh)
    result, estimate = _collapse(library, mesh, found, target, keeps_borders, locked)
    stuck = _STUCK * target if _weighs_seams(library) else target + _STUCK_SHARE * len(mesh)
    if len(result) > stuck and any(mesh.attributes[each.name].domain != "POINT" for each in found):
        # Seams and sharp edges are given up. The measured error says what that costs.
        on_points = [each for each in found if mesh.attributes[each.name].domain == "POINT"]
        result, estimate = _collapse(library, mesh, on_points, target, keeps_borders, locked)
        result = _facing_alike(mesh, result)
    return mesh.subset(result).without_collapsed(), estimate


def _collapse(
    library: ctypes.CDLL, mesh: Triangles, found: list[Channel], target: int, keeps_borders: bool, locked: Array | None
) -> tuple[Array, float]:
    """The corners of each new triangle. Corners whose attributes differ are vertices of their own to the library."""
    columns: list[Array] = [mesh.points.reshape(-1, 3)]
    weights = []
    for channel in sorted(found, key=lambda each: each.kind is Kind.LABEL):
        columns.append(channel.shown(mesh.at_corners(channel.name)))
        weights += [_weight(channel, mesh, columns[-1], target)] * columns[-1].shape[1]
    rows = np.concatenate(columns, axis=1, dtype=np.float32)
    indices = np.empty(len(rows), np.uint32)
    if rows.shape[1] <= _MOST_COLUMNS:
        count = library.meshopt_generateVertexRemap(
            indices.ctypes.data, None, len(rows), rows.ctypes.data, len(rows), rows.strides[0]
        )
    else:
        first, inverse = distinct_rows(rows)
        count, indices[:] = len(first), inverse
    corner_of = np.empty(count, np.int64)
    corner_of[indices] = np.arange(len(rows))
    vertices, factors = rows[corner_of], np.array(weights[:_MOST_ATTRIBUTES], np.float32)
    result, error, stride = np.empty_like(indices), ctypes.c_float(), rows.strides[0]
    flags = np.zeros(count, np.uint8)
    if _weighs_seams(library):
        on_seam = mesh.seams(each.name for each in found if each.kind is Kind.LABEL)
        flags[on_seam[mesh.indices.ravel()[corner_of]]] = _KEEP_SEAM
    if locked is not None:
        flags[are_among(vertices[:, :3], locked)] |= _LOCK
    options = (
        _ABSOLUTE_ERROR | (_ACROSS_SEAMS if _weighs_seams(library) else 0) | (_KEEP_BORDERS if keeps_borders else 0)
    )
    written = library.meshopt_simplifyWithAttributes(
        *(result.ctypes.data, indices.ctypes.data, len(indices)),
        *(vertices.ctypes.data, count, stride),
        *(vertices[:, 3:].ctypes.data, stride, factors.ctypes.data, len(factors), flags.ctypes.data),
        *(3 * target, np.finfo(np.float32).max, options, ctypes.byref(error)),
    )
    return corner_of[result[:written]].reshape(-1, 3), error.value


def _weight(channel: Channel, mesh: Triangles, values: Array, target: int) -> float:
    if channel.kind is not Kind.COORDINATES:
        return _WEIGHTS[channel.kind]
    density = dot(gradients(mesh, values), mesh.areas) / mesh.area
    return 0.5 / (density * math.sqrt(mesh.area / target)) if density else 0.0


def _facing_alike(mesh: Triangles, corners: Array) -> Array:
    """For each new corner, the old one at its vertex whose triangle faces most as the new triangle does."""
    vertices = mesh.indices.ravel()
    by_vertex = np.argsort(vertices, kind="stable")
    starts, counts = np.searchsorted(vertices[by_vertex], vertices[corners]), np.bincount(vertices)[vertices[corners]]
    candidates = by_vertex[starts[..., None] + np.arange(_MOST_CANDIDATES) % counts[..., None]]
    points = mesh.points.reshape(-1, 3)[corners]
    facing = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
    normals = mesh.area_vectors / np.maximum(mesh.areas, 1e-30)[:, None]
    best = np.einsum("nkcd,nd->nkc", normals[candidates // 3], facing).argmax(axis=2)
    return np.take_along_axis(candidates, best[..., None], axis=2)[..., 0]
