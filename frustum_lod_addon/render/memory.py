"""The most memory that this process has held. Memory on a graphics card is not counted."""

import sys
from pathlib import Path


def peak_megabytes() -> float:
    if sys.platform == "win32":
        import ctypes

        # PROCESS_MEMORY_COUNTERS: two 32-bit words, then eight sizes, of which the peak working set is the first.
        counters = (ctypes.c_uint64 * 9)()
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return counters[1] / 2**20
    elif sys.platform == "darwin":  # noqa: RET505
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    else:
        # On Linux, `getrusage` starts from the parent's peak.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
