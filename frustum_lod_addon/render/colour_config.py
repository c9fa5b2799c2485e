"""Bring the OCIO configuration that the environment names into a job's folder."""

import glob
import os
import re
import shutil
from pathlib import Path

import bpy

# Some builds of Blender have no OpenColorIO for Python, and none has a reader of YAML.
_TABLE = re.compile(r"""\bsrc:\s*["']?([^,}"'\n]+\.\w+)""")
_SUFFIXES = {"cube", "spi1d", "spi3d", "spimtx", "3dl", "csp", "clf", "ctf", "cc", "ccc", "cdl", "lut", "icc", "icm"}
_MOST_FOLDERS_DOWN = 4


def bring_in(folder: Path) -> tuple[str, set[Path]]:
    """Returns what the farm must set OCIO to, which is a name within the folder, and the files that were not found."""
    if (name := os.environ.get("BLENDER_OCIO") or os.environ.get("OCIO", "")).startswith("ocio://"):
        return name, set()
    # Blender names its own configuration there too.
    blenders = Path(bpy.utils.system_resource("DATAFILES", path="colormanagement"))  # type: ignore[attr-defined]
    if not (config := Path(name)).is_file() or config.resolve().parent == blenders.resolve():
        return "", set()
    folder.mkdir(parents=True, exist_ok=True)
    is_archive, missing = config.suffix == ".ocioz", set()
    shutil.copyfile(config, folder / (own := "config.ocioz" if is_archive else "config.ocio"))
    for table in set() if is_archive else set(_TABLE.findall(config.read_text("utf-8"))):
        patterns = ("*/" * depth + glob.escape(table) for depth in range(_MOST_FOLDERS_DOWN))
        is_within = not (Path(table).is_absolute() or ".." in table)
        found = [path for pattern in patterns if is_within for path in config.parent.glob(pattern)]
        for path in found:
            (copy := folder / path.relative_to(config.parent)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        # A colour space is named in the same way as a table.
        missing |= {Path(table)} if not found and table.rpartition(".")[2].lower() in _SUFFIXES else set()
    return own, missing
