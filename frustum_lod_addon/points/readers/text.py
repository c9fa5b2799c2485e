"""XYZ, CSV, TXT and PTS."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...core.arrays import Array
from ..reference import DEGREES, FOOT, US_FOOT, Reference
from ..source import Source, batch_of, too_few
from . import rows, sniffing

SAMPLE_LINES = 1000
_COUNT = re.compile(r"\s*(\d{1,18})[\s,;]*")


def read(path: Path) -> Source:
    with rows.Lines(path) as lines:
        sample = lines.take(SAMPLE_LINES)
    layout, first, names = sniffing.sniff(sample)
    x_name = names[layout.columns["X"]].lower() if names else ""
    return Source(_batches(path, layout, sample[:first]), _reference(x_name))


def _reference(x_name: str) -> Reference:
    if x_name.startswith("lon"):
        return Reference.of_wkt(DEGREES)
    if re.search(r"[\W_](us)?(ft|feet|foot)", x_name):
        return Reference.of_unit(US_FOOT if "us" in x_name else FOOT)
    return Reference()


def _batches(path: Path, layout: rows.Layout, preamble: list[str]) -> Iterator[tuple[Array, float]]:
    """In PTS, a count stands before each scan. Files that were joined repeat their header."""
    has_counts = path.suffix.lower() == ".pts"
    repeated = {line.strip() for line in preamble}
    claims: list[int] = []

    def ignored(line: str) -> bool:
        if has_counts and (count := _COUNT.fullmatch(line)):
            claims.append(int(count[1]))
            return True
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
            yield batch_of(fields), lines.share
    if held < sum(claims):
        raise too_few(sum(claims), held)
