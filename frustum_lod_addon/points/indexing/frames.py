"""Choose the system of an index, and bring each source's points into it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pyproj.exceptions import ProjError

from ...core import InputError
from ...core.arrays import Array
from ..options import Options
from ..reference import DEGREES, Reference
from ..source import AXES, NORMALS, Source
from . import systems
from .systems import System

# The share by which a projection's lengths may be off: that of a file, and the scene's at the file's place.
_TRUE_TO_SCALE, _USABLE = 0.005, 0.02
_SAME_PLACE, _WELL_FITTED = 1e-3, 2e-5  # metres
_WORTH_FITTING = 2000
# With this axis up, the source's axes in their new order, and their signs.
_TURNS = {"X": ([1, 2, 0], [1, 1, 1]), "Y": ([0, 2, 1], [1, -1, 1]), "Z": ([0, 1, 2], [1, 1, 1])}
_STEEPEST_GROUND, _NEEDLE = 5, 200  # height over width


@dataclass(frozen=True)
class Site:
    """A source, with its first points."""

    path: Path
    source: Source
    system: System
    sample: Array  # (3, n), with Z up. It is empty if the file is
    up: str

    @classmethod
    def of(cls, path: Path, source: Source, options: Options, default: System | None = None) -> "Site":
        """`default` is for a source that names no system."""
        first = next((each for each in source.batches if len(each[0])), None)
        source = replace(source, batches=chain([first] if first else [], source.batches))
        system = systems.of(source.reference, options) if source.reference or not default else default
        if not first:
            return cls(path, source, system, np.empty((3, 0)), options.up)
        with np.errstate(over="ignore", invalid="ignore"):
            sample = _turned(source.places(first[0][:: len(first[0]) // 1000 + 1]), options.up)
        if not np.abs(sample).max() < 1e30:
            raise InputError("is damaged: it has a coordinate beyond 1e+30")
        middle = np.median(sample, axis=1)
        if not system.is_flat and system.on_earth(middle) is None:
            if options.crs:
                raise InputError(f"has points at {middle[0]:.8g}, {middle[1]:.8g}, which is no place in {system.name}")
            # Some writers name the datum's system for points that are projected.
            system = systems.of(Reference(), options)
        beside = source.reference.file if system.is_flat and not options.crs else ""
        if (beside or not (system.crs or source.reference)) and options.unit == "AUTO" and _are_degrees(sample):
            cause = f"{beside} names a system of lengths" if beside else "names no reference system"
            raise InputError(
                f"seems to be in degrees, but {cause}. Set the option crs, to {DEGREES} for WGS 84, "
                "or set the option unit if these are lengths"
            )
        return cls(path, source, system, sample, options.up)

    @property
    def middle(self) -> Array:
        return np.median(self.sample, axis=1)

    def own_frame(self) -> System:
        """Its own system, unless that is not flat and true to scale."""
        is_true = self.system.distortion(self.middle) < _TRUE_TO_SCALE
        return self.system if is_true else self.system.upright_at(self.middle)

    def frame_beside(self, other: System, at_any_scale: bool) -> System | None:
        """The system in which it lines up with points in another, or None if that one does not reach this far."""
        if not (other.is_flat and (moved := self._sample_in(other)) is not None):
            return None
        if self.system.is_flat and self._stays(moved * other.across / self.system.across):
            return self.system
        if not at_any_scale and other.distortion(np.r_[np.median(moved, axis=1), 0]) > _USABLE:
            return None
        return System(other.crs, self.system.vertical, other.across, self.system.up)

    def is_in(self, frame: System) -> bool:
        """Whether its coordinates are the frame's already. One system has many spellings, so points are tried."""
        units = [(each.across, each.up) for each in (self.system, frame)]
        if self.up != "Z" or not np.allclose(units[0], units[1], rtol=1e-9, atol=0):
            return False
        if self.system is frame or self.system.crs is None or frame.crs is None or not self.sample.size:
            return True
        return (moved := self._sample_in(frame)) is not None and self._stays(moved)

    def source_in(self, frame: System) -> Source:
        if self.is_in(frame) or not self.sample.size:
            return self.source
        scales: Array = np.ones(3)
        offsets: Array = np.zeros(3)
        if self.source.header:
            # LAS holds whole numbers. Rounding to these steps loses nothing that the source had.
            finest = self.source.scales.min() * min(self.system.up, self.system.across) < 1e-3
            scales = np.full(3, 1e-4 if finest and self.system.is_flat else 1e-3)
            offsets = np.round(self._converted(self.middle[:, None], frame)[:, 0])
        return replace(self.source, batches=self._batches(frame, scales, offsets), scales=scales, offsets=offsets)

    def _batches(self, frame: System, scales: Array, offsets: Array) -> Iterator[tuple[Array, float]]:
        for batch, share in (each for each in self.source.batches if len(each[0])):
            places = self._converted(_turned(self.source.places(batch), self.up), frame)
            if self.source.header:
                places = np.rint((places - offsets[:, None]) / scales[:, None])
                if np.abs(places).max() >= 2**31:
                    raise InputError("covers too large an area to be reprojected as one cloud")
            for axis, values in zip(AXES, places, strict=True):
                batch[axis] = values
            if self.up != "Z" and NORMALS[0] in (batch.dtype.names or ()):
                for name, values in zip(NORMALS, _turned(np.array([batch[n] for n in NORMALS]), self.up), strict=True):
                    batch[name] = values
            yield batch, share

    def _converted(self, places: Array, frame: System) -> Array:
        try:
            found = convert(places, self.system, frame)
        except ProjError:
            found = np.array(np.nan)
        if not np.isfinite(found).all():
            raise InputError(f"has points that lie outside {frame.name}: import it on its own")
        return found

    def _sample_in(self, other: System) -> Array | None:
        """(2, n)"""
        try:
            return self._converted(self.sample, other)[:2]
        except InputError:
            return None

    def _stays(self, moved: Array) -> bool:
        return bool(np.abs(moved - self.sample[:2]).max() * self.system.across < _SAME_PLACE)


def convert(places: Array, source: System, target: System) -> Array:
    """Of (3, n) points."""
    heights = places[2:] * (source.up / target.up)
    if source.crs is None or target.crs is None or source.crs == target.crs:
        return np.concatenate([places[:2] * (source.across / target.across), heights])
    exact = systems.transformer(source.crs, target.crs).transform
    if source.crs.is_geocentric or target.crs.is_geocentric:
        x, y, z = exact(*places[:2], places[2] * source.up)
        return np.array([x, y, z / target.up])
    fitted = _fitted(exact, places[:2], _WELL_FITTED / target.across) if target.is_flat else None
    return np.concatenate([np.array(exact(*places[:2])) if fitted is None else fitted, heights])


def _fitted(exact: Any, places: Array, tolerance: float) -> Array | None:
    """A projection is so smooth that a quadratic stands for it over a batch, at a tenth of the cost. None if not."""
    low, size = places.min(axis=1, keepdims=True), np.ptp(places, axis=1, keepdims=True)
    if places.shape[1] < _WORTH_FITTING or not size.all():
        return None
    u, v = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1)
    terms, true = np.c_[u * 0 + 1, u, v, u * u, u * v, v * v], np.array(exact(*(low + size * (u, v)))).T
    if not np.isfinite(true).all():
        return None
    weights = np.linalg.lstsq(terms, true - true[0], rcond=None)[0]
    if np.abs(terms @ weights - (true - true[0])).max() > tolerance:
        return None
    weights[0] += true[0]
    u, v = (places - low) / size
    return np.array([(d * u + e * v + b) * u + (f * v + c) * v + a for a, b, c, d, e, f in weights.T])


def _turned(places: Array, up: str) -> Array:
    return places if up == "Z" else places[_TURNS[up][0]] * np.array(_TURNS[up][1])[:, None]


def _are_degrees(sample: Array) -> bool:
    """As lengths, they would make a needle, or a ground that is many times as high as it is wide."""
    across, up = np.ptp(sample[:2], axis=1).max(), np.ptp(sample[2])
    if not ((np.abs(sample[:2]).max(axis=1) <= (180, 90)).all() and 0 < _STEEPEST_GROUND * across < up):
        return False
    # On the ground, neighbours on the map have like heights. On a trunk or a wall they have not.
    gaps = np.hypot(*(axis[:, None] - axis for axis in sample[:2]))
    np.fill_diagonal(gaps, np.inf)
    return bool(
        up > _NEEDLE * across or np.abs(sample[2, gaps.argmin(axis=1)] - sample[2]).mean() < sample[2].std() / 2
    )
