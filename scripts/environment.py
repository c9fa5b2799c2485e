"""Make the virtual environment for `make`, or say what has to be installed first. Runs on any Python 3."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each bpy wheel is built for one Python. The older comes first, since more Blenders can open the demo that it saves.
WHEELS = {"3.11": "bpy==4.5.*", "3.13": "bpy==5.2.*"}
LINTERS = ["ruff==0.17.*", "mypy==2.5.*", "fake-bpy-module-4-5", "numpy==2.2.*"]
LIBRARIES = "libx11-6 libxrender1 libxfixes3 libxi6 libxkbcommon0 libsm6 libgl1 libegl1 libegl-mesa0 libgl1-mesa-dri"


def run(*command):
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False)


def version_of(python):
    code = "import sys; print('%d.%d' % sys.version_info[:2])"
    return run(python, "-c", code).stdout.strip() if shutil.which(str(python)) else None


def find_python(versions):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in versions:
        for python in ("python" + version, *sorted(pyenv.glob("versions/" + version + ".*/bin/python"))):
            if version_of(python) == version:
                return python
    sys.exit(
        "Blender's bpy package needs Python " + " or ".join(versions) + ", and none was found.\n"
        "Install one (for example: apt install python3.11-venv, brew install python@3.11, or pyenv install 3.11),\n"
        "or name yours: make demo PYTHON=/path/to/python"
    )


def install(folder, python, packages):
    print("Setting up", folder, "with", " ".join(packages), flush=True)
    if run(python, "-m", "venv", "--clear", folder).returncode:
        sys.exit("Python could not make a virtual environment. On Debian or Ubuntu: apt install python3-venv")
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, *packages], cwd=ROOT):
        sys.exit("pip could not install the packages: see its message above.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python")
    parser.add_argument("--bpy")
    parser.add_argument("--lint", action="store_true")
    options = parser.parse_args()
    versions = list(WHEELS)
    if options.bpy:
        versions = ["3.11" if "=4." in options.bpy or "=5.0" in options.bpy else "3.13"]
    python = options.python or find_python(versions)
    version = version_of(python)
    if version not in WHEELS:
        sys.exit(f"{python} is not Python {' or '.join(WHEELS)}, which Blender's bpy package needs.")
    packages = ["-e", ".", *LINTERS] if options.lint else ["-e", ".[test]", options.bpy or WHEELS[version]]

    folder = options.folder.absolute()
    stamp, wanted = folder / "installed", repr((version, packages, (ROOT / "pyproject.toml").read_text()))
    if not stamp.exists() or stamp.read_text() != wanted:
        if folder.exists() and any(folder.iterdir()) and not (folder / "pyvenv.cfg").exists():
            sys.exit(f"{folder} exists and is not a virtual environment, so it is left alone.")
        install(folder, python, packages)
        stamp.write_text(wanted)
    if not options.lint:
        loaded = run(folder / "bin/python", "-c", "import bpy")
        if loaded.returncode:
            cause = loaded.stderr.strip().splitlines()[-1:]
            sys.exit(f"Blender could not load: {''.join(cause)}\nOn Debian or Ubuntu: apt install {LIBRARIES}")


if __name__ == "__main__":
    main()
