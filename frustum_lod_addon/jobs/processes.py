"""Long work in a process of its own, so that Blender stays usable.

The worker gets one line of JSON, and answers with lines of progress and a result. It stops, and cleans up,
when its standard input closes: on cancel, and when Blender is killed.
"""

import _thread
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..core import InputError
from .progress import Progress, silent

# Libraries print to the same stream.
_MARK = "frustum-lod job: "
_GRACE_SECONDS, _POLL_SECONDS = 10, 0.02
_LOG_LINES = 10_000
_KILLED = -9


def import_paths() -> list[str]:
    """With these, another process imports this package by its plain name, and finds the bundled wheels."""
    # Once it is loaded, the bpy wheel adds a folder that would hide it from a new process.
    return [str(Path(__file__).parents[2]), *(path for path in sys.path if not Path(path, "bpy", "path.py").exists())]


def _environment() -> dict[str, str]:
    """Blender ignores the user's variables for Python, which may be meant for another one. So must its workers."""
    ignored = sys.flags.ignore_environment
    kept = {name: value for name, value in os.environ.items() if not (ignored and name.startswith("PYTHON"))}
    # Unbuffered, the cause of a crash is its last line.
    return kept | {"PYTHONPATH": os.pathsep.join(import_paths()), "PYTHONNOUSERSITE": "1", "PYTHONUNBUFFERED": "1"}


def piped(command: Sequence[str]) -> "subprocess.Popen[bytes]":
    """A worker for many short questions."""
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(), creationflags=flags
    )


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
    """What the worker prints goes to a file, which is read as `done` is asked. A pipe would need a thread."""

    def __init__(self, command: Sequence[str], request: Any) -> None:
        self.share, self.doing = 0.0, "Starting"
        self._outcome: dict[str, Any] = {}
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._unread, self._deadline = b"", math.inf
        self._files = ExitStack()
        output = self._files.enter_context(tempfile.NamedTemporaryFile(prefix="frustum-lod-"))  # noqa: SIM115
        # Windows opens a temporary file again only as a temporary one.
        flags = os.O_RDONLY | getattr(os, "O_TEMPORARY", 0) | getattr(os, "O_BINARY", 0)
        self._output = self._files.enter_context(os.fdopen(os.open(output.name, flags), "rb"))
        self._process: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=_environment(),
            encoding="utf-8",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        with suppress(OSError):  # its end is reported by `result`
            print(json.dumps(request), file=self._process.stdin, flush=True)

    @property
    def done(self) -> bool:
        has_ended = self._process.poll() is not None
        self._read()
        # The work is done even if the process never ends, as any add-on can cause in the bpy 4.5 wheel.
        return has_ended or time.monotonic() > self._deadline

    def result(self, progress: Progress = silent) -> Any:
        _wait_for(self, progress)
        if "result" in self._outcome:
            return self._outcome["result"]
        if "error" in self._outcome:
            raise InputError(self._outcome["error"])
        raise WorkerCrash(self._process.returncode, self._log)

    def cancel(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(min(_GRACE_SECONDS, self._deadline - time.monotonic()))
        self._process.kill()
        self._process.wait()
        self._read()
        self._files.close()

    def _read(self) -> None:
        if self._output.closed:
            return
        *lines, self._unread = (self._unread + self._output.read()).split(b"\n")
        for line in (each.decode(errors="replace").rstrip() for each in lines):
            _, mark, message = line.partition(_MARK)
            if mark and message.endswith("}"):
                self._outcome |= json.loads(message)
                self.share, self.doing = self._outcome.get("progress", (self.share, self.doing))
            elif line:
                self._log.append(line)
        if self._outcome.keys() & {"result", "error"} and self._deadline == math.inf:
            self._deadline = time.monotonic() + _GRACE_SECONDS
            with suppress(OSError):
                self._process.stdin.close()


# Yields each job with its share of the whole, and is sent its result. If the job crashes, that is raised within it.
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
                self._job, self._weight = self._next()
            except (StopIteration, InputError, WorkerCrash) as end:
                self._end = end
        return self._end is not None

    def result(self, progress: Progress = silent) -> Any:
        _wait_for(self, progress)
        if isinstance(self._end, StopIteration):
            return self._end.value
        raise self._end or InputError("Cancelled")

    def cancel(self) -> None:
        self._job.cancel()
        self._steps.close()

    def _next(self) -> tuple[Job, float]:
        try:
            result = self._job.result()
        except WorkerCrash as crash:
            return self._steps.throw(crash)
        self._before += self._weight
        return self._steps.send(result)


def _wait_for(job: Job | Series, progress: Progress) -> None:
    try:
        while not job.done:
            progress(job.share, job.doing)
            time.sleep(_POLL_SECONDS)
    finally:
        job.cancel()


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
