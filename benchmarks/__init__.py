"""Each figure is a ratio to a baseline that is measured in the same run."""

import sys
from pathlib import Path

# The benchmarks build their scenes with the tests' helpers.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
