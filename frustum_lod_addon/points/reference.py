"""What a file says of its reference system, as it came. `indexing.systems` makes sense of it."""

from dataclasses import dataclass, field

USER_ID = "LASF_Projection"
WKT, GEO_KEYS = 2112, 34735
FOOT, US_FOOT = 0.3048, 1200 / 3937
DEGREES = "EPSG:4326"


@dataclass(frozen=True)
class Reference:
    records: dict[int, bytes] = field(default_factory=dict)  # the projection records of LAS, by id
    name: str = ""  # of a system, as WKT or a code, from a file of another format
    across: float | None = None  # metres in a unit, where a header gives one
    up: float | None = None
    file: str = ""  # the .prj file that the name is from

    def __bool__(self) -> bool:
        return bool(self.records or self.name or self.across or self.up)
