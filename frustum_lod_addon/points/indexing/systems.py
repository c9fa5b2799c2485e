"""Reference systems, through pyproj. Only the indexing process may import this: Blender has a PROJ of its own."""

import math
import struct
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pyproj
from pyproj import CRS
from pyproj.crs import CompoundCRS, ProjectedCRS
from pyproj.crs.coordinate_operation import TransverseMercatorConversion
from pyproj.exceptions import ProjError

from ...core import InputError
from ...core.arrays import Array
from ..options import UNITS, Options
from ..reference import FOOT, GEO_KEYS, US_FOOT, WKT, Reference

# GeoTIFF keys
_MODEL, _GEODETIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL, _GEOCENTRIC_MODEL = 2, 3
_GEOGRAPHIC, _GEOCENTRIC = 4326, 4978
_EARTH = (6.3e6, 6.5e6)  # metres from its centre
# Within this many metres of zero, coordinates are a site's own, whatever projection is named.
_LOCAL = 10_000
_FALSE_ORIGIN = 500_000
_UNIT_NAMES = {1.0: "metre", FOOT: "foot", US_FOOT: "US survey foot", 0.001: "millimetre", 0.01: "centimetre"}


@dataclass(frozen=True)
class System:
    crs: Any = None  # horizontal or geocentric, if the points have a known place on the Earth
    vertical: Any = None
    across: float = 1.0  # metres in a unit
    up: float = 1.0
    records: dict[int, bytes] = field(default_factory=dict)  # the file's own, while they are true

    @property
    def is_flat(self) -> bool:
        return self.crs is None or self.crs.is_projected

    @property
    def name(self) -> str:
        return " + ".join(each.name for each in (self.crs, self.vertical) if each is not None)

    @property
    def unit_name(self) -> str:
        across = "degree" if self.crs is not None and self.crs.is_geographic else _unit_name(self.across)
        return across if across == _unit_name(self.up) else f"{across}, with heights in {_unit_name(self.up)}"

    @property
    def wkt(self) -> str:
        """Empty for plain metres in no system."""
        if text := _text(self.records):
            return text
        if self.crs is None and self.vertical is None and self.across == self.up == 1:
            return ""
        parts = [self.crs if self.crs is not None else CRS(f'LOCAL_CS["Unknown",UNIT["unit",{self.across!r}]]')]
        if self.vertical is not None or self.up != self.across:
            plain = CRS('VERT_CS["Unknown",VERT_DATUM["Unknown",2005],UNIT["metre",1]]')
            parts.append(_in_unit(plain if self.vertical is None else self.vertical, self.up))
        whole = CompoundCRS(" + ".join(each.name for each in parts), parts) if parts[1:] else parts[0]
        # LAS asks for the first version of WKT, which cannot say everything.
        with suppress(ProjError):
            return whole.to_wkt("WKT1_GDAL")
        return whole.to_wkt()

    @property
    def _is_turned(self) -> bool:
        """Whether its axes point south or west, so that it would lie mirrored or upside down. Polar ones all do."""
        directions = {axis.direction for axis in self.crs.axis_info} if self.crs is not None else set()
        return len(directions) > 1 and bool(directions & {"south", "west"})

    def las_records(self) -> dict[int, bytes]:
        return self.records | ({WKT: self.wkt.encode() + b"\0"} if self.wkt else {})

    def with_units(self, across: float | None, up: float | None) -> "System":
        """The vertical unit follows the horizontal one, unless either system has said otherwise."""
        follows = self.vertical is None and self.up == self.across
        across = across if across and self.is_flat else self.across
        up = up or (across if follows else self.up)
        if math.isclose(across, self.across) and math.isclose(up, self.up):
            return self
        crs = _in_unit(self.crs, across) if self.crs is not None and self.crs.is_projected else self.crs
        return System(crs, self.vertical, across, up)

    def on_earth(self, place: Array) -> tuple[float, float] | None:
        """The longitude and the latitude, or None if this system cannot have such a place."""
        if self.crs is None or (self.crs.is_geocentric and not _EARTH[0] < np.linalg.norm(place) < _EARTH[1]):
            return None
        with suppress(ProjError):
            longitude, latitude, _ = transformer(self.crs, _in_degrees(self.crs)).transform(*place)
            return (longitude, latitude) if abs(longitude) <= 360 and abs(latitude) <= 90 else None
        return None

    def distortion(self, place: Array) -> float:
        """By what share lengths are off around this place."""
        if not self.is_flat or self._is_turned:
            return math.inf
        ends = [self.on_earth(place + step) for step in np.diag([1, 1, 0]) / self.across]
        if None in ends or np.abs(place[:2]).max() * self.across < _LOCAL:
            return 0
        return max(abs(self.crs.get_geod().inv(*ends[2], *end)[2] - 1) for end in ends[:2])  # type: ignore[misc]

    def upright_at(self, place: Array) -> "System":
        """A projection that is true to scale at this place, with north along Y."""
        longitude, latitude = (round(each, 2) for each in self.on_earth(place) or (0, 0))
        projection = TransverseMercatorConversion(latitude, longitude, _FALSE_ORIGIN, _FALSE_ORIGIN, 1)
        name = f"Transverse Mercator at {latitude:g}, {longitude:g}"
        return System(ProjectedCRS(projection, name, geodetic_crs=_in_degrees(self.crs)), self.vertical, 1, self.up)


def of(stated: Reference, options: Options) -> System:
    if options.crs:
        if (named := parse(options.crs)) is None:
            raise InputError(f'The crs "{options.crs[:80]}" is not a reference system. Give a code such as EPSG:4326')
        found = named
    else:
        keys, units = _keys(stated.records), _units()
        if found_text := parse(stated.name or _text(stated.records)):
            found = replace(found_text, records=stated.records)
            found = found.with_units(None, units.get(keys.get(_VERTICAL_UNIT)) if found.vertical is None else None)
        elif stated.file:
            raise InputError(
                f"has a system in {stated.file} that cannot be read. Set the option crs, or remove that file"
            )
        else:
            found = replace(_of_keys(keys), records={n: data for n, data in stated.records.items() if n != WKT})
            found = found.with_units(units.get(keys.get(_LINEAR_UNIT)), units.get(keys.get(_VERTICAL_UNIT)))
    # A header's plain "ft" is whichever foot the system has.
    pairs = (stated.across, found.across), (stated.up, found.up)
    found = found.with_units(*(own if (said, round(own / US_FOOT, 9)) == (FOOT, 1) else said for said, own in pairs))
    return found.with_units(UNITS[options.unit], UNITS[options.unit])


def parse(text: str) -> System | None:
    if not ("[" in text or ":" in text or "+proj" in text or text.strip().isdecimal()):
        return None  # PROJ would take a word for the nearest name that it knows
    with suppress(ProjError):
        return _of_crs(CRS(int(text) if text.strip().isdecimal() else text))
    return None


@cache
def transformer(source: Any, target: Any) -> Any:
    """Heights stay as they are, but those of a geocentric system, which are above the ellipsoid."""
    source, target = (
        each.to_3d() if source.is_geocentric or target.is_geocentric else each for each in (source, target)
    )
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def _of_crs(whole: Any) -> System | None:
    parts = whole.sub_crs_list or [whole]
    vertical = next((each for each in parts if each.is_vertical), None)
    across, *_, last = [axis.unit_conversion_factor for axis in whole.axis_info] * 2
    crs = parts[0]
    if not 0 < min(across, last) <= max(across, last) < 1e6:
        return None
    if crs.is_geocentric:
        return System(crs)
    across = 1.0 if crs.is_geographic else across
    up = last if vertical is not None or len(whole.axis_info) > 2 else across
    return System(crs.to_2d() if crs.is_geographic or crs.is_projected else None, vertical, across, up)


def _of_keys(keys: dict[int, int]) -> System:
    is_round = keys.get(_MODEL) in (_GEOGRAPHIC_MODEL, _GEOCENTRIC_MODEL) or (
        _MODEL not in keys and _PROJECTED not in keys
    )
    found = parse(f"EPSG:{keys.get(_GEODETIC if is_round else _PROJECTED)}") or System()
    if found.crs is None and keys.get(_MODEL) in (_GEOGRAPHIC_MODEL, _GEOCENTRIC_MODEL):
        found = System(CRS(_GEOGRAPHIC))
    if keys.get(_MODEL) == _GEOCENTRIC_MODEL:
        return System(_on_the_datum_of(found.crs, _GEOCENTRIC))
    heights = parse(f"EPSG:{keys.get(_VERTICAL)}")
    return replace(found, vertical=heights.vertical, up=heights.up) if heights and heights.vertical else found


def _in_degrees(crs: Any) -> Any:
    geodetic = crs.geodetic_crs
    is_plain = geodetic.is_geographic and geodetic.axis_info[0].unit_name.lower() == "degree"
    return geodetic.to_2d() if is_plain else _on_the_datum_of(geodetic, _GEOGRAPHIC)


def _on_the_datum_of(crs: Any, model: int) -> Any:
    """A system with the axes of this EPSG code. pyproj's own constructors refuse a datum that is an ensemble."""
    axes = {key: value for key, value in CRS(model).to_json_dict().items() if key in ("type", "coordinate_system")}
    datum = {key: value for key, value in crs.geodetic_crs.to_json_dict().items() if key.startswith("datum")}
    return CRS.from_json_dict({"name": crs.name, **axes, **datum})


def _in_unit(crs: Any, metres: float) -> Any:
    if math.isclose(crs.axis_info[0].unit_conversion_factor, metres):
        return crs
    described = crs.to_json_dict()
    own = described.get("source_crs", described)
    own.pop("id", None)
    for axis in own["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": _unit_name(metres), "conversion_factor": metres}
    return CRS.from_json_dict(described)


def _unit_name(metres: float) -> str:
    return next((name for size, name in _UNIT_NAMES.items() if math.isclose(size, metres)), f"{metres:g} m")


@cache
def _units() -> dict[int | None, float]:
    return {int(unit.code): unit.conv_factor for unit in pyproj.get_units_map("EPSG", "linear").values()}


def _text(records: dict[int, bytes]) -> str:
    return records.get(WKT, b"").partition(b"\0")[0].decode(errors="replace").strip(" \n'")


def _keys(records: dict[int, bytes]) -> dict[int, int]:
    entries = records.get(GEO_KEYS, b"")[8:]
    whole = entries[: len(entries) // 8 * 8]
    return {key: value for key, elsewhere, _, value in struct.iter_unpack("<4H", whole) if not elsewhere}
