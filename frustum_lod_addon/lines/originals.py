"""Rewrite the ends of lines, with the originals on record in the same mesh or curve.

The record also holds what we wrote. A position that differs from that was moved by someone else, and is theirs.
"""

from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import stored
from ..core.arrays import Array, transform
from ..core.clipping import points_at
from . import shapes

_RECORD = "_frustum_lod_line"


def is_clipped(data: Any) -> bool:
    return _RECORD in data


def spans(data: Any) -> Array:
    """The (n, 2) range of t to which each line is now clipped."""
    return _array(data[_RECORD], "spans", np.float64).reshape(-1, 2)


def ends(obj: Object) -> tuple[Array, Array]:
    """The original starts and ends, in the object's space."""
    shape = shapes.of(obj.data)
    positions = shape.read()
    if is_clipped(obj.data):
        record = obj.data[_RECORD]
        if np.array_equal(positions, _points(record, "written")):
            positions = _points(record, "original")
        else:
            restore(obj)
            positions = shape.read()
    pairs = positions[shape.lines()].astype(np.float64)
    return pairs[:, 0], pairs[:, 1]


def write(obj: Object, new_spans: Array) -> None:
    """Clip the lines to these spans, after `ends` was called. Lines whose span is NaN get their originals."""
    data = obj.data
    new_spans = _whole_if_missed(new_spans)
    if (new_spans == (0, 1)).all():
        restore(obj)
        return
    shape = shapes.of(data)
    if not is_clipped(data):
        sources = shape.separate()
        data[_RECORD] = {
            "format": stored.FORMAT,
            "sources": sources.tolist(),
            "original": shape.read().ravel(),
        }
    elif np.array_equal(new_spans, spans(data)):
        return
    record = data[_RECORD]
    positions = clipped(shape, _points(record, "original"), new_spans)
    record["written"], record["spans"] = positions.ravel(), new_spans.ravel()
    note_transform(obj)
    shape.write(positions)


def clipped(shape: shapes.Shape, original: Array, new_spans: Array) -> Array:
    """The positions of a shape whose lines have ends of their own."""
    positions, lines, new_spans = original.copy(), shape.lines(), _whole_if_missed(new_spans)
    starts, stops = (positions[lines[:, end]].astype(np.float64) for end in (0, 1))
    for end in (0, 1):
        positions[lines[:, end]] = points_at(starts, stops, new_spans[:, end])
    for index, line, along in shape.handles():
        if (new_spans[line] != (0, 1)).any():
            first, second = positions[lines[line]]
            positions[index] = first + along * (second - first)
    return positions


def _whole_if_missed(new_spans: Array) -> Array:
    return np.where(np.isnan(new_spans), (0.0, 1.0), new_spans)


def note_transform(obj: Object) -> None:
    obj.data[_RECORD]["matrix"] = np.array(obj.matrix_world, np.float64).ravel()


def restore(obj: Object) -> None:
    data = obj.data
    if not is_clipped(data):
        return
    record, shape = data[_RECORD], shapes.of(data)
    current, original, written = shape.read(), _points(record, "original"), _points(record, "written")
    if data.is_editmode:
        # The record stays, because undo in Edit Mode can bring the clipped positions back.
        if np.array_equal(current, written):
            _put_back(shape, original, record)
        return
    if len(current) >= len(written):
        # Joined meshes follow ours in the list.
        own = current[: len(written)]
        ours = (own == written).all(axis=1)
        if (ours & (written != original).any(axis=1)).any():
            own[ours] = original[ours]
            _put_back(shape, current, record)
        elif (change := _applied_transform(obj, own, written)) is not None:
            own[:] = transform(change, original)
            _put_back(shape, current, record)
    del data[_RECORD]


def _put_back(shape: shapes.Shape, positions: Array, record: Any) -> None:
    sources = _array(record, "sources", np.int32)
    shape.write(positions)
    shape.rejoin(len(record["written"]) // 3 - len(sources), sources)


def _applied_transform(obj: Object, current: Array, written: Array) -> Array | None:
    """The matrix by which Apply Transform or Set Origin has moved every position, or None if neither has."""
    before = _array(obj.data[_RECORD], "matrix", np.float64).reshape(4, 4)
    change = np.linalg.pinv(np.array(obj.matrix_world, np.float64)) @ before
    tolerance = 1e-5 * np.abs(current).max()
    return change if np.allclose(transform(change, written), current, rtol=0, atol=tolerance) else None


def _array(record: Any, name: str, dtype: type) -> Array:
    return np.array(record[name], dtype)


def _points(record: Any, name: str) -> Array:
    return _array(record, name, np.float32).reshape(-1, 3)
