"""A cloud's reference system: kept as it came, and read only for its units."""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..core import InputError

USER_ID = "LASF_Projection"
WKT, GEO_KEYS = 2112, 34735
FOOT, US_FOOT = 0.3048, 1200 / 3937

_EPSG_UNITS = {9001: 1.0, 9002: FOOT, 9003: US_FOOT}
_MODEL, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL, _USER_DEFINED = 2, 32767
_WKT_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\s*\[\s*"[^"]*"\s*,\s*(\d*\.?\d+(?:[eE][-+]?\d{1,2})?)')
DEGREES = 'GEOGCS["Unknown",DATUM["Unknown",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'  # noqa: E501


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
        """LAS 1.4 readers look at WKT alone. GeoTIFF keys that name no EPSG system can only be kept as they are."""
        keys = self._keys()
        codes = (keys.get(_GEOGRAPHIC if self.in_degrees else _PROJECTED, 0), keys.get(_VERTICAL, 0))
        if any(self._wkt_parts()) or not 0 < codes[0] < _USER_DEFINED:
            return self
        from pyproj import CRS
        from pyproj.exceptions import CRSError

        for name in (f"EPSG:{codes[0]}+{codes[1]}", f"EPSG:{codes[0]}"):
            with suppress(CRSError):
                stated = Reference(self.records | Reference.of_wkt(CRS(name).to_wkt("WKT1_GDAL") or "").records)
                # The keys may set another unit than the system's own.
                if self.in_degrees or _LINEAR_UNIT not in keys or np.allclose(stated.metres, self.metres, 1e-9):
                    return stated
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
