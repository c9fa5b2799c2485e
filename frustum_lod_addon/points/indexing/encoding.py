"""One LAS 1.4 point record for all the sources, and the way from each source to it."""

import math
from collections.abc import Sequence
from typing import Any

import laspy
import numpy as np

from ...core import InputError
from ...core.arrays import Array, extent
from ..source import AXES, COLOURS, LABEL, NORMALS
from .spilling import Spill

_STEPS = 2**32 - 1024  # of a 32-bit coordinate, with room for rounding
_WORD = 65535


class Encoding:
    def __init__(self, spills: Sequence[Spill]) -> None:
        self.count = sum(spill.count for spill in spills)
        self.sample = np.concatenate([sample for spill in spills for sample in spill.samples])
        names = {name for spill in spills for _, kind in spill.files for name in kind.names or ()}
        self.header = laspy.LasHeader(version="1.4", point_format=8 if "nir" in names else 7 if "red" in names else 6)
        self.header.add_extra_dims(_extra_dimensions(spills, names))
        self.kind = self.header.point_format.dtype()
        if first := spills[0].source.header:
            self.header.global_encoding.gps_time_type = first.global_encoding.gps_time_type

        bounds = extent(np.concatenate([spill.bounds for spill in spills]))
        scales, offsets = self.header.scales, self.header.offsets = self._lattice(spills, bounds)
        self.header.mins, self.header.maxs = bounds = np.rint((bounds - offsets) / scales) * scales + offsets
        self.side = float((bounds[1] - bounds[0]).max() + 2 * scales.max()) if (bounds[1] > bounds[0]).any() else 1.0
        # From the corner, not the centre: a flat cloud would lie on the plane between two layers of nodes.
        self.corner = bounds[0] - scales / 2

        # LAS asks for 16-bit colour. A survey that is 8-bit throughout stays as it is.
        self._keeps_colour = all(spill.source.header and _brightest(spill) <= 255 for spill in spills)
        ranges = [spill.ranges["intensity"] for spill in spills if "intensity" in spill.ranges] or [(0.0, 0.0)]
        self._intensities = min(low for low, _ in ranges), max(high for _, high in ranges)

    def encode(self, spill: Spill, batch: Array) -> Array:
        header, names = spill.source.header, set(batch.dtype.names or ())
        records = np.zeros(len(batch), self.kind)
        if header:
            for name in names.intersection(self.kind.names):
                if batch.dtype[name] == self.kind[name]:
                    records[name] = batch[name]
            if header.point_format.id < 6:
                _from_legacy(batch, records)
        else:
            records["bit_fields"] = 0x11  # the first return of one
            if "classification" in names:
                records["classification"] = np.clip(batch["classification"], 0, 255)
                if LABEL in self.kind.names:
                    records[LABEL] = batch["classification"]
            if "intensity" in names:
                records["intensity"] = self._fit_intensity(batch["intensity"])
            for name in names.intersection(NORMALS):
                records[name] = np.clip(batch[name], -1, 1)
        for index, axis in enumerate(AXES):
            scale, shift = spill.source.scales[index], spill.source.offsets[index] - self.header.offsets[index]
            if not header or shift or scale != self.header.scales[index]:
                records[axis] = np.rint((batch[axis] * scale + shift) / self.header.scales[index])
        if "red" in names and not self._keeps_colour:
            brightest = _brightest(spill)
            gain = _WORD if brightest <= 1 and batch.dtype["red"].kind == "f" else 257 if brightest <= 255 else 1
            for name in COLOURS if gain != 1 or not header else ():
                records[name] = np.rint(np.clip(batch[name].astype(np.float64), 0, _WORD / gain) * gain)
        return records

    def cells(self, records: Array, key: tuple[int, ...], per_side: int) -> list[Array]:
        """Where points lie within a node, on each axis from 0 to just under `per_side`."""
        size = self.side / 2 ** key[0]
        starts = (self.header.offsets - self.corner - np.array(key[1:]) * size) * (per_side / size)
        places = []
        for axis, step, start in zip(AXES, self.header.scales * (per_side / size), starts, strict=True):
            place = records[axis] * step
            place += start
            places.append(np.clip(place, 0, per_side - 1e-3, out=place).astype(np.int32))
        return places

    def _fit_intensity(self, values: Array) -> Array:
        low, high = self._intensities
        if low >= 0 and 1 < high <= _WORD:
            return np.rint(values)
        low = min(low, 0)
        return np.rint((values.astype(np.float64) / 2 - low / 2) / (max(high, 1) / 2 - low / 2) * _WORD)

    def _lattice(self, spills: Sequence[Spill], bounds: Array) -> tuple[Array, Array]:
        """Scales and offsets. Those of LAS sources are kept where they can be, so that no point moves at all."""
        headers = [spill.source for spill in spills if spill.source.header]
        if len(headers) == len(spills) and len({(*header.scales, *header.offsets) for header in headers}) == 1:
            return headers[0].scales, headers[0].offsets
        usual = np.percentile(self.sample, (5, 95), axis=0, method="nearest")
        size = float(np.ptp(usual, axis=0).max())
        candidates = [header.scales for header in headers]
        if len(headers) < len(spills):
            wanted = 10.0 ** math.floor(math.log10(min(max(size * 1e-7, 1e-9), 1e-4)))
            candidates.append(np.full(3, wanted if size else 1e-7))
        fitting = (bounds[1] - bounds[0]) / _STEPS
        rounded = 10.0 ** np.ceil(np.log10(np.maximum(fitting, 1e-12)))
        finest = np.min(candidates, axis=0)
        scales = np.where(fitting <= finest, finest, np.where(rounded <= 1e-3, rounded, fitting))
        if (fitting > np.maximum(finest, max(1e-3, size / 1000))).any():
            culprit = max(spills, key=lambda spill: np.abs(spill.bounds - usual[0]).max())
            raise InputError(
                f"{culprit.path}: has points {fitting.max() * _STEPS:.3g} units from the rest. An index would have to "
                f"round every point to {scales.max():.2g} units: remove the strays, or import the parts separately"
            )
        base = headers[0].offsets if headers else np.zeros(3)
        return scales, base + np.rint((bounds.mean(axis=0) - base) / scales) * scales


def _brightest(spill: Spill) -> float:
    return max(spill.ranges.get(name, (0, 0))[1] for name in COLOURS)


def _extra_dimensions(spills: Sequence[Spill], names: set[str]) -> list[Any]:
    found = {name: laspy.ExtraBytesParams(name, "f4") for name in NORMALS if name in names}
    if any(not 0 <= each <= 255 for spill in spills for each in spill.ranges.get("classification", ())):
        found[LABEL] = laspy.ExtraBytesParams(LABEL, "f8")
    standard = laspy.PointFormat(8)
    taken = {*standard.dimension_names, *standard.dtype().names}
    for header in (spill.source.header for spill in spills if spill.source.header):
        for extra in header.point_format.extra_dimensions:
            if extra.name not in taken:
                found[extra.name] = laspy.ExtraBytesParams(
                    extra.name, extra.dtype, extra.description, extra.offsets, extra.scales
                )
    return list(found.values())


def _from_legacy(batch: Array, records: Array) -> None:
    """Point formats 0 to 5 pack the same facts into other bits."""
    returns, classes = batch["bit_fields"].copy(), batch["raw_classification"].copy()
    records["bit_fields"] = returns & 7 | (returns >> 3 & 7) << 4
    records["classification_flags"] = classes >> 5 | returns & 0xC0
    records["classification"] = classes & 31
    records["scan_angle"] = np.rint(batch["scan_angle_rank"] / np.float32(0.006))
