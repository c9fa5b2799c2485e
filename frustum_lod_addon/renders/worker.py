"""What runs in the other process."""

from pathlib import Path
from typing import Any

import bpy

from .. import jobs, register
from ..scene import baking, files
from . import picturing


def main() -> None:
    bpy.context.preferences.filepaths.save_version = 0
    jobs.serve(_work, abrupt=True)


def _work(request: dict[str, Any], progress: jobs.Progress) -> Any:
    source = files.Source(Path(request["source"]), request["scene"], request["home"] and Path(request["home"]))
    # A bake has to render without the add-on.
    if not request.get("baked"):
        register()
    if request["task"] == "bake":
        frames = request["frames"] and range(*request["frames"])
        return baking.run(source, Path(request["target"]), frames, request["chunk"], progress)
    if request["task"] == "render":
        return picturing.render(source, request["folder"], request["still"], progress)
    return picturing.sample(source, request["frame"], not request["baked"], request["reseed"], Path(request["folder"]))
