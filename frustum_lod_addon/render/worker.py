"""What runs in the other process."""

from pathlib import Path
from typing import Any

import bpy

from .. import register
from ..blender import files
from ..jobs import memory, processes
from ..jobs.progress import Progress
from . import culprits, edits, job_folder, render_file


def main() -> None:
    bpy.context.preferences.filepaths.save_version = 0
    processes.serve(_work, abrupt=True)


def _work(request: dict[str, Any], progress: Progress) -> Any:
    source = files.Source.of_request(request["source"])
    # A bake has to render without the add-on.
    if not request.get("baked"):
        register()
    if request["task"] == "bake":
        memory.use_one_heap()
        return edits.run(source, request, progress)
    if request["task"] == "job":
        return job_folder.complete(source.path, request["files"], progress)
    if request["task"] == "render":
        return render_file.render(source, request["folder"], request["still"], request["unsaved"], progress)
    if request["task"] == "weigh":
        return render_file.weigh(source, request["frames"], request["size"], request["is_rough"])
    if request["task"] == "culprits":
        return culprits.find(source, request["frame"], request["errors"], request["entry"], Path(request["folder"]))
    return render_file.sample(source, request["frame"], not request["baked"], request["seeds"], Path(request["folder"]))
