"""Build the shots that the benchmarks measure."""

import argparse
from pathlib import Path

from . import layouts, own_assets

parser = argparse.ArgumentParser("python -m benchmarks.production", description=__doc__)
parser.add_argument("out", type=Path, help="the folder to write them to")
parser.add_argument("shots", nargs="*", help=f"default: {' '.join(layouts.SHOTS)}")
parser.add_argument("--assets", type=Path, help="a folder of KIND/NAME/FILE; default: assets that are made in OUT")
parser.add_argument("--seed", type=int, default=0)
given = parser.parse_args()
if unknown := set(given.shots) - set(layouts.SHOTS):
    parser.error(f"no such shot: {', '.join(sorted(unknown))}")
out = given.out.resolve()
assets = given.assets.resolve() if given.assets else own_assets.make(out / "assets")
for name in given.shots or layouts.SHOTS:
    print(layouts.build_shot(name, assets, out, given.seed))
