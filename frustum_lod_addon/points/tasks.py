"""The work on point files that needs laspy or pyproj, as jobs. `python -m` runs this module as their process."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ..core import InputError
from ..jobs import processes
from ..jobs.progress import Progress
from . import remote
from .filters import Filter
from .options import Options


def start(task: str, **request: Any) -> processes.Job:
    request |= {"task": task, "access": remote.access.as_request()}
    return processes.Job([sys.executable, "-P", "-m", "frustum_lod_addon.points.tasks"], request)


def run(request: dict[str, Any], progress: Progress) -> Any:
    _find_runtime()
    try:
        from . import exporting, indexing
    except ImportError as error:
        raise InputError(f"Point clouds need a library that could not be loaded ({error})") from None
    task, paths = request["task"], list[Any](map(remote.place_of, request.get("paths", ())))
    remote.access.is_online, remote.access.folder = request["access"][0], Path(request["access"][1])
    if task == "index":
        return indexing.write(paths, Path(request["target"]), Options(**request["options"]), progress)
    if task == "prepare":
        scene = request["beside"], request["is_map"]
        return indexing.prepare(paths, Options(**request["options"]), *scene, Path(request["cache"]), progress)
    way_back = exporting.WayBack(request["system"], request["converted_from"])
    if task == "convert":
        return way_back.of(np.array([request["place"]]))[0].tolist()
    shown = Filter(tuple(request["hidden_classes"]), tuple(request["to_crop"]))
    return exporting.write(paths, shown, way_back, Path(request["target"]), progress)


def _find_runtime() -> None:
    """On Windows the wheels need the C++ runtime. Blender has it beside itself, where its Python does not look."""
    if sys.platform == "win32":
        for folder in (above / "blender.crt" for above in Path(sys.executable).parents):
            if folder.is_dir():
                os.add_dll_directory(str(folder))


if __name__ == "__main__":
    processes.serve(run)
