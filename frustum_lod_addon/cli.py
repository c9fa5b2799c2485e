"""`frustum-lod`, and `blender -b -c frustum_lod`. Exit status: 0 done, 1 a check failed, 2 bad input, 3 a crash."""

import argparse
import ctypes
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from . import register
from .core import InputError
from .jobs import workspace
from .jobs.processes import Series, WorkerCrash
from .points import remote
from .points.options import UNITS, Options

Result = tuple[str, int]  # what to print, and the exit status


def main(arguments: Sequence[str] | None = None, program: str = "frustum-lod") -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # argparse would take a value such as -,y,x,z for an option.
    if "--columns" in words[:-1]:
        place = words.index("--columns")
        words[place : place + 2] = [f"--columns={words[place + 1]}"]
    options = _parser(program).parse_args(words)
    try:
        with _blender_silenced():
            output, status = options.run(options)
    except (InputError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2
    except WorkerCrash as crash:
        print(f"{program}: {crash}", file=sys.stderr)
        return 3
    except KeyboardInterrupt:
        print(f"{program}: cancelled", file=sys.stderr)
        return 130
    finally:
        if sys.stderr.isatty():
            print("\033[K", end="", file=sys.stderr, flush=True)
    try:
        print(output, flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would fail again as it flushes at exit.
        _discard_output()
    return status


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
    index.add_argument(
        "clouds", type=remote.place_of, nargs="+", metavar="CLOUD", help="a file, a folder of tiles, or a URL"
    )
    index.add_argument("--unit", type=str.upper, choices=UNITS, default="AUTO", help="default: as the files say")
    index.add_argument("--up", type=str.upper, choices=list("XYZ"), default="Z", help="the files' vertical axis")
    index.add_argument("--columns", help="what those of a text file hold, such as -,y,x,z,-")
    index.add_argument("--crs", help="the files' reference system, such as EPSG:4326")
    index.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.copc.laz")
    index.set_defaults(run=_index)

    def for_shots(name: str, summary: str, run: Callable[[argparse.Namespace], Result]) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary)
        command.add_argument("scene", type=Path, metavar="SCENE.blend")
        command.add_argument("--frames", metavar="A-B", help="or one frame; default: the scene's own")
        command.add_argument("--chunk", type=_chunk, metavar="N", help="bake N frames at a time; auto chooses N")
        command.set_defaults(run=run)
        return command

    bake = for_shots("bake", "write a light copy that renders anywhere", _bake)
    bake.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.blend")
    bake.add_argument("--job", action="store_true", help="make OUT's folder movable, and write OUT.job.yaml for a farm")
    bake.add_argument(
        "--percent", type=int, metavar="N", help="the size to bake for and render at; default: bake for 100"
    )
    render = for_shots("render", "bake, and render the bake", _render)
    render.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    for command in (bake, render):
        command.add_argument("--memory", metavar="SIZE", help="such as 8G or 600M: lose detail until the render fits")
    check = for_shots("verify", "compare renders of a file and of its bake", _verify)
    check.add_argument("-o", "--output", type=Path, default=Path("verify"), metavar="DIR", help="default: verify")
    check.add_argument("--min-psnr", type=float, default=40, metavar="DB", help="default: 40")
    check.add_argument("--max-off", type=float, default=0.1, metavar="PERCENT", help="of the pixels; default: 0.1")
    check.add_argument("--min-tile", type=float, metavar="DB", help="for the worst region; default: --min-psnr less 10")
    check.add_argument("--json", action="store_true", help="print the figures as JSON")
    for command in (report, bake, render, check):
        command.add_argument("--online", action="store_true", help="let the scene's clouds be fetched from their URLs")
    return parser


def _demo(options: argparse.Namespace) -> Result:
    _start_blender()
    from .demo import run

    return run(options.output), 0


def _report(options: argparse.Namespace) -> Result:
    _start_blender(options.online)
    from . import api
    from .blender import files
    from .blender.settings import settings_of

    scene = files.open_scene(options.scene)
    if options.frame is not None:
        if abs(options.frame) > files.MAX_FRAME:
            raise InputError(f"Frame {options.frame} is beyond Blender's limit of {files.MAX_FRAME}")
        scene.frame_set(options.frame)
    # Only its stand-in can tell what is drawn of a scatter.
    report = api.apply(scene) if settings_of(scene).use_automatic_levels else api.evaluate(scene)
    for problem in report.clouds.problems:
        raise InputError(problem)
    return json.dumps(report.to_dict(), indent=1) if options.json else str(report), 0


def _index(options: argparse.Namespace) -> Result:
    from .points import copc, indexes, tasks

    given = Options(options.unit, options.up, options.columns, options.crs)
    sources, target = indexes.sources_among(options.clouds), options.output
    if target.suffix.lower() != ".laz":
        raise InputError(f"{target}: the name of an index must end in .copc.laz")
    request = {"paths": list(map(remote.text_of, sources)), "target": str(target), "options": vars(given)}
    with workspace.temporary() as folder:
        # Outside Blender, naming a URL is asking for it.
        is_in_blender = "bpy" in sys.modules and sys.modules["bpy"].app.binary_path
        remote.access.is_online = not is_in_blender or sys.modules["bpy"].app.online_access
        remote.access.folder = folder
        if "bpy" in sys.modules:
            tasks.start("index", **request).result(_show_progress)
        else:
            tasks.run({"task": "index", "access": remote.access.as_request(), **request}, _show_progress)
    counts = (index := copc.Copc(target)).tree.counts
    return f"{target}: {counts.sum():,} points in {len(counts):,} nodes{indexes.left_out([index])}", 0


def _bake(options: argparse.Namespace) -> Result:
    _start_blender(options.online)
    from .render import pipelines

    limits: Any = _frames(options.frames), options.chunk, _bytes(options.memory), options.percent
    request = pipelines.Request(options.output, *limits)
    steps = (pipelines.job if options.job else pipelines.for_farm)(options.scene, request)
    return pipelines.describe(Series(steps).result(_show_progress)), 0


def _render(options: argparse.Namespace) -> Result:
    _start_blender(options.online)
    from .render import pipelines

    steps = pipelines.render(
        options.scene, options.output, _frames(options.frames), options.chunk, _bytes(options.memory)
    )
    summary = Series(steps).result(_show_progress)
    return "\n".join([pipelines.describe(summary, paths=False), *summary["pictures"]]), 0


def _verify(options: argparse.Namespace) -> Result:
    _start_blender(options.online)
    from .render import verify

    min_tile = options.min_psnr - verify.TILE_ALLOWANCE if options.min_tile is None else options.min_tile
    if math.isnan(options.min_psnr + options.max_off + min_tile):
        raise InputError("The limits of verify must be numbers")
    limits = verify.Limits(options.min_psnr, options.max_off, min_tile)
    steps = verify.verify(options.scene, options.output, _frames(options.frames), options.chunk, limits)
    outcome = Series(steps).result(_show_progress)
    return json.dumps(outcome, indent=1) if options.json else verify.describe(outcome), int(not outcome["passed"])


def _frames(text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9})(?:\s*(?:-|\.\.)\s*(\d{1,9}))?", text.strip())
    if not (match and (frames := range(int(match[1]), int(match[2] or match[1]) + 1))):
        raise InputError(f'--frames takes one frame or a rising range, such as 1-250, not "{text}"')
    return frames


def _chunk(text: str) -> int | str:
    if not re.fullmatch(r"auto|-?\d{1,9}", text := text.strip().lower()):
        raise argparse.ArgumentTypeError(f'it takes a number of frames, or auto, not "{text}"')
    return text if text == "auto" else int(text)


def _bytes(text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([MGT])(?:I?B)?", text.strip().upper())):
        raise InputError(f'--memory takes a size with its unit, such as 8G, 1.5G or 600M, not "{text}"')
    return round(float(match[1]) * 1024 ** (2 + "MGT".index(match[2])))


def _show_progress(share: float, doing: str) -> None:
    if sys.stderr.isatty():
        # The cursor goes back, so that whatever comes next writes over this.
        print(f"\033[K{share:4.0%} {doing[:70]}", end="\r", file=sys.stderr, flush=True)


def _start_blender(is_online: bool = False) -> None:
    try:
        bpy = import_module("bpy")
    except ImportError as error:
        raise InputError(f"This command needs Blender: install this package with its [bpy] extra ({error})") from None
    if is_online and not bpy.app.online_access_override:
        bpy.context.preferences.system.use_online_access = True
    register()


def _discard_output() -> None:
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)


@contextmanager
def _blender_silenced() -> Iterator[None]:
    """Blender writes its progress to the process's standard output, which is for the result alone."""
    sys.stdout.flush()
    saved = os.dup(1)
    _discard_output()
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
