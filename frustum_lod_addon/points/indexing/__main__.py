"""The process that `start` runs."""

from pathlib import Path

from ...jobs import processes
from . import write

processes.serve(
    lambda job, progress: write(list(map(Path, job["sources"])), Path(job["target"]), progress, metric=True)
)
