"""Run pytest within the real executable: blender -b --python tests/in_blender.py -- PACKAGES [ARGUMENTS]

PACKAGES is a folder that holds pytest and the other dependencies, for Blender's own Python.
"""

import sys

packages, *arguments = sys.argv[sys.argv.index("--") + 1 :]
sys.path.append(packages)
# The tests write files with laspy, which would load pyproj beside this Blender's own PROJ.
sys.modules["pyproj"] = None

import pytest  # noqa: E402

sys.exit(pytest.main(arguments))
