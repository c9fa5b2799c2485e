"""Make chains in another Blender, while the user works in this one. Recipes and results pass through a folder."""

import os
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ..blender import other_blender
from ..jobs import processes, workspace
from ..jobs.processes import Job
from ..jobs.progress import Progress
from . import recipes
from .recipes import Label, Made, Order, Recipe
from .workers import Workers, cache_folder


class Batch:
    """Recipes for one run of the process. Closing it ends that."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._folder = self._stack.enter_context(workspace.temporary())
        self._sizes: list[tuple[int, bool]] = []
        self.waiting: dict[int, Label] = {}
        self.job: Job | None = None

    def add(self, recipe: Recipe) -> None:
        _write(self._folder / f"{len(self._sizes)}.recipe", recipe)
        self.waiting[len(self._sizes)] = recipe.label
        self._sizes.append((recipe.source.read().indices.size, recipe.wants_tiles))

    def start(self) -> Job:
        request = {"folder": str(self._folder), "sizes": self._sizes, "cache": str(cache_folder())}
        job = self.job = other_blender.start("levels.background", request)
        self._stack.callback(job.cancel)
        return job

    def results(self) -> Iterator[Made]:
        """Those that have come since the last call."""
        for path in self._folder.glob("*.made"):
            del self.waiting[int(path.stem)]
            yield _take(path)

    def close(self) -> None:
        self._stack.close()


def main() -> None:
    processes.serve(_work, abrupt=True)


def _work(request: dict[str, Any], progress: Progress) -> None:
    os.environ["FRUSTUM_LOD_CACHE"] = request["cache"]
    if hasattr(os, "nice"):
        os.nice(10)
    paths = [Path(request["folder"], f"{number}.recipe") for number in range(len(request["sizes"]))]
    orders = {Order(partial(_recipe, path), *size): path for path, size in zip(paths, request["sizes"], strict=True)}
    with closing(Workers()) as workers:
        for order, made in filter(None, recipes.make(list(orders), workers, progress)):
            _write(orders[order].with_suffix(".made"), made)


def _recipe(path: Path, _workers: Workers) -> Recipe:
    return pickle.loads(path.read_bytes())


def _write(path: Path, value: Recipe | Made) -> None:
    """The folder is ours alone, so what is read from it can be trusted."""
    (partial_path := path.with_suffix(".partial")).write_bytes(pickle.dumps(value))
    partial_path.replace(path)


def _take(path: Path) -> Made:
    content = path.read_bytes()
    path.unlink()
    return pickle.loads(content)
