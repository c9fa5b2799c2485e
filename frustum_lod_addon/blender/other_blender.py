"""Start a job in another Blender."""

import sys
from typing import Any

import bpy

from ..jobs.processes import Job

_PACKAGE = __name__.rsplit(".", 2)[0]


def start(module: str, request: Any) -> Job:
    """It runs the `main` of this module of the package."""
    # With the user's preferences, for their GPU and their add-ons. Among those may be this very package.
    code = (
        "import importlib, sys; "
        f"importlib.import_module(({_PACKAGE!r} if {_PACKAGE!r} in sys.modules else 'frustum_lod_addon')"
        f" + '.{module}').main()"
    )
    is_online = bpy.app.online_access
    if not bpy.app.binary_path:
        going_online = "import bpy; bpy.context.preferences.system.use_online_access = True; " if is_online else ""
        return Job([sys.executable, "-c", going_online + code], request)
    options = ["--python-use-system-env", *_enabling_us(), "--online-mode" if is_online else "--offline-mode"]
    script = ["--python-exit-code", "1", "--python-expr", code]
    return Job([bpy.app.binary_path, "--background", *options, *script], request)


def _enabling_us() -> list[str]:
    """A Blender that starts with preferences that were saved before we were installed would delete our wheels."""
    return ["--addons", _PACKAGE.rpartition(".")[0]] if _PACKAGE.startswith("bl_ext.") else []
