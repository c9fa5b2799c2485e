"""Simplify on all cores. No thread may touch bpy, so each asks the main thread for what it needs of Blender."""

import ctypes
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from bpy.types import Mesh

from ..blender import user_folders, versions
from ..blender.scratch import Scratch
from ..blender.shading import Needs
from ..simplify import meshopt
from ..simplify.cache import Cache
from ..simplify.ladder import Ladder, Source
from . import conversion
from .blender_tools import BlenderTools

Task = TypeVar("Task")
Result = TypeVar("Result")
_WAIT_SECONDS = 0.05


@cache
def meshoptimizer() -> ctypes.CDLL | None:
    return meshopt.load(versions.library_folders())


def cache_folder() -> Path:
    return Path(os.environ.get("FRUSTUM_LOD_CACHE") or user_folders.of("levels"))


class Workers:
    """Use it in a `closing` block: no thread outlives that."""

    def __init__(self) -> None:
        self._scratch, self._cache = Scratch(), Cache(cache_folder())
        self._library = meshoptimizer()
        # While one thread waits for Blender, another can work.
        self._count = (os.cpu_count() or 1) + 1
        self._pool = ThreadPoolExecutor(self._count)
        self._requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._running: dict[Future[Any], Any] = {}
        self._closing = False
        self.tools = BlenderTools(self._scratch, self.ask)

    def source(self, mesh: Mesh, needs: Needs, opacities: tuple[float, ...]) -> Source:
        """Call it on the main thread."""
        names = needs.attributes_of(mesh)
        read = partial(self.ask, partial(conversion.to_arrays, mesh, names))
        return Source(*conversion.defining(mesh, names), opacities, read)

    def ladder(self, source: Source) -> Ladder:
        return Ladder(source, self.tools, self._library, self._cache)

    def run(
        self, tasks: Iterable[Task], prepare: Callable[[Task], Callable[[], Result]]
    ) -> Iterator[tuple[Task, Result] | None]:
        """Yield each task with its result as it is done, and None now and then in between.

        `prepare` reads Blender on the main thread, and returns the work for another. Only a few are read ahead.
        """
        pending = deque(tasks)
        while pending or self._running:
            if pending and len(self._running) < self._count:
                task = pending.popleft()
                future = self._pool.submit(prepare(task))
                self._running[future] = task
                future.add_done_callback(lambda _: self._requests.put(lambda: None))
            else:
                self._serve()
            for future in [future for future in self._running if future.done()]:
                yield self._running.pop(future), future.result()
            yield None

    def close(self) -> None:
        self._closing = True
        while not all(future.done() for future in self._running):
            self._serve()
        self._pool.shutdown()
        self._scratch.close()
        self._cache.trim()

    def ask(self, work: Callable[[], Result]) -> Result:
        """Have the main thread do this, and wait for it."""
        if threading.current_thread() is threading.main_thread():
            return work()
        answer: Future[Result] = Future()

        def request() -> None:
            try:
                if self._closing:
                    raise CancelledError
                answer.set_result(work())
            except BaseException as error:
                answer.set_exception(error)
                if not isinstance(error, Exception):
                    raise

        self._requests.put(request)
        return answer.result()

    def _serve(self) -> None:
        with suppress(queue.Empty):
            self._requests.get(timeout=_WAIT_SECONDS)()
