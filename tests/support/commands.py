"""Run the product's commands in a process of their own."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def command_line(*arguments):
    import bpy

    arguments = [str(argument) for argument in arguments]
    command = [sys.executable, "-m", "frustum_lod_addon", *arguments]
    if bpy.app.binary_path:
        # Within Blender, Python alone has no bpy.
        paths = f"import sys; sys.path += {sys.path!r}; "
        code = paths + "import frustum_lod_addon; frustum_lod_addon.register()"
        command = [
            bpy.app.binary_path,
            "-b",
            "--factory-startup",
            "--python-expr",
            code,
            "-c",
            "frustum_lod",
            *arguments,
        ]
    return command


def frustum_lod(*arguments, **options):
    result = subprocess.run(command_line(*arguments), cwd=ROOT, capture_output=True, text=True, check=False, **options)
    # Blender itself says this as it starts in a chroot.
    result.stderr = result.stderr.replace("could not get a list of mounted file-systems\n", "")
    return result
