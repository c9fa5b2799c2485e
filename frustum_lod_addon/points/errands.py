"""Work that the window must not wait for, in a thread that ends with it. It never touches bpy."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..core import InputError

# A server that has failed is left alone for so long.
_SECONDS_AFTER_FAILURE = 3


class Errand:
    """Its thread is a daemon, unlike a pool's, so a server that hangs cannot keep Blender from quitting."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        self._ended_at: float | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        """Whether it has succeeded, or has failed long enough ago for another try."""
        wait = _SECONDS_AFTER_FAILURE if self.error else 0
        return self._ended_at is not None and time.monotonic() >= self._ended_at + wait

    def wait(self) -> Any:
        self._thread.join()
        self.check()
        return self.result

    def check(self) -> None:
        if self.error:
            raise InputError(str(self.error)) if isinstance(self.error, InputError) else self.error

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            self.result = work()
        except BaseException as error:  # the thread that asks raises it
            self.error = error
        self._ended_at = time.monotonic()
