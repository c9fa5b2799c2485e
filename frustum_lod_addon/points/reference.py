"""A cloud's reference system: kept as it came, and read only for its units."""

import re
import struct
from dataclasses import dataclass, field

from ..core import InputError

USER_ID = "LASF_Projection"
WKT, GEO_KEYS = 2112, 34735
FOOT, US_FOOT = 0.3048, 1200 / 3937

_EPSG_UNITS = {9001: 1.0, 9002: FOOT, 9003: US_FOOT}
_MODEL, _PROJECTED, _LINEAR_UNIT, _VERTICAL_UNIT = 1024, 3072, 3076, 4099
_GEOGRAPHIC_MODEL, _USER_DEFINED = 2, 32767
_WKT_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\s*\[\s*"[^"]*"\s*,\s*(\d*\.?\d+(?:[eE][-+]?\d{1,2})?)')

_WGS84 = '"WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]'
_GRS80 = 'SPHEROID["GRS 1980",6378137,298.257222101]'
_ANGLES = 'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]'
DEGREES = f'GEOGCS["Unknown",DATUM[{_WGS84}],{_ANGLES}]'
_UTM = {  # by the EPSG code of zone 0
    32600: (range(1, 61), "WGS 84", _WGS84, "N"),
    32700: (range(1, 61), "WGS 84", _WGS84, "S"),
    26900: (range(1, 24), "NAD83", f'"North_American_Datum_1983",{_GRS80}', "N"),
    25800: (range(28, 38), "ETRS89", f'"European_Terrestrial_Reference_System_1989",{_GRS80}', "N"),
}
_UTM_WKT = (
    'PROJCS["{name} / UTM zone {zone}",GEOGCS["{name}",DATUM[{datum}],' + _ANGLES + "],"
    'PROJECTION["Transverse_Mercator"],PARAMETER["latitude_of_origin",0],PARAMETER["central_meridian",{meridian}],'
    'PARAMETER["scale_factor",0.9996],PARAMETER["false_easting",500000],PARAMETER["false_northing",{north}],'
    'UNIT["metre",1],AUTHORITY["EPSG","{code}"]]'
)


@dataclass
class Reference:
    records: dict[int, bytes] = field(default_factory=dict)  # the projection records of LAS, by id

    @classmethod
    def of_wkt(cls, text: str) -> "Reference":
        return cls({WKT: text.encode() + b"\0"} if "[" in text else {})

    @classmethod
    def of_unit(cls, metres: float) -> "Reference":
        return cls.of_wkt(f'LOCAL_CS["Unknown",UNIT["foot",{metres!r}]]')

    @property
    def in_degrees(self) -> bool:
        if horizontal := self._wkt_parts()[0]:
            return bool(re.search(r"GEOG|CS\[ellipsoidal", horizontal)) and "PROJ" not in horizontal
        return self._keys().get(_MODEL) == _GEOGRAPHIC_MODEL

    def require_lengths(self) -> None:
        if self.in_degrees:
            raise InputError("has coordinates in degrees: reproject it to metres or feet first, as UTM for example")

    @property
    def metres(self) -> tuple[float, float]:
        """The length of the horizontal and of the vertical unit. The vertical one follows, unless it is stated."""
        keys = self._keys()
        across, up = (
            float(units[-1]) if (units := _WKT_UNIT.findall(part)) else _EPSG_UNITS.get(keys.get(key, 0))
            for part, key in zip(self._wkt_parts(), (_LINEAR_UNIT, _VERTICAL_UNIT), strict=True)
        )
        return across or 1.0, up or across or 1.0

    def with_wkt(self) -> "Reference":
        """Many readers of LAS 1.4 look at WKT alone, so GeoTIFF keys that name a UTM zone get it too.

        Other systems would need PROJ, whose wheel crashes a Blender that was built with another copy of it.
        """
        code = self._code() or 0
        if any(self._wkt_parts()) or self.metres != (1, 1):
            return self
        for base, (zones, name, datum, hemisphere) in _UTM.items():
            if (zone := code - base) in zones:
                text = _UTM_WKT.format(
                    name=name, datum=datum, zone=f"{zone}{hemisphere}", meridian=6 * zone - 183,
                    north=10_000_000 * (hemisphere == "S"), code=code,
                )  # fmt: skip
                return Reference(self.records | Reference.of_wkt(text).records)
        return self

    def conflicts_with(self, other: "Reference") -> bool:
        """Only what both state can conflict. One system has many spellings, so the texts are not compared."""
        if not (self.records and other.records):
            return False
        if len({self._code(), other._code()} - {None}) > 1 or self.in_degrees != other.in_degrees:
            return True
        return any(abs(a - b) > 1e-9 for a, b in zip(self.metres, other.metres, strict=True))

    def _code(self) -> int | None:
        if stated := re.search(r'"EPSG"\s*,\s*"?(\d{1,9})"?\s*\]\s*\][\s,]*$', self._wkt_parts()[0]):
            return int(stated[1])
        code = self._keys().get(_PROJECTED)
        return None if code == _USER_DEFINED else code

    def _wkt_parts(self) -> tuple[str, str]:
        text = self.records.get(WKT, b"").decode(errors="replace").strip("\0 \n'")
        horizontal, *vertical = re.split(r"\bVERT(?:_CS|CS|CRS)\b", text, maxsplit=1)
        return horizontal, "".join(vertical)

    def _keys(self) -> dict[int, int]:
        entries = self.records.get(GEO_KEYS, b"")[8:]
        whole = entries[: len(entries) // 8 * 8]
        return {key: value for key, elsewhere, _, value in struct.iter_unpack("<4H", whole) if not elsewhere}
