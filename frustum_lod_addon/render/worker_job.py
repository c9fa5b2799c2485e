"""Start a task of `worker` in another Blender."""

from typing import Any

from ..blender import files, other_blender
from ..jobs.processes import Job


def start(task: str, source: files.Source, **request: Any) -> Job:
    return other_blender.start("render.worker", {"task": task, "source": source.as_request(), **request})
