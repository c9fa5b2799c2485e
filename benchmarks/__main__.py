"""python -m benchmarks [NAME...]: run the named benchmarks, or all, each in a process of its own."""

import importlib
import subprocess
import sys

from .timing import empty_cache

NAMES = [
    "evaluate",
    "live",
    "instances",
    "viewport",
    "traces",
    "window",
    "flight",
    "many",
    "preview",
    "idle",
    "points",
    "streaming",
    "levels",
    "render",
    "shots",
    "budgets",
    "f12",
    "animation",
    "scatter",
]

if __name__ == "__main__":
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No such benchmark: {', '.join(unknown)}. There are: {', '.join(NAMES)}")
    if len(names) > 1:
        sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names))
    print(f"\n== {names[0]}", flush=True)
    with empty_cache():
        importlib.import_module(f"benchmarks.{names[0]}").run()
