"""Long work in a process of its own, so that Blender stays usable. No thread may touch bpy.

The worker gets one line of JSON, and answers with lines of progress and a result. It stops, and cleans up,
when its standard input closes: on cancel, and when Blender is killed.
"""

import _thread
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core import InputError
from .progress import Progress, silent

# Libraries print to the same stream.
_MARK = "frustum-lod job: "
_GRACE_SECONDS = 10
_LOG_LINES = 10_000
_KILLED = -9


def import_paths() -> list[str]:
    """With these, another process imports this package by its plain name, and finds the bundled wheels."""
    # Once it is loaded, the bpy wheel adds a folder that would hide it from a new process.
    return [str(Path(__file__).parents[2]), *(path for path in sys.path if not Path(path, "bpy", "path.py").exists())]


class WorkerCrash(RuntimeError):
    """The other process ended without an answer. All that it printed is in the file `log`."""

    def __init__(self, status: int, lines: Sequence[str]) -> None:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="frustum-lod-crash-", suffix=".log", delete=False
        ) as file:
            file.writelines(f"{line}\n" for line in lines)
        self.log = Path(file.name)
        cause = lines[-1] if lines else "no message"
        if status == _KILLED:
            cause = "it was killed, as happens when memory runs out"
        super().__init__(f"The background process crashed with status {status} ({cause}). Its log is {self.log}")


class Job:
    def __init__(self, command: Sequence[str], request: Any) -> None:
        self.share, self.doing = 0.0, "Starting"
        self._outcome: dict[str, Any] = {}
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._process: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(import_paths())},
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        with suppress(OSError):  # its end is reported by `result`
            print(json.dumps(request), file=self._process.stdin, flush=True)

    @property
    def done(self) -> bool:
        return not self._listener.is_alive()

    def result(self, progress: Progress = silent) -> Any:
        """Wait for the end."""
        try:
            while not self.done:
                progress(self.share, self.doing)
                self._listener.join(0.1)
        finally:
            self.cancel()
        if "result" in self._outcome:
            return self._outcome["result"]
        if "error" in self._outcome:
            raise InputError(self._outcome["error"])
        raise WorkerCrash(self._process.returncode, self._log)

    def cancel(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        with self._process.stdout as lines:
            for line in lines:
                _, mark, message = line.partition(_MARK)
                if mark and message.endswith("}\n"):
                    self._outcome |= json.loads(message)
                    self.share, self.doing = self._outcome.get("progress", (self.share, self.doing))
                elif line.strip():
                    self._log.append(line.rstrip())
                if self._outcome.keys() & {"result", "error"}:
                    # The work is done even if the process never ends, as any add-on can cause in the bpy 4.5 wheel.
                    self.cancel()
                    return


# Yields each job with its share of the whole, and is sent its result.
JobSteps = Generator[tuple[Job, float], Any, Any]


class Series:
    """Jobs that follow one another, seen as one. The first starts at once, and the others as `done` is asked."""

    def __init__(self, steps: JobSteps) -> None:
        self._steps, self._before = steps, 0.0
        self._job, self._weight = next(steps)
        self._end: StopIteration | InputError | WorkerCrash | None = None

    @property
    def share(self) -> float:
        return self._before + self._weight * self._job.share

    @property
    def doing(self) -> str:
        return self._job.doing

    @property
    def done(self) -> bool:
        if self._end is None and self._job.done:
            try:
                weight = self._weight
                self._job, self._weight = self._steps.send(self._job.result())
                self._before += weight
            except (StopIteration, InputError, WorkerCrash) as end:
                self._end = end
        return self._end is not None

    def result(self, progress: Progress = silent) -> Any:
        """Wait for the end."""
        try:
            while not self.done:
                progress(self.share, self.doing)
                time.sleep(0.05)
        finally:
            self.cancel()
        if isinstance(self._end, StopIteration):
            return self._end.value
        raise self._end or InputError("Cancelled")

    def cancel(self) -> None:
        self._job.cancel()
        self._steps.close()


def serve(work: Callable[[Any, Progress], Any], abrupt: bool = False) -> None:
    """The worker's side. Work that Python cannot interrupt, such as a render, must be `abrupt`."""

    def tell(**message: Any) -> None:
        with suppress(OSError):
            os.write(1, f"\n{_MARK}{json.dumps(message)}\n".encode())

    def watch() -> None:
        while os.read(parent, 1):
            pass
        if finished.is_set():
            return
        if abrupt:
            os._exit(1)
        _thread.interrupt_main()

    request, finished = json.loads(sys.stdin.readline()), threading.Event()
    # On Windows, loading a library can hang while a thread waits on the standard input itself.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A process that a script started in the background ignores interrupts, and so would we.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch, daemon=True).start()
    try:
        outcome = {"result": work(request, lambda share, doing: tell(progress=(share, doing)))}
    except (InputError, OSError) as error:
        outcome = {"error": str(error)}
    except KeyboardInterrupt:
        outcome = {"error": "Cancelled"}
    finished.set()
    tell(**outcome)
