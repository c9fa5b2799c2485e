"""The layout of docs/code.md."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "frustum_lod_addon"
ROWS = [
    ["core"], ["jobs"], ["points", "simplify"], ["blender"], ["levels"], ["clouds", "lines", "scatters", "textures"],
    ["viewport", "bake"], ["render"], ["events"], ["api"], ["demo"], ["cli"], ["ui"],
]  # fmt: skip
ROW_OF = {layer: number for number, row in enumerate(ROWS) for layer in row}
BLENDER_MODULES = {"bpy", "bmesh", "mathutils", "gpu", "gpu_extras", "blf", "bpy_extras"}
# By their parts, as in ("core", "boxes") and ("core", "__init__").
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path.read_text() for path in sorted(PACKAGE.rglob("*.py"))}


def imports(module):
    """Each import as its parts, and whether it is one of the package's."""
    for node in ast.walk(ast.parse(MODULES[module])):
        if isinstance(node, ast.Import):
            yield from ((tuple(alias.name.split(".")), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield tuple(node.module.split(".")), False
        elif isinstance(node, ast.ImportFrom):
            base = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                options = ((*base, alias.name), (*base, alias.name, "__init__"), base, (*base, "__init__"))
                yield next(option for option in options if option in MODULES), True


def test_every_folder_has_a_row():
    assert {module[0] for module in MODULES} - {"__init__", "__main__"} == set(ROW_OF)


@pytest.mark.parametrize("layer", ROW_OF)
def test_imports_are_relative_and_point_one_way(layer):
    forbidden = {"frustum_lod_addon", *(other for other, row in ROW_OF.items() if row >= ROW_OF[layer])} - {layer}
    if ROW_OF[layer] < ROW_OF["blender"]:
        forbidden |= BLENDER_MODULES
    wrong = {m: forbidden.intersection(parts[0] for parts, _ in imports(m)) for m in MODULES if m[0] == layer}
    assert not {module: names for module, names in wrong.items() if names}


def test_no_modules_import_in_a_circle():
    # The package's own `register` loads `ui` only when it is called.
    graph = {module: {parts for parts, ours in imports(module) if ours} for module in MODULES if module[0] in ROW_OF}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def test_no_folder_holds_over_a_quarter_of_the_package():
    sizes = {layer: sum(len(text) for module, text in MODULES.items() if module[0] == layer) for layer in ROW_OF}
    assert max(sizes.values()) <= sum(sizes.values()) / 4, sizes


def test_only_the_ui_calls_our_operators():
    calls = ("ops.frustum_lod", "operators.frustum_lod")
    assert not [module for module, text in MODULES.items() if module[0] != "ui" and any(c in text for c in calls)]


def test_core_loads_no_blender():
    code = "import sys, frustum_lod_addon.core; sys.exit('bpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, check=True)
