"""XYZ, CSV, TXT and PTS."""

import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from ...core import InputError
from ...core.arrays import Array
from ..reference import DEGREES, FOOT, US_FOOT, Reference
from ..source import AXES, Source, batch_of, too_few, unit_in
from . import rows, sniffing

SAMPLE_LINES = 1000
_COUNT = re.compile(r"\s*(\d{1,18})[\s,;]*")
_LENGTHS = {
    "mm|millimet(re|er)s?": 0.001,
    "cm|centimet(re|er)s?": 0.01,
    "m|met(re|er)s?": 1.0,
    "km|kilomet(re|er)s?": 1000.0,
    "in|inch(es)?": 0.0254,
    "(int(l|ernational)?|i)?(ft|feet|foot)": FOOT,
    "(us|s|survey|ussurvey)(ft|feet|foot)|(ft|feet)us|usf": US_FOOT,
}


def read(path: Path, columns: str | None = None) -> Source:
    with rows.Lines(path) as lines:
        sample = lines.take(SAMPLE_LINES)
    layout, first, names = sniffing.sniff(sample, columns, path.suffix.lower() == ".pts")
    headings = [names[index] if (index := layout.columns[axis]) < len(names) else "" for axis in AXES]
    left_out: list[int] = []
    return Source(_batches(path, layout, sample[:first], left_out), _reference(*headings), left_out=left_out)


def _reference(x: str, y: str, z: str) -> Reference:
    along, across, up = map(_metres_in, (x, y, z))
    if along and across and along != across:
        raise InputError(f'has two units in its header, "{x}" and "{y}": convert one of the columns')
    in_degrees = x.lower().startswith("lon") or "".join(unit_in(x)).startswith("deg")
    return Reference(name=DEGREES, up=up) if in_degrees else Reference(across=along or across, up=up)


def _metres_in(name: str) -> float | None:
    """A datum may follow the unit, as in "ft NAVD88"."""
    starts = reversed(list(accumulate(unit_in(name))))
    return next((metres for each in starts for words, metres in _LENGTHS.items() if re.fullmatch(words, each)), None)


def _batches(
    path: Path, layout: rows.Layout, preamble: list[str], left_out: list[int]
) -> Iterator[tuple[Array, float]]:
    """In PTS, a count stands before each scan. Files that were joined repeat their header."""
    has_counts = path.suffix.lower() == ".pts"
    repeated = {line.strip() for line in preamble}
    claims: list[int] = []

    def ignored(line: str) -> bool:
        if has_counts and (count := _COUNT.fullmatch(line)):
            claims.append(int(count[1]))
            return True
        # It may be a point that was struck out, or one whose name begins with the mark.
        if rows.is_filler(line) and rows.is_row(line.lstrip("#/% \t"), layout):
            left_out.append(1)
        return line.strip().lstrip("\ufeff") in repeated

    for line in preamble:
        ignored(line)
    if sum(claims) * 2 * len(layout.columns) > path.stat().st_size:
        raise too_few(sum(claims))
    held = 0
    with rows.Lines(path) as lines:
        lines.skip(len(preamble))
        for fields in lines.remaining(layout, ignored):
            held += len(fields["X"])
            left_out.append(len(fields["X"]) - len(batch := batch_of(fields)))
            yield batch, lines.share
    if held < sum(claims):
        raise too_few(sum(claims), held)
