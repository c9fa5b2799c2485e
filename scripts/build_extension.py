"""Build the extension's zip."""

import argparse
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--platform")
    options = parser.parse_args()
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    options.output.mkdir(parents=True, exist_ok=True)
    target = options.output / f"{manifest['id']}-{manifest['version']}.zip"
    files = [ROOT / name for name in ("blender_manifest.toml", "__init__.py", "LICENSE")]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in [*files, *sorted((ROOT / "frustum_lod_addon").rglob("*.py"))]:
            archive.write(path, path.relative_to(ROOT))
    print(target)


if __name__ == "__main__":
    main()
