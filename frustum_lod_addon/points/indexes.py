"""Which files make a cloud, where their index belongs, and whether it is up to date."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core import InputError
from ..jobs import workspace
from . import copc, readers, remote
from .nodes import NodeFile
from .readers.columns import UnclearColumns
from .remote import Url

_SUFFIX, _READ_SINCE = ".copc.laz", "0.2.0"
# These may hold points, or notes, control points and a trajectory.
_NOTES = (".txt", ".csv", ".tsv")
_CHOOSE = "Choose the files to import, in place of their folder"


def sources_among(paths: Sequence[Any]) -> list[Any]:
    """Each file once, with a folder standing for those in it. The indexes that we made of any of them are dropped."""
    if not paths:
        raise InputError("No point cloud files were given")
    if any(urls := [isinstance(path, Url) for path in paths]):
        if not all(urls):
            raise InputError("Files and URLs cannot make one cloud: import them separately")
        return list(dict.fromkeys(paths))
    files = [file for path in paths for file in (_tiles_in(path) if path.is_dir() else [path])]
    unique = sorted({path.resolve(): path.absolute() for path in files}.values())
    for path in unique:
        with readers.blaming(path):
            readers.check(path)
    names = {path.name for path in unique}
    return [path for path in unique if (first := _made_from(path).get("first")) not in names or first == path.name]


def place_for(sources: Sequence[Path], reading: list[Any], cache: Path) -> Path:
    """Where the index is or belongs. Each `reading` of the same files has its own, since a scene may use either."""
    first = sources[0]
    names = [path.name if path.parent == first.parent else str(path) for path in sources]
    name = first.name + (f"+{len(sources) - 1}.{_digest(names)[:8]}" if sources[1:] else "")
    name += f".{_digest(reading)[:8]}" if reading else ""
    beside, cached = first.with_name(name + _SUFFIX), cache / f"{name}.{_digest(str(first.parent))[:8]}{_SUFFIX}"
    for place in (beside, cached):
        if is_current(place, sources, reading):
            return place
    is_free = not beside.exists() or bool(_made_from(beside))
    return beside if is_free and workspace.is_writable(first.parent) else cached


def is_current(index: Path, sources: Sequence[Path], reading: list[Any]) -> bool:
    found, wanted = _made_from(index), fingerprint(sources, reading)
    found.pop("left_out", None)
    # An index of format 1 may have misread a table, or lack a splat's colour.
    is_read_alike = not reading and all(readers.check(path) not in ("text", "grid", "ply") for path in sources)
    return found == wanted or (is_read_alike and found == wanted | {"format": 1})


def left_out(files: Iterable[NodeFile]) -> str:
    """A sentence to follow another, if their tables had rows that gave no point."""
    count = sum(file.made_from.get("left_out", 0) for file in files)
    sentence = f". Rows left out, as they are marked as comments, or a coordinate is NaN or infinite: {count:,}"
    return sentence if count else ""


def fingerprint(sources: Sequence[Any], reading: list[Any]) -> dict[str, object]:
    read = [*sources, *filter(None, map(readers.projection_of, sources))]
    states: list[Any] = [
        (str(each), remote.version_of(each))
        if isinstance(each, Url)
        else (each.name, each.stat().st_size, each.stat().st_mtime_ns)
        for each in read
    ]
    # These are read with more care than in version 0.1.0, so its indexes are made anew.
    states += [(_READ_SINCE,)] * any(readers.check(path) in ("text", "grid", "e57") for path in sources)
    return {"format": copc.FORMAT, "first": sources[0].name, "sources": _digest([*states, *reading])}


def _tiles_in(folder: Path) -> list[Path]:
    with readers.blaming(folder):
        found = [path for path in folder.iterdir() if path.suffix.lower() in readers.READERS and path.is_file()]
    found = [path for path in found if not path.name.startswith(".")]
    firsts = {path: str(first) for path in found if (first := _made_from(path).get("first"))}
    indexes = {path: first for path, first in firsts.items() if path.name != first and path.name.startswith(first)}
    others = [path for path in found if path not in indexes]
    scans = [path for path in others if path.suffix.lower() not in _NOTES or _has_rows(path)]
    tables = [path for path in scans if path.suffix.lower() in _NOTES]
    if tables and any(readers.READERS[path.suffix.lower()] != "text" for path in scans):
        raise InputError(f"{folder}: has tables beside its scans, such as {tables[0].name}. {_CHOOSE}")
    if scans and (orphans := [path for path, first in indexes.items() if not path.with_name(first).exists()]):
        raise InputError(f"{folder}: has {orphans[0].name}, the index of a file that is gone. {_CHOOSE}, or delete it")
    if not found:
        raise InputError(f"{folder}: has no point cloud files ({', '.join(readers.READERS)})")
    return scans or list(indexes) or found


def _has_rows(path: Path) -> bool:
    try:
        with readers.blaming(path):
            return bool(readers.open_source(path))
    except InputError as error:
        return isinstance(error, UnclearColumns)


def _made_from(path: Path) -> dict[str, object]:
    """Empty for any file but a whole index of ours."""
    with suppress(InputError):
        if copc.is_copc(path):
            return copc.Copc(path).made_from
    return {}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
