"""From point files to the COPC files that a scene streams. It loads pyproj, so it runs in a process of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core import InputError
from ...jobs import workspace
from ...jobs.progress import Progress, part, silent
from .. import copc, indexes, readers, remote, survey
from ..options import Options
from ..remote import Url
from . import building, encoding, serving, spilling, systems, writing
from .frames import Site
from .systems import System

# The root of every tile in view is drawn. Tiles whose roots have more points than this get one index.
_MOST_ROOT_POINTS = 10_000_000
_AS_THEY_SAY = Options()


def write(sources: Sequence[Path], target: Path, options: Options = _AS_THEY_SAY, progress: Progress = silent) -> None:
    """Unless the target is their index already."""
    lead = _leading_site(sources, options)
    _write(sources, target, options, lead, lead.own_frame(), progress)


def prepare(
    sources: Sequence[Any], options: Options, beside: str, is_map: bool, cache: Path, progress: Progress = silent
) -> dict[str, Any]:
    """The files to stream, and their system. `beside` is the scene's system, or the path of an index that has it.

    The system of a map is taken whatever it does to lengths.
    """
    lead, scene = _leading_site(sources, options), _system_named(beside)
    has_places = lead.system.crs is not None and scene is not None and scene.crs is not None
    shared = lead.frame_beside(scene, is_map) if scene and has_places else None
    frame, paths = shared or lead.own_frame(), list(sources)
    if isinstance(sources[0], Url):
        paths = serving.ready_to_stream(
            [lead if each == lead.path else _site(each, options, lead) for each in sources], frame
        )
    elif not _stream_as_they_are(sources, options, lead, frame):
        paths = [indexes.place_for(sources, _reading(options, lead, frame), cache)]
        _write(sources, paths[0], options, lead, frame, progress)
    earlier = (
        survey.open_file(sources[0]).converted_from if isinstance(sources[0], Url) or copc.is_copc(sources[0]) else ""
    )
    own = systems.parse(earlier) or lead.system
    return {
        "paths": list(map(remote.text_of, paths)),
        "metres": [frame.across, frame.up],
        "system": {
            "wkt": frame.wkt,
            "name": frame.name,
            "is_on_earth": frame.crs is not None,
            "converted_from": own.wkt if own is not frame else "",
            "survey_name": own.name,
            "unit": own.unit_name,
        },
        "lines_up": bool(shared) if has_places else None,
    }


def _leading_site(sources: Sequence[Path], options: Options) -> Site:
    """The first source that has points and names a system, or the first that has points."""
    opened = []
    # Every header is checked before any points are read, so that a bad tile is told quickly.
    for path in sources:
        with readers.blaming(path):
            opened.append((path, readers.open_source(path, options.columns)))
    if options.columns and not any(readers.check(path) == "text" for path in sources):
        raise InputError(f"{sources[0]}: is not a table of text, so the option columns cannot apply")
    for path, source in sorted(opened, key=lambda pair: not pair[1].reference):
        with readers.blaming(path):
            if (site := Site.of(path, source, options)).sample.size:
                return site
    raise InputError(f"{sources[0]}: holds no points")


def _system_named(name: str) -> System | None:
    if name.lower().endswith((".laz", ".las")):
        return systems.of(copc.Copc(Path(name)).header.reference, _AS_THEY_SAY) if Path(name).is_file() else None
    return systems.parse(name)


def _stream_as_they_are(sources: Sequence[Path], options: Options, lead: Site, frame: System) -> bool:
    if not (all(map(copc.is_copc, sources)) and lead.is_in(frame)):
        return False
    files = [copc.Copc(path) for path in sources]
    if (
        len({file.kind for file in files}) > 1
        or sum(int(file.tree.counts[0]) for file in files[1:]) > _MOST_ROOT_POINTS
    ):
        return False
    others = [file.path for file in files if file.header.reference != lead.source.reference]
    return all(_site(path, options, lead).is_in(frame) for path in others)


def _site(path: Any, options: Options, lead: Site) -> Site:
    with readers.blaming(path):
        return Site.of(path, readers.open_source(path, options.columns), options, lead.system)


def _reading(options: Options, lead: Site, frame: System) -> list[Any]:
    """What besides the sources decides an index. Empty if nothing does."""
    is_plain = options == _AS_THEY_SAY and frame is lead.system
    return [] if is_plain else [*vars(options).values(), frame.wkt]


def _write(
    sources: Sequence[Path], target: Path, options: Options, lead: Site, frame: System, progress: Progress
) -> None:
    if target.exists() and any(isinstance(each, Path) and target.samefile(each) for each in sources):
        raise InputError(f"{target}: is one of the sources, which are never modified")
    if indexes.is_current(target, sources, reading := _reading(options, lead, frame)):
        return
    fingerprint = indexes.fingerprint(sources, reading)

    begun = {lead.path: lead}

    def source_of(path: Path) -> Any:
        site = begun.pop(path, None) or _site(path, options, lead)
        with readers.blaming(path):
            return site.source_in(frame)

    with workspace.beside(target) as folder:
        spills = spilling.spill(sources, source_of, folder, part(progress, 0, 0.3))
        plan = encoding.Encoding(spills)
        if left_out := sum(sum(each.source.left_out) for each in spills):
            fingerprint["left_out"] = left_out
        with (folder / "index").open("w+b") as file:
            converted_from = "" if frame is lead.system else lead.system.wkt
            writer = writing.Writer(file, plan, frame.las_records(), fingerprint, converted_from)
            building.build(plan, spills, folder, writer, part(progress, 0.3, 1))
            writer.finish()
        (folder / "index").replace(target)
