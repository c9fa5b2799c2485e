"""The memory that this process has held, and may still take. Memory on a graphics card is not counted."""

import ctypes
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_MOST_HEAPS = -8  # M_ARENA_MAX


def peak_megabytes() -> float:
    if sys.platform == "win32":
        return _working_set()[0] / 2**20
    elif sys.platform == "darwin":  # noqa: RET505
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    else:
        # On Linux, `getrusage` starts from the parent's peak.
        return _kilobytes("/proc/self/status", "VmHWM") / 2**10


def held_megabytes() -> float:
    if sys.platform == "win32":
        return _working_set()[1] / 2**20
    elif sys.platform == "darwin":  # noqa: RET505
        return int(subprocess.check_output(["/bin/ps", "-o", "rss=", "-p", str(os.getpid())])) / 2**10
    else:
        return _kilobytes("/proc/self/status", "VmRSS") / 2**10


def available() -> float:
    """The bytes that this process can still take, before the system swaps or stops it."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX: two 32-bit words, of which the first is its size, then the total and the free memory.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[2]
    elif sys.platform == "darwin":  # noqa: RET505
        # It compresses what is idle, so what is free says little.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    else:
        import resource

        found = [_kilobytes("/proc/meminfo", "MemAvailable") << 10]
        for limit, used in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
            if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                found.append(most - (_kilobytes("/proc/self/status", used) << 10))
        # A container has a limit of its own.
        with suppress(OSError, ValueError):
            found.append(
                int(Path("/sys/fs/cgroup/memory.max").read_text()) - (_kilobytes("/proc/self/status", "VmRSS") << 10)
            )
        return min(found)


def give_back() -> None:
    """The C library of Linux keeps what was freed, which would then count towards the next peak."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


def use_one_heap() -> None:
    """Call it before threads start. On Linux each gets a heap, whose last 64 MB `give_back` cannot free."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_MOST_HEAPS, 1)


def _working_set() -> list[int]:
    """On Windows: its peak, and its size now."""
    # PROCESS_MEMORY_COUNTERS: two 32-bit words, then eight sizes, of which these are the first two.
    counters = (ctypes.c_uint64 * 9)()
    ctypes.WinDLL("psapi").GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))  # type: ignore[attr-defined]
    return counters[1:3]


def _kilobytes(path: str, field: str) -> int:
    return int(Path(path).read_text().partition(f"{field}:")[2].split()[0])
