"""The process that `start` runs."""

from pathlib import Path

from ... import jobs
from . import write

jobs.serve(lambda job, progress: write(list(map(Path, job["sources"])), Path(job["target"]), progress, metric=True))
