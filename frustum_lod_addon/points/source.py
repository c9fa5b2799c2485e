"""What every reader gives: batches of points, under the field names of LAS."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import InputError
from ..core.arrays import Array
from .reference import Reference

BATCH = 500_000
AXES = ("X", "Y", "Z")
COLOURS = ("red", "green", "blue")
NORMALS = ("NormalX", "NormalY", "NormalZ")
LABEL = "label"  # the classes as a file has them, where those do not fit into a byte

_SPELLINGS = {
    "X": "x e east easting eastings posx positionx pointx xcoord coordx xcoordinate lon long longitude",
    "Y": "y n north northing northings posy positiony pointy ycoord coordy ycoordinate lat latitude",
    "Z": "z h height elev elevation alt altitude level posz positionz pointz zcoord coordz zcoordinate",
    "red": "red r rf diffusered colorred",
    "green": "green g gf diffusegreen colorgreen",
    "blue": "blue b bf diffuseblue colorblue",
    "intensity": "intensity i reflectance reflectivity amplitude",
    "classification": "classification class label",
    "NormalX": "nx normalx",
    "NormalY": "ny normaly",
    "NormalZ": "nz normalz",
}
# Where a file has several spellings of one field, the earliest in its list wins.
_FIELDS = {word: (rank, name) for name, words in _SPELLINGS.items() for rank, word in enumerate(words.split())}
_UNIT = re.compile(r"[(\[].*|[_ /](us[_ ]?)?([mck]?m|ft|ftus|feet|met(re|er)s|deg|degrees)$")


@dataclass
class Source:
    """Each batch is a structured array. A point lies at (X, Y, Z) * scales + offsets."""

    batches: Iterator[tuple[Array, float]]  # with the share of the file that has been read
    reference: Reference = field(default_factory=Reference)
    header: Any = None  # laspy's, of a LAS file, whose coordinates are integers
    scales: Array = field(default_factory=lambda: np.ones(3))
    offsets: Array = field(default_factory=lambda: np.zeros(3))
    left_out: list[int] = field(default_factory=list)  # of each batch so far, a table's rows that give no point

    def places(self, batch: Array) -> Array:
        """(3, n)"""
        return np.array([batch[axis] * self.scales[n] + self.offsets[n] for n, axis in enumerate(AXES)])


def known_columns(names: list[str]) -> dict[str, int]:
    """The position of each field that we know, however it is spelled."""
    found = [(*_FIELDS[word], index) for index, word in enumerate(map(_word_of, names)) if word in _FIELDS]
    columns = {name: index for _, name, index in sorted(found, reverse=True)}
    incomplete = [name for group in (COLOURS, NORMALS) if not set(group) <= set(columns) for name in group]
    return {name: index for name, index in columns.items() if name not in incomplete}


def rival_columns(names: list[str]) -> list[list[int]]:
    """For each axis, the positions that may hold it. Degrees yield to lengths, and a stray name to x, y and z."""
    words = list(map(_word_of, names))
    found = [[n for n, word in enumerate(words) if word in _SPELLINGS[axis].split()] for axis in AXES]
    found = [[n for n in own if not words[n].startswith(("lon", "lat"))] or own for own in found]
    if all(words.count(letter) == 1 for letter in "xyz") and not (found[0][1:] and found[1][1:]):
        return [[words.index(letter)] for letter in "xyz"]
    return found


def unit_in(name: str) -> list[str]:
    """The words in which a column's name may give its unit."""
    found = _UNIT.search(name.strip().lower())
    return re.findall(r"[a-z]+", found[0]) if found else []


def _word_of(name: str) -> str:
    """Greek letters and the degree sign stay: they make a residual of an axis, or a point's number."""
    return re.sub(r"^\W*scalar_|_|[^\w°]", "", _UNIT.sub("", name.strip().lower()))


def require_axes(names: list[str]) -> dict[str, int]:
    columns = known_columns(names)
    if missing := [axis.lower() for axis in AXES if axis not in columns]:
        raise InputError(f"has no {', '.join(missing)} among its fields ({', '.join(names)[:200]})")
    return columns


def batch_of(fields: Mapping[str, Array]) -> Array:
    """Points with a coordinate that is not finite are left out: scanners mark missing returns so."""
    kinds = [(name, "f8" if name in AXES else values.dtype.newbyteorder("=")) for name, values in fields.items()]
    batch = np.empty(len(fields["X"]), kinds)
    with np.errstate(invalid="ignore"):
        for name, values in fields.items():
            batch[name] = values if name in AXES else np.nan_to_num(values, posinf=0, neginf=0)
    finite = np.isfinite(batch["X"]) & np.isfinite(batch["Y"]) & np.isfinite(batch["Z"])
    return batch if finite.all() else batch[finite]


def too_many(claimed: int) -> InputError:
    return InputError(f"holds more than the {claimed:,} points that its header claims: save it again, to mend that")


def too_few(claimed: int, held: int | None = None) -> InputError:
    holds = "too few bytes for that" if held is None else f"only {max(held, 0):,}"
    return InputError(f"is cut short: its header claims {claimed:,} points, but it holds {holds}")
