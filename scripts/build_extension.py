"""Build the extension: a zip for each platform, with its wheels for each Python that Blender comes with."""

import argparse
import json
import platform
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Blender brings numpy. The rest of what these need is listed too.
PACKAGES = [
    "laspy==2.7.*",
    "lazrs==0.8.*",
    "pye57==0.4.*",
    "pyproj==3.7.*",
    "certifi",
    "pyquaternion==0.9.*",
    "python-neo-lzf==0.3.*",
]
# Blender's own builds have these. Linux distributions build it with others too, and Intel Macs end at Blender 4.5.
PYTHONS = ["3.11", "3.13"]
OTHER_PYTHONS = {"linux-x64": [*PYTHONS, "3.12", "3.14"], "macos-x64": ["3.11"]}
# There is no wheel of pye57 for Intel Macs, so they read every format but E57.
LACKING = {"macos-x64": ("pye57", "pyquaternion")}
PLATFORMS = {
    "linux-x64": ["manylinux2014_x86_64", "manylinux_2_28_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_14_0_arm64"],
    "macos-x64": ["macosx_13_0_x86_64"],
}


def wheels_for(name):
    """Downloaded once, into a folder that git ignores."""
    folder = ROOT / "wheels" / name
    pythons = OTHER_PYTHONS.get(name, PYTHONS)
    packages = [each for each in PACKAGES if each.partition("=")[0] not in LACKING.get(name, ())]
    stamp, wanted = folder / "downloaded", repr((packages, pythons, PLATFORMS[name]))
    if not stamp.exists() or stamp.read_text() != wanted:
        for old in folder.glob("*.whl"):
            old.unlink()
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        pip += ["--only-binary=:all:", f"--dest={folder}", *(f"--platform={tag}" for tag in PLATFORMS[name])]
        for python in pythons:
            if subprocess.call([*pip, f"--python-version={python}", *packages]):
                sys.exit("pip could not download the wheels: see its message above.")
        stamp.write_text(wanted)
    return sorted(folder.glob("*.whl"))


def build(name, folder):
    text = (ROOT / "blender_manifest.toml").read_text()
    manifest, wheels = tomllib.loads(text), wheels_for(name)
    listed = json.dumps([f"./wheels/{wheel.name}" for wheel in wheels], indent=2)
    target = folder / f"{manifest['id']}-{manifest['version']}-{name}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", f'platforms = ["{name}"]\nwheels = {listed}\n{text}')
        for path in [ROOT / "__init__.py", ROOT / "LICENSE", *sorted((ROOT / "frustum_lod_addon").rglob("*.py"))]:
            archive.write(path, path.relative_to(ROOT))
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
    return target


def main():
    mac = "macos-arm64" if platform.machine() == "arm64" else "macos-x64"
    here = {"Windows": "windows-x64", "Darwin": mac}.get(platform.system(), "linux-x64")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--platform", choices=[*PLATFORMS, "all"], default=here)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    for name in PLATFORMS if options.platform == "all" else [options.platform]:
        print(build(name, options.output))


if __name__ == "__main__":
    main()
