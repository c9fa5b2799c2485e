"""python -m support.fuzzing FOLDER COUNT: read damaged point files, under a cap on memory and time.

Anything but an `InputError` ends the process, and the file that caused it stays in the folder.
"""

import re
import resource
import signal
import struct
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import lzf
import numpy as np

from frustum_lod_addon.core import InputError
from frustum_lod_addon.points import indexing

from . import clouds

MEMORY, SECONDS = 2 << 30, 10
WORDS = [
    b"-1",
    b"0",
    b"1e308",
    b"-1e308",
    b"nan",
    b"inf",
    b"9" * 19,
    b"4294967296",
    b"",
    b'"',
    b"\n",
    b"\0",
    b"list",
    b",",
]


def seeds(folder):
    points = clouds.hill(60).astype("<f4")
    rows = "".join(f"{x:.3f} {y:.3f} {z:.3f} 7 10 20 30\n" for x, y, z in points)
    pcd = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 60\nHEIGHT 1\nPOINTS 60\nDATA {}\n"
    ply = "ply\nformat ascii 1.0\nelement vertex 60\n"
    ply += "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity", "red", "green", "blue"))
    packed = lzf.compress(points.T.tobytes(), 2000)
    las = clouds.write_las(folder / "seed.las", points)
    indexing.write([las], folder / "seed.copc.laz")
    return [
        ("a.xyz", rows.encode()),
        ("a.csv", ("x;y;z;i;r;g;b\n" + rows.replace(" ", ";").replace(".", ",")).encode()),
        ("a.pts", f"60\n{rows}".encode()),
        ("a.ptx", f"6\n10\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n{rows}".encode()),
        ("a.ply", f"{ply}end_header\n{rows}".encode()),
        ("a.ply", clouds.write_ply(folder / "seed.ply", points).read_bytes()),
        ("a.pcd", (pcd.format("ascii") + rows.replace(" 7 10 20 30", "")).encode()),
        ("a.pcd", pcd.format("binary").encode() + points.tobytes()),
        ("a.pcd", pcd.format("binary_compressed").encode() + struct.pack("<II", len(packed), points.nbytes) + packed),
        (
            "a.asc",
            b"ncols 20\nnrows 9\nxllcorner 5\nyllcorner 6\ncellsize 1\n" + " ".join(map(str, points.ravel())).encode(),
        ),
        (
            "a.ply",
            (f"{ply}property list uchar int seen\nend_header\n" + rows.replace("30\n", "30 1 4\n")).encode(),
        ),
        (
            "a.las",
            clouds.write_las(folder / "degrees.las", points / 1e4, 1e-7, keys={1024: 2, 2048: 4326}).read_bytes(),
        ),
        ("a.las", las.read_bytes()),
        ("a.copc.laz", (folder / "seed.copc.laz").read_bytes()),
    ]


def damaged(content, random):
    for _ in range(random.integers(1, 4)):
        # Headers get more than their share.
        at = random.integers(max(1, min(len(content), random.choice([200, 700, 10**6]))))
        word = re.compile(rb"[\w.+-]*").match(content, at).end()
        content = [
            content[:at] + random.bytes(1) + content[at + 1 :],
            content[:at] + [b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4)][random.integers(3)] + content[at + 4 :],
            content[:at] + WORDS[random.integers(len(WORDS))] + content[word:],
            content[:at] + content[at + random.integers(40) :],
            content[: max(at, 20)],
        ][random.choice(5, p=[0.3, 0.3, 0.3, 0.07, 0.03])]
    return content


def main(folder, count):
    warnings.simplefilter("error", RuntimeWarning)
    known, accepted = seeds(folder), 0
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for number in range(count):
        name, content = known[number % len(known)]
        path = folder / f"{number}{name}"
        path.write_bytes(damaged(content, np.random.default_rng(number)))
        signal.alarm(SECONDS)
        with suppress(InputError):
            index = path if name.endswith(".copc.laz") else folder / "out.copc.laz"
            if index != path:
                indexing.write([path], index)
            clouds.all_drawn(index)
            accepted += 1
        path.unlink()
    print(accepted)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
