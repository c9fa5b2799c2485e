import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work, repeats):
    return statistics.median(seconds(work) for _ in range(repeats))


def peak_megabytes(process="self"):
    """Linux only. Unlike `getrusage`, this does not inherit the parent's peak."""
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    except OSError:  # it has just ended
        return 0
    return int(found[1]) / 1024 if found else 0


def children():
    """The ids of the processes that this thread has started."""
    return Path("/proc/thread-self/children").read_text().split()


def command(*words):
    """Its seconds, and its peak memory in MB."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{words} failed")
    return time.perf_counter() - started, peak


def alone(work, *arguments):
    """In a new process, with cold caches and a peak memory of its own."""
    paths = sys.path[:]
    # bpy adds a folder that would hide it from the new process.
    sys.path[:] = [path for path in paths if "scripts" not in Path(path).parts]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(work, *arguments).result()
    sys.path[:] = paths
    return result


@contextmanager
def empty_cache():
    """The levels that are made within this block find nothing in their cache."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, FRUSTUM_LOD_CACHE=folder):
        yield


def figure(label, value, unit=""):
    print(f"{label:<66}{value:>11,.2f} {unit}", flush=True)


def target(label, value, at_least=None, at_most=None):
    met = value >= at_least if at_most is None else value <= at_most
    goal = f">= {at_least}" if at_most is None else f"<= {at_most}"
    print(f"{label:<66}{value:>11,.4g}    target {goal}: {'met' if met else 'MISSED'}", flush=True)
