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
    command = [
        sys.executable,
        "-c",
        "import bpy; bpy.context.preferences.system.use_online_access = True; " * is_online + code,
    ]
    if bpy.app.binary_path:
        command = [bpy.app.binary_path, "--background", "--python-use-system-env", *_enabling_us()]
        command += [
            "--online-mode" if is_online else "--offline-mode",
            "--python-exit-code",
            "1",
            "--python-expr",
            code,
        ]
    return Job(command, request)


def _enabling_us() -> list[str]:
    """A Blender that starts with preferences that were saved before we were installed would delete our wheels."""
    return ["--addons", _PACKAGE.rpartition(".")[0]] if _PACKAGE.startswith("bl_ext.") else []
