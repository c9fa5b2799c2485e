"""The first pass: read each source once, into scratch files, and learn its true count and ranges."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...core import InputError
from ...core.arrays import Array
from ...jobs.progress import Progress
from .. import readers
from ..source import AXES, COLOURS, Source

_SAMPLE_PER_BATCH = 1000
_MAX_COORDINATE = 1e30


@dataclass
class Spill:
    path: Path
    source: Source
    count: int = 0
    files: list[tuple[Path, np.dtype[np.void]]] = field(default_factory=list)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    samples: list[Array] = field(default_factory=list)  # positions

    @property
    def bounds(self) -> Array:
        return np.array([self.ranges[axis] for axis in AXES]).T * self.source.scales + self.source.offsets

    def add(self, batch: Array, file: Path) -> None:
        file.write_bytes(np.ascontiguousarray(batch).view(np.uint8).data)
        self.files.append((file, batch.dtype))
        self.count += len(batch)
        classes = [] if self.source.header else ["classification"]
        for name in {*AXES, *COLOURS, "intensity", *classes}.intersection(batch.dtype.names or ()):
            values = np.ascontiguousarray(batch[name])
            low, high = self.ranges.get(name, (np.inf, -np.inf))
            self.ranges[name] = min(low, float(values.min())), max(high, float(values.max()))
        some = batch[:: max(1, len(batch) // _SAMPLE_PER_BATCH)]
        self.samples.append(self.source.places(some).T)


def spill(paths: Sequence[Path], source_of: Callable[[Path], Source], folder: Path, progress: Progress) -> list[Spill]:
    spills = []
    for number, path in enumerate(paths):
        spills.append(each := Spill(path, source_of(path)))
        # One batch is written while the next is read.
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for batch, share in _batches(each):
                writing.result()
                if len(batch):
                    writing = writer.submit(each.add, batch, folder / f"batch-{number}-{len(each.files)}")
                progress((number + share) / len(paths), f"Reading {each.path.name}")
            writing.result()
        if each.count and not np.abs(each.bounds).max() < _MAX_COORDINATE:
            raise InputError(f"{each.path}: is damaged: it has a coordinate beyond {_MAX_COORDINATE:g}")
    # An empty tile at the edge of a survey is no reason to refuse the others.
    return [each for each in spills if each.count]


def _batches(each: Spill) -> Iterator[tuple[Array, float]]:
    """A generator, so that the source is not blamed for what its consumer does."""
    with readers.blaming(each.path):
        yield from each.source.batches
