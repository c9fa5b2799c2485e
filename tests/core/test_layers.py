import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "frustum_lod_addon"
LAYERS = ["core", "jobs", "workspace", "points", "scene", "renders", "api", "demo", "cli", "ui"]
BLENDER_MODULES = {"bpy", "bmesh", "mathutils", "gpu", "gpu_extras", "blf", "bpy_extras"}
MODULES = [path.relative_to(PACKAGE).with_suffix("") for path in sorted(PACKAGE.rglob("*.py"))]


def imports(module):
    """Absolute top-level names, and the layers that relative imports reach."""
    for node in ast.walk(ast.parse((PACKAGE / module).with_suffix(".py").read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(module.parts)):
            yield from [node.module.split(".")[0]] if node.module else (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_are_relative_and_point_one_way(layer):
    forbidden = {"frustum_lod_addon", *LAYERS[LAYERS.index(layer) + 1 :]}
    if LAYERS.index(layer) < LAYERS.index("scene"):
        forbidden |= BLENDER_MODULES
    wrong = {str(m): forbidden.intersection(imports(m)) for m in MODULES if m.parts[0] == layer}
    assert not {module: names for module, names in wrong.items() if names}


def test_core_loads_no_blender():
    code = "import sys, frustum_lod_addon.core; sys.exit('bpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, check=True)
