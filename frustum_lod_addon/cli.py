"""`frustum-lod`, and `blender -b -c frustum_lod`. Exit status: 0 done, 1 a check failed, 2 bad input."""

import argparse
import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from . import register
from .core import InputError


def main(arguments: Sequence[str] | None = None, program: str = "frustum-lod") -> int:
    options = _parser(program).parse_args(arguments)
    try:
        with _blender_silenced():
            output = options.run(options)
    except (InputError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{program}: cancelled", file=sys.stderr)
        return 130
    finally:
        if sys.stderr.isatty():
            print("\033[K", end="", file=sys.stderr, flush=True)
    print(output, flush=True)
    return 0


def run_in_blender(arguments: list[str]) -> int:
    try:
        return main(arguments, "frustum_lod")
    except SystemExit as request:
        return int(request.code or 0)


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description="Blender pays only for what the camera can see.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="make a scene, cull it, and draw what was kept")
    demo.add_argument("-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    demo.set_defaults(run=_demo)

    report = commands.add_parser("report", help="say what the camera sees in a .blend file")
    report.add_argument("scene", type=Path, metavar="SCENE.blend")
    report.add_argument("--frame", type=int, metavar="N", help="default: the frame that the file was saved on")
    report.add_argument("--json", action="store_true", help="print every object's state, level and size as JSON")
    report.set_defaults(run=_report)

    index = commands.add_parser("index", help="make one COPC file of point clouds")
    index.add_argument("clouds", type=Path, nargs="+", metavar="CLOUD")
    index.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.copc.laz")
    index.set_defaults(run=_index)
    return parser


def _demo(options: argparse.Namespace) -> str:
    _start_blender()
    from .demo import run

    return run(options.output)


def _report(options: argparse.Namespace) -> str:
    _start_blender()
    from . import api
    from .scene import files

    scene = files.open_scene(options.scene)
    if options.frame is not None:
        if abs(options.frame) > files.MAX_FRAME:
            raise InputError(f"Frame {options.frame} is beyond Blender's limit of {files.MAX_FRAME}")
        scene.frame_set(options.frame)
    report = api.evaluate(scene)
    for problem in report.clouds.problems:
        raise InputError(problem)
    return json.dumps(report.to_dict(), indent=1) if options.json else str(report)


def _index(options: argparse.Namespace) -> str:
    from .points import copc, indexing

    sources, target = indexing.sources_among(options.clouds), options.output
    if target.suffix.lower() != ".laz":
        raise InputError(f"{target}: the name of an index must end in .copc.laz")
    if not indexing.is_current(target, sources):
        indexing.write(sources, target, _show_progress)
    counts = copc.Copc(target).tree.counts
    return f"{target}: {counts.sum():,} points in {len(counts):,} nodes"


def _show_progress(share: float, doing: str) -> None:
    if sys.stderr.isatty():
        # The cursor goes back, so that whatever comes next writes over this.
        print(f"\033[K{share:4.0%} {doing[:70]}", end="\r", file=sys.stderr, flush=True)


def _start_blender() -> None:
    try:
        import_module("bpy")
    except ImportError as error:
        raise InputError(f"This command needs Blender: install this package with its [bpy] extra ({error})") from None
    register()


@contextmanager
def _blender_silenced() -> Iterator[None]:
    """Blender writes its progress to the process's standard output, which is for the result alone."""
    sys.stdout.flush()
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
