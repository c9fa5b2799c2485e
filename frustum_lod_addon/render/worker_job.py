"""Start a task of `worker` in another Blender."""

from typing import Any

from ..blender import files, other_blender
from ..jobs.processes import Job


def start(task: str, source: files.Source, **request: Any) -> Job:
    where = {"source": str(source.path.absolute()), "scene": source.scene, "home": source.home and str(source.home)}
    return other_blender.start("render.worker", {"task": task, **where, "runs_scripts": source.runs_scripts, **request})
