"""What the user says of point files that do not say it themselves."""

from dataclasses import dataclass

from ..core import InputError
from .reference import FOOT, US_FOOT
from .source import AXES, COLOURS, NORMALS

UNITS = {"AUTO": None, "METRES": 1.0, "FEET": FOOT, "US_FEET": US_FOOT, "MILLIMETRES": 0.001}
SKIP = "-"
# The words of `columns`, and the fields that they stand for.
FIELDS = dict(zip(("x", "y", "z", *COLOURS, "nx", "ny", "nz"), (*AXES, *COLOURS, *NORMALS), strict=True))
FIELDS |= {name: name for name in ("intensity", "classification")}


@dataclass(frozen=True)
class Options:
    unit: str = "AUTO"
    up: str = "Z"
    columns: str | None = None
    crs: str | None = None

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise InputError(f"The unit must be one of {', '.join(UNITS)}, not {self.unit!r}")
        if self.up not in AXES:
            raise InputError(f"The axis that is up must be X, Y or Z, not {self.up!r}")
        if self.columns:
            parse_columns(self.columns)


def parse_columns(text: str) -> dict[str, int]:
    """The position of each field."""
    words = text.lower().replace(",", " ").split()
    problem = ""
    if unknown := [word for word in words if word not in (*FIELDS, SKIP)]:
        problem = f'"{unknown[0]}" is not one of {", ".join(FIELDS)} or {SKIP}'
    elif twice := [word for word in FIELDS if words.count(word) > 1]:
        problem = f"{twice[0]} comes twice"
    elif len(words) <= text.count(","):
        problem = f"one is empty. Write {SKIP} for a column to skip"
    else:
        found = {FIELDS[word]: index for index, word in enumerate(words) if word != SKIP}
        wanted = {name for group in (COLOURS, NORMALS) if not found.keys().isdisjoint(group) for name in group}
        if not (missing := [word for word, name in FIELDS.items() if name in {*AXES, *wanted} - found.keys()]):
            return found
        problem = f"{missing[0]} is missing"
    raise InputError(f'The columns "{text}" cannot be used: {problem}')
