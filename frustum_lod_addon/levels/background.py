"""Work in another Blender, while the user works in this one. Each result comes through a folder as it is made."""

import os
import pickle
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from ..blender import other_blender
from ..jobs import processes, workspace
from .workers import cache_folder


class Background:
    def __init__(self, module: str) -> None:
        """The `main` of that module calls `serve`."""
        self.waiting: dict[Any, Any] = {}  # orders of plain data, by any key
        self.running: dict[int, Any] = {}  # the keys, by the numbers of their orders
        self._module, self._files = module, ExitStack()
        self._job: processes.Job | None = None

    @property
    def due(self) -> list[Any]:
        return [*self.running.values(), *self.waiting]

    @cached_property
    def folder(self) -> Path:
        """It is ours alone, so what is read from it can be trusted."""
        return self._files.enter_context(workspace.temporary())

    def poll(self) -> dict[Any, Any]:
        """The new results by key, with None where the process has failed. It is started on what waits."""
        found, has_ended = {}, self._job and self._job.done
        for path in self.folder.glob("*.made") if self._job else ():
            found[self.running.pop(int(path.stem))] = pickle.loads(path.read_bytes())
            path.unlink()
        if has_ended:
            self._job.cancel()
            found, self.running, self._job = found | dict.fromkeys(self.running.values()), {}, None
        if self.waiting and not self._job:
            request = str(self.folder), str(cache_folder()), list(self.waiting.values())
            self._job = other_blender.start(self._module, request)
            self.running, self.waiting = dict(enumerate(self.waiting)), {}
        return found

    def stop(self) -> None:
        """End the process, and delete the folder. What has been finished is in the cache."""
        if self._job:
            self._job.cancel()
        self._files.close()
        vars(self).pop("folder", None)
        self.waiting, self.running, self._job = {}, {}, None


def serve(work: Callable[[list[Any], Path], Iterable[tuple[int, Any]]]) -> None:
    """In the other process. `work` takes the orders and the folder, and yields each order's number with its result."""

    def run(request: Any, _progress: Any) -> None:
        folder, os.environ["FRUSTUM_LOD_CACHE"], orders = request
        if hasattr(os, "nice"):
            os.nice(10)
        for number, result in work(orders, Path(folder)):
            (path := Path(folder, "result.partial")).write_bytes(pickle.dumps(result))
            path.replace(path.with_name(f"{number}.made"))

    processes.serve(run, abrupt=True)
